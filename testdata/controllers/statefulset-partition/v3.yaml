apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 4
  updateStrategy: {rollingUpdate: {partition: 1}}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db, rev: v3}}
    spec:
      containers: [{name: main, image: nginx, resources: {requests: {cpu: "9"}}}]
