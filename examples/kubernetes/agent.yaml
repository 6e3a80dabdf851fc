apiVersion: v1
kind: ConfigMap
metadata:
  name: agent
data:
  config.yaml: |
    server: http://wardgate:8080
    key_env: AGENT_KEY
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # No resolver, since one that forwards can carry data out.
      dnsPolicy: None
      dnsConfig: {nameservers: [127.0.0.1]}
      hostAliases: [{ip: 10.96.0.80, hostnames: [wardgate]}] # the clusterIP in broker.yaml
      securityContext:
        runAsNonRoot: true
        fsGroup: 10003
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agent
          image: wardgate-agent # or your agent's image, built from it
          env:
            - name: AGENT_KEY
              valueFrom: {secretKeyRef: {name: wardgate-keys, key: AGENT_KEY}}
          volumeMounts:
            - {name: config, mountPath: /etc/wardgate-cli, readOnly: true}
            - {name: tmp, mountPath: /tmp}
          readinessProbe:
            exec: {command: [wardgate-cli, conclaves]}
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: config, configMap: {name: agent}}
        - {name: tmp, emptyDir: {}}
