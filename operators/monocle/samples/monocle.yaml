apiVersion: monocle.monocle.change-metrics.io/v1alpha1
kind: Monocle
metadata:
  name: monocle-sample
spec:
  publicURL: http://localhost:8090
  storageSize: 1Gi
