apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: syntax}
spec:
  selectors: [{cel: {expression: "device.driver == 'gpu.example.com'"}}]
  config: [{opaque: {driver: hunter.example, parameters: {hunter: {nested: [hunter]}}}}]
