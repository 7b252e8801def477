apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 4
  updateStrategy: {rollingUpdate: {partition: 3}}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db, rev: v2}}
    spec:
      containers: [{name: main, image: nginx}]
