apiVersion: apps/v1
kind: Deployment
metadata:
  name: driftwake
spec:
  replicas: 2
  template:
    spec:
      automountServiceAccountToken: false
      # A Service named driftwake-metrics would otherwise set DRIFTWAKE_METRICS_PORT.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30 # the last checkpoint may take 20 s
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: driftwake:0.3.0
          args: [worker]
          envFrom:
            - configMapRef: { name: driftwake }
          env:
            - name: DRIFTWAKE_KAFKA_PASSWORD
              valueFrom:
                secretKeyRef: { name: driftwake-kafka, key: password, optional: true }
          ports:
            - { name: metrics, containerPort: 9650 }
          startupProbe:
            httpGet: { path: /live, port: metrics }
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /ready, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 5
          # /live fails after 90 s without progress, and at 180 s the worker logs the cause and exits.
          # This probe takes longer (90 s + 12 x 10 s), so it only kills a process that cannot exit by itself.
          livenessProbe:
            httpGet: { path: /live, port: metrics }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 12
          resources:
            requests: { cpu: "1", memory: 512Mi }
            limits: { memory: 1536Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: kernels, mountPath: /var/cache/driftwake }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: kernels, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
