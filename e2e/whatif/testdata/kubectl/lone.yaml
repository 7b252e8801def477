apiVersion: v1
kind: Pod
metadata: {name: lone, labels: {app: lone}}
spec: {nodeSelector: {pool: two}, containers: [{name: app, image: "lone:2"}]}
