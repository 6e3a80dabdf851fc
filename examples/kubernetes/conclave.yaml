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
    sandbox: {isolation: container} # it serves one agent, and reaches only the broker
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
      # No resolver, since one that forwards can carry data out.
      dnsPolicy: None
      dnsConfig: {nameservers: [127.0.0.1]}
      hostAliases: [{ip: 10.96.0.80, hostnames: [wardgate]}] # the clusterIP in broker.yaml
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
            - {name: tmp, mountPath: /tmp}
            - {name: shm, mountPath: /dev/shm}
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
        - {name: tmp, emptyDir: {sizeLimit: 16Gi}}
        - {name: shm, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
  volumeClaimTemplates:
    - metadata: {name: workspace}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
