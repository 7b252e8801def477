apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs}
spec:
  selector: {matchLabels: {app: logs}}
  template:
    metadata: {labels: {app: logs, rev: v3}}
    spec:
      containers: [{name: main, image: nginx, resources: {requests: {cpu: "2"}}}]
