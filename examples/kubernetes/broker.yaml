apiVersion: v1
kind: ConfigMap
metadata:
  name: wardgate
data:
  config.yaml: |
    server:
      listen: 0.0.0.0:8080
      state_dir: /var/lib/wardgate
      admin_key_env: WARDGATE_ADMIN_KEY
      audit_retention: 2160h # 90 days

    agents:
      - {id: agent, key_env: AGENT_KEY}

    conclaves:
      code:
        description: The project's workspace
        key_env: CODE_KEY
        approvals: {mode: deny-side-effects} # read-only commands run, and the rest asks
---
apiVersion: v1
kind: Service
metadata:
  name: wardgate
spec:
  clusterIP: 10.96.0.80 # a free address in the cluster's range for services; agent.yaml and conclave.yaml repeat it
  selector: {app: wardgate}
  ports: [{name: http, port: 8080}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: wardgate
spec:
  replicas: 1 # for more, see "Several brokers" in docs/deployment.md
  serviceName: wardgate
  selector:
    matchLabels: {app: wardgate}
  template:
    metadata:
      labels: {app: wardgate}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 330
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: wardgate
          image: wardgate-broker
          ports: [{name: http, containerPort: 8080}]
          env:
            - name: WARDGATE_ADMIN_KEY
              valueFrom: {secretKeyRef: {name: wardgate-keys, key: WARDGATE_ADMIN_KEY}}
            - name: AGENT_KEY
              valueFrom: {secretKeyRef: {name: wardgate-keys, key: AGENT_KEY}}
            - name: CODE_KEY
              valueFrom: {secretKeyRef: {name: wardgate-keys, key: CODE_KEY}}
          volumeMounts:
            - {name: config, mountPath: /etc/wardgate, readOnly: true}
            - {name: state, mountPath: /var/lib/wardgate}
          readinessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: config, configMap: {name: wardgate}}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
