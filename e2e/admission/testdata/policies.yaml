# What the admission plugins read.
{apiVersion: v1, kind: Namespace, metadata: {name: plain}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: ranged}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: bounds, namespace: ranged}
spec:
  limits:
  - type: Container
    min: {cpu: 50m}
    max: {cpu: "2", memory: 2Gi}
    default: {cpu: 400m}
    defaultRequest: {cpu: 200m, ephemeral-storage: 1Gi}
    maxLimitRequestRatio: {cpu: "4"}
  - {type: Pod, max: {cpu: "3"}, min: {memory: 64Mi}}
  - {type: PersistentVolumeClaim, min: {storage: 1Gi}, max: {storage: 2Gi}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: usual}, value: 10, globalDefault: true}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: polite}, value: 100, preemptionPolicy: Never}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: kata}
handler: kata
overhead: {podFixed: {cpu: 250m, memory: 120Mi}}
scheduling:
  nodeSelector: {disk: ssd, runtime: kata}
  tolerations:
  - {key: pool, operator: Equal, value: batch, effect: NoSchedule}
  - {key: repair, operator: Exists, effect: NoExecute, tolerationSeconds: 100}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: disk.example.com
