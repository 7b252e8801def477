apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 4
  strategy: {type: Recreate}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web, rev: v1}}
    spec:
      containers: [{name: main, image: nginx, resources: {requests: {cpu: "100m"}}}]
