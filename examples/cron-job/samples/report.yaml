apiVersion: batch.tutorial.kubebuilder.io/v1
kind: CronJob
metadata:
  name: report
spec:
  schedule: '*/5 * * * *'
  concurrencyPolicy: Replace
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: report
              image: busybox:1.37
              command: [date]
