{{- range $role, $own := dict "api" .Values.api "worker" .Values.worker }}
{{- with $ }}
{{- $drainSeconds := $own.drainSeconds | int }}
{{- $stopSeconds := add (include "zenith-bus.stopSeconds" .) $drainSeconds }}
{{- /* A new pod of one role may also have to wait for the other role's old pods to stop. */}}
{{- $startSeconds := add .Values.startupSeconds $stopSeconds }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "zenith-bus.name" . }}-{{ $role }}
  labels:
    {{- include "zenith-bus.labels" . | nindent 4 }}
    app.kubernetes.io/component: {{ $role }}
spec:
  replicas: {{ $own.replicas }}
  progressDeadlineSeconds: {{ add $stopSeconds $startSeconds }}
  strategy:
    type: {{ .Values.strategy }}
    {{- if eq .Values.strategy "RollingUpdate" }}
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
    {{- end }}
  selector:
    matchLabels:
      {{- include "zenith-bus.labels" . | nindent 6 }}
      app.kubernetes.io/component: {{ $role }}
  template:
    metadata:
      labels:
        {{- include "zenith-bus.labels" . | nindent 8 }}
        app.kubernetes.io/component: {{ $role }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      terminationGracePeriodSeconds: {{ $stopSeconds }}
      automountServiceAccountToken: false
      # A Service called "zenith" would otherwise put a URL in ZENITH_PORT.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        # The image's user "node".
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $field := list "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: zenith-bus
          image: "{{ required "Set image.repository: no image is published" .Values.image.repository }}:{{ required "Set image.tag" .Values.image.tag }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [zenith-bus]
          args: [serve, --role, {{ $role }}]
          env:
            {{- include "zenith-bus.environment" . | nindent 12 }}
          ports:
            - { name: http, containerPort: {{ .Values.port }} }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: {{ div (add1 $startSeconds) 2 }}
          # Not /readyz: a restart does not bring a database back.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 3
          {{- if $drainSeconds }}
          lifecycle:
            preStop:
              exec: { command: [sleep, {{ quote $drainSeconds }}] }
          {{- end }}
          resources: {{ toJson $own.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: secrets, mountPath: /etc/zenith-bus/secrets, readOnly: true }
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: secrets
          secret:
            secretName: {{ required "Set secret.name to a Secret that has DATABASE_URL, ZENITH_ENCRYPTION_KEY and ZENITH_ADMIN_KEY" .Values.secret.name | quote }}
            # 0440, which YAML's versions read differently.
            defaultMode: 288
            items:
              {{- range include "zenith-bus.secretKeys" . | fromJsonArray }}
              - { key: {{ . }}, path: {{ . }} }
              {{- end }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
{{- end }}
