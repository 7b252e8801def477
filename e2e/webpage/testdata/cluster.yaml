# A dump with a pod that is stuck already, and one that runs and is not ready.
apiVersion: v1
kind: Node
metadata: {name: only, uid: "1"}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: stuck, uid: "2"}
spec: {nodeSelector: {disk: ssd}, containers: [{name: a, image: a}]}
status: {phase: Pending}
---
apiVersion: v1
kind: Pod
metadata: {name: unready, uid: "3"}
spec: {nodeName: only, containers: [{name: a, image: a}]}
status: {phase: Running, conditions: [{type: Ready, status: "False"}]}
