# Headless, so that Prometheus discovers every worker, including those that are not ready.
apiVersion: v1
kind: Service
metadata:
  name: driftwake
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  ports:
    - { name: metrics, port: 9650, targetPort: metrics }
