apiVersion: v1
kind: Secret
metadata:
  name: api-token
stringData:
  token: not-a-real-token
---
apiVersion: v1
kind: Namespace
metadata:
  name: team-a
  labels:
    mirror.example.com/tenant: 'true'
---
apiVersion: mirror.example.com/v1
kind: SecretMirror
metadata:
  name: shared-token
spec:
  source:
    namespace: default
    name: api-token
  namespaceSelector:
    matchLabels:
      mirror.example.com/tenant: 'true'
