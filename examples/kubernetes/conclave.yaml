apiVersion: v1
kind: ConfigMap
metadata:
  name: conclave
data:
  config.yaml: |
    server: ws://wardgate:8080/conclaves/ws
    name: code
    key_env: CODE_KEY
    working_dir: /workspace
    state_dir: /var/lib/wardgate-conclave # the default must belong to the daemon's user, and a volume does not
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: conclave
spec:
  replicas: 1
  serviceName: conclave
  selector:
    matchLabels: {app: conclave}
  template:
    metadata:
      labels: {app: conclave}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        fsGroup: 10002
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: conclave
          image: wardgate-conclave
          env:
            - name: CODE_KEY
              valueFrom: {secretKeyRef: {name: wardgate-keys, key: CODE_KEY}}
          volumeMounts:
            - {name: config, mountPath: /etc/wardgate-exec, readOnly: true}
            - {name: homes, mountPath: /var/lib/wardgate-conclave}
            - {name: workspace, mountPath: /workspace}
            - {name: tmp, mountPath: /tmp} # for the probe
          readinessProbe:
            exec: {command: [conclave, doctor]}
            periodSeconds: 60
            timeoutSeconds: 30
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: config, configMap: {name: conclave}}
        - {name: homes, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: workspace}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
