apiVersion: v1
kind: Node
metadata:
  name: node01
  labels: {kubernetes.io/hostname: node01, topology.kubernetes.io/zone: east}
status:
  capacity: {cpu: "4", memory: 8Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: node02
  labels: {kubernetes.io/hostname: node02, topology.kubernetes.io/zone: west}
status:
  capacity: {cpu: "4", memory: 8Gi, pods: "110"}
