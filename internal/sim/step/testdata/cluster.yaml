apiVersion: v1
kind: Node
metadata: {name: node01, labels: {kubernetes.io/hostname: node01, zone: a}}
status: {capacity: {cpu: "4", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Node
metadata: {name: node02, labels: {kubernetes.io/hostname: node02, zone: b}}
spec: {unschedulable: true}
status: {capacity: {cpu: "4", memory: 16Gi, pods: "110"}}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: node01}
spec: {drivers: [{name: disk.example.com, nodeID: one, allocatable: {count: 8}}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: web}]}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
