# Prometheus alert rules for Monocle instances. Scrape the operator with `honor_labels: true`, so that `namespace` is
# the instance's. For the Prometheus Operator, put `groups` under a PrometheusRule's `spec`.
groups:
  - name: monocle
    rules:
      - alert: MonocleNotReady
        expr: >-
          max by (namespace, name) (monocle_ready) == 0
          unless max by (namespace, name) (monocle_stalled + monocle_suspended) > 0
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: Monocle {{ $labels.namespace }}/{{ $labels.name }} is not ready.
          description: Its Ready condition gives the pod's reason. A long index migration also raises this.

      - alert: MonocleStalled
        expr: max by (namespace, name) (monocle_stalled) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Monocle {{ $labels.namespace }}/{{ $labels.name }} needs a person to act.
          description: Its Stalled condition gives the cause and the remedy.

      - alert: MonocleUpdateIdentsFailed
        expr: max by (namespace, name) (monocle_update_idents_failed) == 1
        labels: { severity: warning }
        annotations:
          summary: update-idents did not succeed for Monocle {{ $labels.namespace }}/{{ $labels.name }}.
          description: The index may not match the identities in config.yaml. See the IdentitiesUpdated condition.

      - alert: MonocleNotExposed
        expr: max by (namespace, name) (monocle_not_exposed) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Monocle {{ $labels.namespace }}/{{ $labels.name }} asks for a Route that cannot be made.
          description: This cluster does not serve OpenShift Routes. Use spec.ingress.

      - alert: MonocleBackupFailing
        expr: max by (namespace, name) (monocle_backup_failing) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The last backup of Monocle {{ $labels.namespace }}/{{ $labels.name }} failed, or none can be made.
          description: Its BackedUp condition gives the cause and the remedy.

      # The due time is the first scheduled run after the last success, so this fits any schedule.
      - alert: MonocleBackupTooOld
        expr: >-
          time() - (max by (namespace, name) (monocle_backup_due_timestamp_seconds) > 0) > 2 * 3600
          unless max by (namespace, name) (monocle_suspended) == 1
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: The last good backup of Monocle {{ $labels.namespace }}/{{ $labels.name }} is too old, or there is none.
          description: One was due {{ $value | humanizeDuration }} ago. See `kubectl get monoclebackups`.
