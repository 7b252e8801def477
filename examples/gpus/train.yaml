# For nodes with made-up GPUs: berth plan -f examples/gpus --nodes 3 --gpus 4
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: pair}
spec:
  spec:
    devices:
      requests:
      - name: gpus
        exactly:
          deviceClassName: gpu.example.com
          count: 2
          selectors:
          - cel: {expression: 'device.attributes["gpu.example.com"].model == "large"'}
      constraints:
      - matchAttribute: resource.kubernetes.io/pcieRoot
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: train}
spec:
  replicas: 1
  selector: {matchLabels: {app: train}}
  template:
    metadata: {labels: {app: train}}
    spec:
      resourceClaims: [{name: gpus, resourceClaimTemplateName: pair}]
      containers: [{name: main, image: train, resources: {claims: [{name: gpus}]}}]
