# These hold only where the cluster's network plugin enforces NetworkPolicy.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: reach-only-the-broker
spec:
  podSelector:
    matchExpressions: [{key: app, operator: In, values: [agent, conclave]}]
  policyTypes: [Ingress, Egress]
  egress:
    - to: [{podSelector: {matchLabels: {app: wardgate}}}]
      ports: [{port: 8080}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: broker
spec:
  podSelector:
    matchLabels: {app: wardgate}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions: [{key: app, operator: In, values: [agent, conclave]}]
      ports: [{port: 8080}]
