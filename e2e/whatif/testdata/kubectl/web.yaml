apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {app: web, tier: front}, annotations: {owner: shop}}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      nodeSelector: {pool: one}
      tolerations: [{key: spot, operator: Exists}]
      initContainers: [{name: setup, image: "setup:1"}]
      containers:
      - name: app
        image: "web:1"
        env: [{name: MODE, value: fast}, {name: DEBUG, value: "1"}]
        ports: [{containerPort: 53, protocol: UDP}, {containerPort: 53, protocol: TCP}]
        resources: {requests: {cpu: 100m}}
      - {name: side, image: "side:1"}
