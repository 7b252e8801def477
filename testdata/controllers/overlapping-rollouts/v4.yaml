apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 7
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web, rev: v4}}
    spec:
      containers: [{name: main, image: nginx, resources: {requests: {cpu: "100m"}}}]
