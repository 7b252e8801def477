apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs}
spec:
  updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector: {matchLabels: {app: logs}}
  template:
    metadata: {labels: {app: logs, rev: v2}}
    spec:
      containers: [{name: main, image: nginx, resources: {requests: {cpu: "2"}}}]
