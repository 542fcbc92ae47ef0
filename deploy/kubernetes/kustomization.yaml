apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [worker.yaml, service.yaml]

labels:
  - pairs: { app.kubernetes.io/name: driftwake }
    includeSelectors: true

# Any option of `driftwake worker` can be set here. An overlay merges its own values.
configMapGenerator:
  - name: driftwake
    literals:
      - DRIFTWAKE_KAFKA=kafka:9092
      - DRIFTWAKE_TOPIC=events
