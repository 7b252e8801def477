# Three general nodes, one in each zone, and a larger one that is kept for batch work.
apiVersion: v1
kind: Node
metadata:
  name: node01
  labels:
    kubernetes.io/hostname: node01
    kubernetes.io/os: linux
    topology.kubernetes.io/zone: zone-a
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: node02
  labels:
    kubernetes.io/hostname: node02
    kubernetes.io/os: linux
    topology.kubernetes.io/zone: zone-b
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: node03
  labels:
    kubernetes.io/hostname: node03
    kubernetes.io/os: linux
    topology.kubernetes.io/zone: zone-c
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: node04
  labels:
    kubernetes.io/hostname: node04
    kubernetes.io/os: linux
    topology.kubernetes.io/zone: zone-a
    pool: batch
spec:
  taints:
  - {key: pool, value: batch, effect: NoSchedule}
status:
  allocatable: {cpu: "8", memory: 16Gi, pods: "110"}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: disk
  annotations:
    storageclass.kubernetes.io/is-default-class: "true"
provisioner: disk.example.com
volumeBindingMode: WaitForFirstConsumer
