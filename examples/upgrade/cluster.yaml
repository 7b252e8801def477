# Two nodes of a 1.34 cluster. A batch pod leans on the cpu of one, and a cache wants mostly memory.
apiVersion: v1
kind: Node
metadata:
  name: node01
  labels: {kubernetes.io/hostname: node01}
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
  nodeInfo: {kubeletVersion: v1.34.3}
---
apiVersion: v1
kind: Node
metadata:
  name: node02
  labels: {kubernetes.io/hostname: node02}
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
  nodeInfo: {kubeletVersion: v1.34.3}
---
apiVersion: v1
kind: Pod
metadata: {name: batch}
spec:
  nodeName: node01
  containers:
    - {name: batch, image: batch:1, resources: {requests: {cpu: "5", memory: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  nodeName: node02
  containers:
    - {name: web, image: web:1, resources: {requests: {cpu: "2500m", memory: 8Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cache}
spec:
  selector:
    matchLabels: {app: cache}
  template:
    metadata:
      labels: {app: cache}
    spec:
      containers:
        - {name: cache, image: cache:1, resources: {requests: {cpu: 250m, memory: 6Gi}}}
