# Between them, these need each of a drain's three flags.
apiVersion: v1
kind: Pod
metadata: {name: scratch}
spec:
  nodeName: node01
  containers: [{name: app, image: app}]
  volumes: [{name: tmp, emptyDir: {}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      containers: [{name: agent, image: agent}]
