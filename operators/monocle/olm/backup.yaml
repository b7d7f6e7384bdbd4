# A sample for OLM's catalog. It is outside samples/, so that `setpoint dev` does not apply it.
apiVersion: monocle.monocle.change-metrics.io/v1alpha1
kind: MonocleBackup
metadata:
  name: before-upgrade
spec:
  instance: monocle-sample
