# Prometheus alert rules for any Setpoint operator. For the Prometheus Operator, put `groups` under a
# PrometheusRule's `spec`. Go controllers use some of the same metric names, so those rules join on setpoint:replica.
groups:
  - name: setpoint
    rules:
      - record: setpoint:replica
        expr: group by (job, instance) (setpoint_watch_up or setpoint_webhook_certificate_expiry_timestamp_seconds)

      - alert: SetpointOperatorDown
        expr: (sum by (job) (up) and on (job) max_over_time(setpoint:replica[1d])) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No replica of {{ $labels.job }} answers scrapes.
          description: Nothing is reconciled, and writes that its webhooks review may be refused. Look at its pods.

      - alert: SetpointWatchDown
        expr: min by (job, instance, resource) (setpoint_watch_up) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.job }} cannot watch {{ $labels.resource }}.'
          description: It does not see changes. /readyz on {{ $labels.instance }} gives the reason.

      - alert: SetpointNoLeader
        expr: sum by (job, name) (leader_election_master_status and on (job, instance) setpoint:replica) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No replica of {{ $labels.job }} leads.
          description: Nothing is reconciled. See who holds the Lease {{ $labels.name }}.

      - alert: SetpointSlotsNotHeld
        expr: (max by (job, name) (setpoint_shard_slots) - sum by (job, name) (setpoint_shard_slots_held)) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No replica of {{ $labels.job }} holds {{ $value }} of its slots.
          description: The objects in those slots are not reconciled. Look at the replicas' logs.

      # Failures back off to one in five minutes, so the window is longer than that.
      - alert: SetpointReconcilesFailing
        expr: >-
          sum by (job, controller) (
            rate(controller_runtime_reconcile_errors_total[10m]) and on (job, instance) setpoint:replica
          ) > 0
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.controller }} in {{ $labels.job }} keeps failing.'
          description: The failing objects' conditions and Events say why.

      - alert: SetpointQueueBacklog
        expr: sum by (job, controller) (min_over_time(workqueue_depth[5m]) and on (job, instance) setpoint:replica) > 100
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.controller }} in {{ $labels.job }} is {{ $value }} objects behind.'
          description: Raise its concurrency, or run more replicas with --shards.

      - alert: SetpointHandlerStuck
        expr: (workqueue_longest_running_processor_seconds and on (job, instance) setpoint:replica) > 900
        labels: { severity: warning }
        annotations:
          summary: A handler of {{ $labels.controller }} has run for {{ $value | humanizeDuration }}.
          description: Its object waits until it returns. Pass context.signal to whatever it calls.

      - alert: SetpointWebhookFailing
        expr: sum by (job, webhook) (rate(setpoint_webhook_reviews_total{result="error"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.webhook }} in {{ $labels.job }} throws or runs out of time.'
          description: Each failure refuses someone's request. The operator's log has the error.

      - alert: SetpointWebhookCertificateExpiring
        expr: (min by (job) (setpoint_webhook_certificate_expiry_timestamp_seconds) - time()) < 604800
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The webhook certificate of {{ $labels.job }} is missing, or expires within a week.
          description: Its renewal is overdue. The operator's log, or the issuer of a mounted one, says why.
