# Every value that must not reach a snapshot contains "hunter".
apiVersion: v1
kind: Secret
metadata: {name: keys}
stringData: {password: hunter1}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {password: hunter2}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations: {kubernetes.io/change-cause: "kubectl set env deploy/web TOKEN=hunter3"}
spec:
  replicas: 4
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {example.com/agent-config: hunter4}
    spec:
      initContainers: [{name: migrate, image: shop, command: [migrate, --password=hunter5]}]
      containers:
      - name: main
        image: shop
        env: [{name: TOKEN, value: hunter6}]
        resources: {requests: {cpu: 100m}}
        livenessProbe: {exec: {command: [check, hunter7]}}
        readinessProbe: {httpGet: {port: 80, path: "/?key=hunter8", httpHeaders: [{name: Authorization, value: hunter9}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 2
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: main, image: postgres, args: [--password, hunter10]}]}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs}
spec:
  selector: {matchLabels: {app: logs}}
  template:
    metadata: {labels: {app: logs}}
    spec: {containers: [{name: main, image: logs, env: [{name: KEY, value: hunter11}]}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: import}
spec:
  template:
    spec: {restartPolicy: Never, containers: [{name: main, image: shop, command: [import, hunter12]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: oversized}
spec: {containers: [{name: main, image: shop, args: [hunter13], resources: {requests: {cpu: 64}}}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
