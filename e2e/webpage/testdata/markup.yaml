# A dump is taken at its word, so nothing has validated these names.
apiVersion: v1
kind: Node
metadata:
  name: "</script><b id=injected>"
  uid: "1"
  labels: {topology.kubernetes.io/zone: "\"><img id=injected src=missing.png>", note: "<i id=injected>&amp;\e[31m\u202e"}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: "<!--<script>", uid: "2"}
spec: {nodeSelector: {note: "<u id=injected>"}, containers: [{name: a, image: a}]}
status: {phase: Pending}
