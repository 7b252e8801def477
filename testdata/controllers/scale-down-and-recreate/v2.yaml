apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  strategy: {type: Recreate}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web, rev: v2}}
    spec:
      containers: [{name: main, image: nginx, resources: {requests: {cpu: "9"}}}]
