# Made-up types and prices: two families in three sizes, in three zones.
apiVersion: v1
kind: Node
metadata:
  name: c-2x-zone-a
  labels: {node.kubernetes.io/instance-type: c-2x, topology.kubernetes.io/zone: zone-a, kubernetes.io/os: linux}
  annotations: {berth.dev/hourly-price: "0.0832"}
status:
  allocatable: {cpu: 1900m, memory: 3584Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: c-2x-zone-b
  labels: {node.kubernetes.io/instance-type: c-2x, topology.kubernetes.io/zone: zone-b, kubernetes.io/os: linux}
  annotations: {berth.dev/hourly-price: "0.0832"}
status:
  allocatable: {cpu: 1900m, memory: 3584Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: c-2x-zone-c
  labels: {node.kubernetes.io/instance-type: c-2x, topology.kubernetes.io/zone: zone-c, kubernetes.io/os: linux}
  annotations: {berth.dev/hourly-price: "0.0832"}
status:
  allocatable: {cpu: 1900m, memory: 3584Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: c-4x-zone-a
  labels: {node.kubernetes.io/instance-type: c-4x, topology.kubernetes.io/zone: zone-a, kubernetes.io/os: linux}
  annotations: {berth.dev/hourly-price: "0.1664"}
status:
  allocatable: {cpu: 3900m, memory: 7680Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: c-4x-zone-b
  labels: {node.kubernetes.io/instance-type: c-4x, topology.kubernetes.io/zone: zone-b, kubernetes.io/os: linux}
  annotations: {berth.dev/hourly-price: "0.1664"}
status:
  allocatable: {cpu: 3900m, memory: 7680Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: c-4x-zone-c
  labels: {node.kubernetes.io/instance-type: c-4x, topology.kubernetes.io/zone: zone-c, kubernetes.io/os: linux}
  annotations: {berth.dev/hourly-price: "0.1664"}
status:
  allocatable: {cpu: 3900m, memory: 7680Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: c-8x-zone-a
  labels: {node.kubernetes.io/instance-type: c-8x, topology.kubernetes.io/zone: zone-a, kubernetes.io/os: linux}
  annotations: {berth.dev/hourly-price: "0.3328"}
status:
  allocatable: {cpu: 7900m, memory: 15872Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: c-8x-zone-b
  labels: {node.kubernetes.io/instance-type: c-8x, topology.kubernetes.io/zone: zone-b, kubernetes.io/os: linux}
  annotations: {berth.dev/hourly-price: "0.3328"}
status:
  allocatable: {cpu: 7900m, memory: 15872Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: c-8x-zone-c
  labels: {node.kubernetes.io/instance-type: c-8x, topology.kubernetes.io/zone: zone-c, kubernetes.io/os: linux}
  annotations: {berth.dev/hourly-price: "0.3328"}
status:
  allocatable: {cpu: 7900m, memory: 15872Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: m-2x-zone-a
  labels: {node.kubernetes.io/instance-type: m-2x, topology.kubernetes.io/zone: zone-a, kubernetes.io/os: linux}
  annotations: {berth.dev/hourly-price: "0.0984"}
status:
  allocatable: {cpu: 1900m, memory: 7680Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: m-2x-zone-b
  labels: {node.kubernetes.io/instance-type: m-2x, topology.kubernetes.io/zone: zone-b, kubernetes.io/os: linux}
  annotations: {berth.dev/hourly-price: "0.0984"}
status:
  allocatable: {cpu: 1900m, memory: 7680Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: m-2x-zone-c
  labels: {node.kubernetes.io/instance-type: m-2x, topology.kubernetes.io/zone: zone-c, kubernetes.io/os: linux}
  annotations: {berth.dev/hourly-price: "0.0984"}
status:
  allocatable: {cpu: 1900m, memory: 7680Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: m-4x-zone-a
  labels: {node.kubernetes.io/instance-type: m-4x, topology.kubernetes.io/zone: zone-a, kubernetes.io/os: linux}
  annotations: {berth.dev/hourly-price: "0.1968"}
status:
  allocatable: {cpu: 3900m, memory: 15872Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: m-4x-zone-b
  labels: {node.kubernetes.io/instance-type: m-4x, topology.kubernetes.io/zone: zone-b, kubernetes.io/os: linux}
  annotations: {berth.dev/hourly-price: "0.1968"}
status:
  allocatable: {cpu: 3900m, memory: 15872Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: m-4x-zone-c
  labels: {node.kubernetes.io/instance-type: m-4x, topology.kubernetes.io/zone: zone-c, kubernetes.io/os: linux}
  annotations: {berth.dev/hourly-price: "0.1968"}
status:
  allocatable: {cpu: 3900m, memory: 15872Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: m-8x-zone-a
  labels: {node.kubernetes.io/instance-type: m-8x, topology.kubernetes.io/zone: zone-a, kubernetes.io/os: linux}
  annotations: {berth.dev/hourly-price: "0.3936"}
status:
  allocatable: {cpu: 7900m, memory: 32256Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: m-8x-zone-b
  labels: {node.kubernetes.io/instance-type: m-8x, topology.kubernetes.io/zone: zone-b, kubernetes.io/os: linux}
  annotations: {berth.dev/hourly-price: "0.3936"}
status:
  allocatable: {cpu: 7900m, memory: 32256Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: m-8x-zone-c
  labels: {node.kubernetes.io/instance-type: m-8x, topology.kubernetes.io/zone: zone-c, kubernetes.io/os: linux}
  annotations: {berth.dev/hourly-price: "0.3936"}
status:
  allocatable: {cpu: 7900m, memory: 32256Mi, pods: "58"}
