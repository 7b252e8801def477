# berth beside kube-scheduler, for pods with "schedulerName: berth". See docs/run.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs:
      app.kubernetes.io/name: berth
resources:
  - rbac.yaml
  - deployment.yaml
images:
  # Point this at the image that you built from the Dockerfile.
  - name: berth
    newName: registry.example/berth
    newTag: dev
