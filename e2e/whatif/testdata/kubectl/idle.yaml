# Workloads with no pods, whose revisions need no waiting for.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: idle}
spec:
  replicas: 0
  selector: {matchLabels: {app: idle}}
  template: {metadata: {labels: {app: idle}}, spec: {containers: [{name: app, image: "idle:1"}]}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: idle}
spec:
  selector: {matchLabels: {app: idle}}
  template:
    metadata: {labels: {app: idle}}
    spec: {nodeSelector: {pool: none}, initContainers: [{name: setup, image: "setup:1"}], containers: [{name: app, image: "idle:1"}]}
