package kube

// The labels and annotations by which the tools that deploy know their objects.
const (
	ManagedByLabel         = "app.kubernetes.io/managed-by"
	HelmReleaseAnnotation  = "meta.helm.sh/release-name"
	ArgoTrackingAnnotation = "argocd.argoproj.io/tracking-id"
	ArgoInstanceLabel      = "argocd.argoproj.io/instance"
	FluxKustomizationLabel = "kustomize.toolkit.fluxcd.io/name"
	FluxHelmReleaseLabel   = "helm.toolkit.fluxcd.io/name"
)
