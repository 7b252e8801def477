apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {app: web}}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web, rev: "2"}}
    spec:
      nodeSelector: {pool: one}
      containers:
      - {name: app, image: "web:2", env: [{name: MODE, value: fast}], resources: {requests: {cpu: 0.2}}}
