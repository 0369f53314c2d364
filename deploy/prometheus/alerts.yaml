# Every process reports the same gauges of the installation, so each rule takes their maximum, and fires once.
# The scrape job's name must have "zenith-bus" in it.
groups:
  - name: zenith-bus
    rules:
      - alert: ZenithBusDown
        expr: max by (namespace, job) (up{job=~".*zenith-bus.*"}) == 0 or absent(up{job=~".*zenith-bus.*"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No process of zenith-bus can be scraped
          description: Check that they run, and that Prometheus has a platform key.

      - alert: ZenithBusDatabaseUnreachable
        expr: min by (namespace, job) (zenith_database_up) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A process of zenith-bus cannot reach its database
          description: It accepts no event and sends nothing. Run zenith-bus doctor beside it.

      - alert: ZenithBusNoWorkers
        expr: max by (namespace, job) (zenith_workers) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker of zenith-bus is alive
          description: Events are kept, but nothing is sent, not even the bus's own alerts.

      - alert: ZenithBusUnconfirmedJobs
        expr: max by (namespace, job) (zenith_jobs_unconfirmed) > 0
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: "Writes that may have taken effect: {{ $value }}"
          description: Ask each receiver whether it acted, then confirm or retry the job in the console.

      - alert: ZenithBusTargetDead
        expr: max by (namespace, job, tenant, kind, code) (zenith_target_dead) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Dead jobs at the {{ $labels.kind }} {{ $labels.code }}: {{ $value }}"
          description: The console's list of failures has their cause. Retry, confirm or cancel them there.

      - alert: ZenithBusTargetPaused
        expr: max by (namespace, job, tenant, kind, code) (zenith_target_paused unless zenith_target_paused_by_hand == 1) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Failures have paused the {{ $labels.kind }} {{ $labels.code }}
          description: Its jobs wait, and go on by themselves once its receiver answers again.

      - alert: ZenithBusTargetBehind
        expr: max by (namespace, job, tenant, kind, code) (zenith_target_oldest_seconds unless zenith_target_paused == 1) > 600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.kind }} {{ $labels.code }} is {{ $value | humanizeDuration }} behind
          description: Look for a slow receiver, a rate limit, too few workers, or a feed that nobody reads.

      - alert: ZenithBusTargetsOmitted
        expr: max by (namespace, job) (zenith_targets_omitted) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Targets that the metrics leave out: {{ $value }}"
          description: No rule sees these. The console and the bus's own alerts do.

      - alert: ZenithBusSourceFailing
        expr: max by (namespace, job, tenant, code) (zenith_source_failing) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The source {{ $labels.code }} keeps failing
          description: Some of its engine's events may not be arriving. zenith-bus doctor prints its last error.

      - alert: ZenithBusSourceBehind
        expr: max by (namespace, job, tenant, code) (zenith_source_behind_seconds unless zenith_source_failing == 1) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The source {{ $labels.code }} is {{ $value | humanizeDuration }} behind its engine
          description: Look for a slow engine, or a rate limit on its connector.
