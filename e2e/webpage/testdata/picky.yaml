# With the steps of fourReasons, every node turns this pod away.
apiVersion: v1
kind: Pod
metadata: {name: picky}
spec:
  nodeSelector: {disk: ssd}
  containers: [{name: app, image: "app:1", resources: {requests: {cpu: "3"}}}]
