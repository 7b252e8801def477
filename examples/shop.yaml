# The storefront: spread over the zones, and never fewer than four.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 6
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: example.com/shop/web:2.4.1
        resources:
          requests: {cpu: 500m, memory: 1Gi}
      topologySpreadConstraints:
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app: web}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: web
spec:
  minAvailable: 4
  selector:
    matchLabels: {app: web}
---
# Two caches, never on one node.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cache
spec:
  replicas: 2
  selector:
    matchLabels: {app: cache}
  template:
    metadata:
      labels: {app: cache}
    spec:
      containers:
      - name: cache
        image: redis:8
        resources:
          requests: {cpu: 250m, memory: 4Gi}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {app: cache}
---
# The database: one replica in each zone, each with a disk that stays there.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  replicas: 3
  serviceName: db
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
      - name: db
        image: postgres:17
        resources:
          requests: {cpu: "1", memory: 6Gi}
        volumeMounts:
        - {name: data, mountPath: /var/lib/postgresql/data}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: topology.kubernetes.io/zone
            labelSelector:
              matchLabels: {app: db}
  volumeClaimTemplates:
  - metadata:
      name: data
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests: {storage: 100Gi}
---
# Batch work, on the node that is kept for it.
apiVersion: batch/v1
kind: Job
metadata:
  name: reindex
spec:
  parallelism: 3
  completions: 12
  template:
    spec:
      restartPolicy: Never
      nodeSelector: {pool: batch}
      tolerations:
      - {key: pool, value: batch, effect: NoSchedule}
      containers:
      - name: reindex
        image: example.com/shop/reindex:2.4.1
        resources:
          requests: {cpu: "2", memory: 2Gi}
---
# A log collector on every node.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: logs
spec:
  selector:
    matchLabels: {app: logs}
  template:
    metadata:
      labels: {app: logs}
    spec:
      priorityClassName: system-node-critical
      tolerations:
      - {key: pool, operator: Exists}
      containers:
      - name: logs
        image: fluent/fluent-bit:4.0
        resources:
          requests: {cpu: 100m, memory: 128Mi}
