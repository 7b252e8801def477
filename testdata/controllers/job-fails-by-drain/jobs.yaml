apiVersion: batch/v1
kind: Job
metadata: {name: brittle}
spec:
  parallelism: 2
  backoffLimit: 1
  template:
    metadata: {labels: {app: brittle}}
    spec:
      restartPolicy: Never
      containers: [{name: main, image: nginx}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: sturdy}
spec:
  backoffLimit: 0
  podFailurePolicy:
    rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]
  template:
    metadata: {labels: {app: sturdy}}
    spec:
      restartPolicy: Never
      containers: [{name: main, image: nginx}]
