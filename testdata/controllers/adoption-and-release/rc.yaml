apiVersion: v1
kind: ReplicationController
metadata: {name: web}
spec:
  replicas: 4
  selector: {app: web}
  template:
    metadata: {labels: {app: web, rev: v2}}
    spec:
      containers: [{name: main, image: nginx}]
