# promtool test rules deploy/prometheus/alerts.test.yaml
rule_files: [alerts.yaml]

tests:
  - name: one process that is down is no outage, but all of them are
    interval: 1m
    input_series:
      - { series: 'up{job="zenith-bus", instance="a"}', values: 0+0x30 }
      - { series: 'up{job="zenith-bus", instance="b"}', values: 1+0x10 0+0x20 }
    alert_rule_test:
      - { alertname: ZenithBusDown, eval_time: 15m, exp_alerts: [] }
      - alertname: ZenithBusDown
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: critical, job: zenith-bus }
            exp_annotations:
              summary: No process of zenith-bus can be scraped
              description: Check that they run, and that Prometheus has a platform key.

  - name: no pod at all is an outage too
    interval: 1m
    input_series:
      - { series: 'up{job="other"}', values: 1+0x10 }
    alert_rule_test:
      - alertname: ZenithBusDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No process of zenith-bus can be scraped
              description: Check that they run, and that Prometheus has a platform key.

  - name: one process without its database is enough, but not for a moment
    interval: 1m
    input_series:
      - { series: 'zenith_database_up{job="zenith-bus", instance="a"}', values: 1+0x20 }
      - { series: 'zenith_database_up{job="zenith-bus", instance="b"}', values: 1 0 1 1 0+0x10 }
    alert_rule_test:
      - { alertname: ZenithBusDatabaseUnreachable, eval_time: 1m, exp_alerts: [] }
      - alertname: ZenithBusDatabaseUnreachable
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: critical, job: zenith-bus }
            exp_annotations:
              summary: A process of zenith-bus cannot reach its database
              description: It accepts no event and sends nothing. Run zenith-bus doctor beside it.

  - name: another installation's workers do not help
    interval: 1m
    input_series:
      - { series: 'zenith_workers{job="zenith-bus", instance="a"}', values: 2+0x4 0+0x10 }
      - { series: 'zenith_workers{job="zenith-bus-staging"}', values: 1+0x15 }
    alert_rule_test:
      - { alertname: ZenithBusNoWorkers, eval_time: 6m, exp_alerts: [] }
      - alertname: ZenithBusNoWorkers
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, job: zenith-bus }
            exp_annotations:
              summary: No worker of zenith-bus is alive
              description: Events are kept, but nothing is sent, not even the bus's own alerts.

  - name: two processes do not double a count, and a repair ends the alert
    interval: 1m
    input_series:
      - { series: 'zenith_jobs_unconfirmed{job="zenith-bus", instance="a"}', values: 3+0x20 0 }
      - { series: 'zenith_jobs_unconfirmed{job="zenith-bus", instance="b"}', values: 3+0x20 0 }
    alert_rule_test:
      - { alertname: ZenithBusUnconfirmedJobs, eval_time: 14m, exp_alerts: [] }
      - alertname: ZenithBusUnconfirmedJobs
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: critical, job: zenith-bus }
            exp_annotations:
              summary: "Writes that may have taken effect: 3"
              description: Ask each receiver whether it acted, then confirm or retry the job in the console.
      - { alertname: ZenithBusUnconfirmedJobs, eval_time: 21m, exp_alerts: [] }

  - name: dead payments are told from mail that only waits
    interval: 1m
    input_series:
      - {
          series: 'zenith_target_dead{job="zenith-bus", instance="a", kind="subscription", code="pay", tenant="acme"}',
          values: 2+0x20 stale,
        }
      - {
          series: 'zenith_target_dead{job="zenith-bus", instance="b", kind="subscription", code="pay", tenant="acme"}',
          values: 2+0x20 stale,
        }
      - { series: 'zenith_target_dead{job="zenith-bus", instance="a", kind="connector", code="mail"}', values: 0+0x30 }
    alert_rule_test:
      - alertname: ZenithBusTargetDead
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, job: zenith-bus, tenant: acme, kind: subscription, code: pay }
            exp_annotations:
              summary: "Dead jobs at the subscription pay: 2"
              description: The console's list of failures has their cause. Retry, confirm or cancel them there.
      - { alertname: ZenithBusTargetDead, eval_time: 22m, exp_alerts: [] }

  - name: a pause by hand wakes nobody, and a pause by failures makes one alert
    interval: 1m
    input_series:
      - {
          series: 'zenith_target_paused{job="zenith-bus", instance="a", kind="subscription", code="failing"}',
          values: 1+0x20,
        }
      - {
          series: 'zenith_target_paused_by_hand{job="zenith-bus", instance="a", kind="subscription", code="failing"}',
          values: 0+0x20,
        }
      - {
          series: 'zenith_target_oldest_seconds{job="zenith-bus", instance="a", kind="subscription", code="failing"}',
          values: 900+0x20,
        }
      - {
          series: 'zenith_target_paused{job="zenith-bus", instance="a", kind="subscription", code="by-hand"}',
          values: 1+0x20,
        }
      - {
          series: 'zenith_target_paused_by_hand{job="zenith-bus", instance="a", kind="subscription", code="by-hand"}',
          values: 1+0x20,
        }
      - {
          series: 'zenith_target_oldest_seconds{job="zenith-bus", instance="a", kind="subscription", code="by-hand"}',
          values: 900+0x20,
        }
      - {
          series: 'zenith_target_paused{job="zenith-bus", instance="a", kind="subscription", code="slow"}',
          values: 0+0x20,
        }
      - {
          series: 'zenith_target_paused_by_hand{job="zenith-bus", instance="a", kind="subscription", code="slow"}',
          values: 0+0x20,
        }
      - {
          series: 'zenith_target_oldest_seconds{job="zenith-bus", instance="a", kind="subscription", code="slow"}',
          values: 900+0x20,
        }
      - {
          series: 'zenith_target_paused{job="zenith-bus", instance="a", kind="subscription", code="busy"}',
          values: 0+0x20,
        }
      - {
          series: 'zenith_target_paused_by_hand{job="zenith-bus", instance="a", kind="subscription", code="busy"}',
          values: 0+0x20,
        }
      - {
          series: 'zenith_target_oldest_seconds{job="zenith-bus", instance="a", kind="subscription", code="busy"}',
          values: 30+0x20,
        }
    alert_rule_test:
      - { alertname: ZenithBusTargetPaused, eval_time: 14m, exp_alerts: [] }
      - alertname: ZenithBusTargetPaused
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, job: zenith-bus, kind: subscription, code: failing }
            exp_annotations:
              summary: Failures have paused the subscription failing
              description: Its jobs wait, and go on by themselves once its receiver answers again.
      - { alertname: ZenithBusTargetBehind, eval_time: 4m, exp_alerts: [] }
      - alertname: ZenithBusTargetBehind
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, job: zenith-bus, kind: subscription, code: slow }
            exp_annotations:
              summary: The subscription slow is 15m 0s behind
              description: Look for a slow receiver, a rate limit, too few workers, or a feed that nobody reads.

  - name: targets past the limit
    interval: 1m
    input_series:
      - { series: 'zenith_targets_omitted{job="zenith-bus", instance="a"}', values: 0+0x19 7+0x20 }
    alert_rule_test:
      - { alertname: ZenithBusTargetsOmitted, eval_time: 19m, exp_alerts: [] }
      - alertname: ZenithBusTargetsOmitted
        eval_time: 36m
        exp_alerts:
          - exp_labels: { severity: warning, job: zenith-bus }
            exp_annotations:
              summary: "Targets that the metrics leave out: 7"
              description: No rule sees these. The console and the bus's own alerts do.

  - name: a source that fails is not also said to be behind
    interval: 1m
    input_series:
      - { series: 'zenith_source_failing{job="zenith-bus", instance="a", code="down"}', values: 1+0x20 }
      - { series: 'zenith_source_behind_seconds{job="zenith-bus", instance="a", code="down"}', values: 600+0x20 }
      - { series: 'zenith_source_failing{job="zenith-bus", instance="a", code="slow"}', values: 0+0x20 }
      - { series: 'zenith_source_behind_seconds{job="zenith-bus", instance="a", code="slow"}', values: 600+0x20 }
      - { series: 'zenith_source_failing{job="zenith-bus", instance="a", code="well"}', values: 0+0x20 }
      - { series: 'zenith_source_behind_seconds{job="zenith-bus", instance="a", code="well"}', values: 2+0x20 }
    alert_rule_test:
      - { alertname: ZenithBusSourceFailing, eval_time: 14m, exp_alerts: [] }
      - alertname: ZenithBusSourceFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, job: zenith-bus, code: down }
            exp_annotations:
              summary: The source down keeps failing
              description: Some of its engine's events may not be arriving. zenith-bus doctor prints its last error.
      - alertname: ZenithBusSourceBehind
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, job: zenith-bus, code: slow }
            exp_annotations:
              summary: The source slow is 10m 0s behind its engine
              description: Look for a slow engine, or a rate limit on its connector.
