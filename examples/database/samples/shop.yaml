apiVersion: v1
kind: Secret
metadata:
  name: shop-passwords
stringData:
  app: change-this-one
  reports: change-this-too
---
apiVersion: postgres.example.com/v1
kind: Database
metadata:
  name: shop
spec:
  connectionLimit: 20
  users:
    - name: app
      passwordSecret: { name: shop-passwords, key: app }
    - name: reports
      passwordSecret: { name: shop-passwords, key: reports }
