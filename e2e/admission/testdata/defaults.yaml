# Objects that leave out as much as they can, in every part of a template that has defaults.
apiVersion: apps/v1
kind: Deployment
metadata: {name: everything}
spec:
  selector: {matchLabels: {app: everything}}
  template:
    metadata: {labels: {app: everything}}
    spec:
      serviceAccount: robot
      hostNetwork: true
      initContainers:
      - {name: untagged, image: busybox}
      - {name: latest, image: "registry.example.com:5000/team/app:latest"}
      - {name: port-only, image: "registry.example.com:5000/team/app"}
      - {name: digest, image: "app@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}
      - {name: latest-digest, image: "app:latest@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}
      - {name: placeholder, image: IMAGE}
      - {name: variable, image: "${IMAGE}:latest"}
      containers:
      - name: app
        image: "app:1"
        ports: [{containerPort: 80}]
        resources: {limits: {cpu: "0.0001", memory: "1e9"}}
        env:
        - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
        - {name: FILE, valueFrom: {fileKeyRef: {volumeName: empty, path: env, key: FILE}}}
        livenessProbe: {httpGet: {port: 80}}
        readinessProbe: {grpc: {port: 80}}
        startupProbe: {tcpSocket: {port: 80}}
        lifecycle: {postStart: {httpGet: {port: 80}}, preStop: {httpGet: {port: 80}}}
      volumes:
      - {name: empty}
      - {name: secret, secret: {secretName: s}}
      - {name: config, configMap: {name: c}}
      - {name: host, hostPath: {path: /var/log}}
      - {name: image, image: {reference: model}}
      - {name: down, downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}
      - name: projected
        projected:
          sources:
          - serviceAccountToken: {path: token}
          - downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}
      - {name: ephemeral, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}
      - {name: iscsi, iscsi: {targetPortal: "127.0.0.1:3260", iqn: "iqn.2001-04.com.example:disk", lun: 0}}
      - {name: rbd, rbd: {monitors: ["127.0.0.1:6789"], image: disk}}
      - {name: azure, azureDisk: {diskName: disk, diskURI: "https://example.com/disk.vhd"}}
      - {name: scaleio, scaleIO: {gateway: "https://example.com", system: s, volumeName: v, secretRef: {name: s}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: bare}
spec:
  selector: {matchLabels: {app: bare}}
  template: {metadata: {labels: {app: bare}}, spec: {containers: [{name: app, image: "app:1"}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: bare}
spec:
  podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
  template: {spec: {restartPolicy: Never, containers: [{name: app, image: "app:1"}]}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: bare}
spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /data}}
---
{apiVersion: v1, kind: Service, metadata: {name: bare}, spec: {type: LoadBalancer, sessionAffinity: ClientIP, selector: {app: web}, ports: [{port: 80}]}}
---
{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: disk.example.com}, spec: {}}
