# docs/kubernetes.md is the guide.

# No image is published. Build the repository's Dockerfile, and push it to your registry.
image:
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret of your own, so that no secret passes through Helm. Each key is named as its variable, and is mounted as a file.
secret:
  name: ""
  # Those that it has beside DATABASE_URL, ZENITH_ENCRYPTION_KEY and ZENITH_ADMIN_KEY, such as ZENITH_OIDC_CLIENT_SECRET.
  extraKeys: []

# Variables that are not secret, such as ZENITH_PUBLIC_URL. A list is joined with commas.
settings: {}

port: 7400

# A release whose migration needs older processes gone does not listen until they are, so RollingUpdate would never end.
# Use that only for a change of values, or a release that docs/upgrading.md allows beside the one before.
strategy: Recreate
# How long a new process may take to listen, which includes migrating. One that is killed sooner starts over.
startupSeconds: 1800

# Each process opens up to 13 database connections. Its work in progress fits in a heap of 512 MB.
api:
  replicas: 2
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 1536Mi }
  # It goes on serving for this long when told to stop, while proxies learn to send it no more.
  drainSeconds: 5
worker:
  replicas: 2
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 1536Mi }

service:
  type: ClusterIP
  port: 80
  annotations: {}

# For the Prometheus Operator. Counters belong to one process, so every pod is scraped.
podMonitor:
  enabled: false
  interval: 30s
  labels: {}
  # The Secret's key that holds a platform key. Only the admin key works while the database is away.
  secretKey: ZENITH_ADMIN_KEY

# These go into the pods of both roles as they are. Volumes are for a database's CA certificate, or plugins.
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
volumes: []
volumeMounts: []
