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
    # A resolver that forwards can carry data out. To close that, drop this rule and put the
    # Service's cluster IP in the two configs.
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
          podSelector: {matchLabels: {k8s-app: kube-dns}}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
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
