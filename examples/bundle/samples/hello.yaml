# The manifests are the output of `helm template hello chart`.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hello-manifests
data:
  hello.yaml: |
    ---
    # Source: greeter/templates/greeter.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: hello-pages
    data:
      index.html: "Hello"
    ---
    # Source: greeter/templates/greeter.yaml
    apiVersion: v1
    kind: Service
    metadata:
      name: hello
    spec:
      selector:
        app: hello
      ports:
        - name: http
          port: 80

    ---
    # Source: greeter/templates/greeter.yaml
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: hello
    spec:
      selector:
        matchLabels:
          app: hello
      template:
        metadata:
          labels:
            app: hello
        spec:
          containers:
            - name: web
              image: nginx:1.29
              volumeMounts:
                - name: pages
                  mountPath: /usr/share/nginx/html
          volumes:
            - name: pages
              configMap:
                name: hello-pages
                defaultMode: 0444
---
apiVersion: bundles.example.com/v1
kind: Bundle
metadata:
  name: hello
spec:
  configMap: hello-manifests
