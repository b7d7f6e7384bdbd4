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
