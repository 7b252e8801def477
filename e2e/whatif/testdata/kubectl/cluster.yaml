{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Node, metadata: {name: a, labels: {pool: one}}, status: {capacity: {cpu: "8", memory: 16Gi, pods: "110"}}}
---
{apiVersion: v1, kind: Node, metadata: {name: b, labels: {pool: two}}, status: {capacity: {cpu: "8", memory: 16Gi, pods: "110"}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: backup}
spec:
  schedule: "0 0 * * *"
  suspend: true
  jobTemplate:
    metadata: {labels: {app: backup}, annotations: {owner: shop}}
    spec:
      suspend: true
      parallelism: 2
      template: {spec: {restartPolicy: OnFailure, containers: [{name: dump, image: "dump:1"}]}}
