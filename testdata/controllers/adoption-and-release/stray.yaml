apiVersion: v1
kind: Pod
metadata:
  name: stray
  labels: {app: web}
spec:
  containers: [{name: main, image: nginx}]
