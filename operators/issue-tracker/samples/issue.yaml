apiVersion: issuetrackerproject.ext.grafana.com/v1
kind: Issue
metadata:
  name: login-loop
spec:
  title: Signing in returns to the sign-in page
  description: It happens only when the session cookie has expired.
  status: open
---
apiVersion: issuetrackerproject.ext.grafana.com/v1
kind: Issue
metadata:
  name: dark-theme
spec:
  title: Add a dark theme
  description: Follow the system's setting by default.
  status: in progress
---
apiVersion: issuetrackerproject.ext.grafana.com/v1
kind: Issue
metadata:
  name: footer-typo
spec:
  title: Fix the typo in the footer
  description: '"Copyrigth" should be "Copyright".'
  status: closed
