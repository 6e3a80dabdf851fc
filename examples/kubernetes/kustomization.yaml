# kubectl apply -k this folder, once .env holds the keys (see examples/README.md).
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [broker.yaml, conclave.yaml, agent.yaml, network.yaml]
secretGenerator:
  - {name: wardgate-keys, envs: [.env]}
# Add a newName to each, for wherever your cluster pulls images from.
images:
  - {name: wardgate-broker, newTag: dev}
  - {name: wardgate-conclave, newTag: dev}
  - {name: wardgate-agent, newTag: dev}
