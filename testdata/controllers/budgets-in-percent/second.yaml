apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: second}
spec:
  minAvailable: 0
  selector: {matchLabels: {app: web}}
