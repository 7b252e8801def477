package step

import (
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/strip"
)

// A tool is what deploys an object.
type tool string

const (
	kubectl tool = "kubectl"
	helm    tool = "Helm"
	argoCD  tool = "Argo CD"
	flux    tool = "Flux"
)

// Helm's further annotations.
const (
	releaseNamespaceAnnotation = "meta.helm.sh/release-namespace"
	resourcePolicyAnnotation   = "helm.sh/resource-policy"
)

// toolOf tells from an object's labels and annotations what deploys it.
func toolOf(live kinds.Object) tool {
	labels, annotations := live.GetLabels(), live.GetAnnotations()
	switch {
	case annotations[kube.HelmReleaseAnnotation] != "" || labels[kube.FluxHelmReleaseLabel] != "":
		return helm
	case annotations[kube.ArgoTrackingAnnotation] != "" || labels[kube.ArgoInstanceLabel] != "":
		return argoCD
	case labels[kube.FluxKustomizationLabel] != "":
		return flux
	// Charts write this label themselves, so it is also on what "helm template | kubectl apply" made.
	case labels[kube.ManagedByLabel] == string(helm) && annotations[v1.LastAppliedConfigAnnotation] == "":
		return helm
	}
	return kubectl
}

// recordedLastApplied reports whether the last-applied annotation is the tool's own. Argo CD writes it unless it
// applies on the server's side. On any other managed object it is left from a kubectl apply, and out of date.
func (t tool) recordedLastApplied(live kinds.Object) bool {
	record := live.GetAnnotations()[v1.LastAppliedConfigAnnotation]
	return t == kubectl || t == argoCD && (strings.Contains(record, kube.ArgoTrackingAnnotation) || strings.Contains(record, kube.ArgoInstanceLabel))
}

// keepMarks gives updated the labels and annotations that a tool adds to every manifest.
func keepMarks(live, updated kinds.Object) {
	isMark := func(key string) bool {
		domain, _, _ := strings.Cut(key, "/")
		return key == kube.ManagedByLabel || key == kube.ArgoInstanceLabel || key == kube.ArgoTrackingAnnotation ||
			domain == "meta.helm.sh" || strings.HasSuffix(domain, ".toolkit.fluxcd.io")
	}
	updated.SetLabels(withKept(updated.GetLabels(), live.GetLabels(), isMark))
	updated.SetAnnotations(withKept(updated.GetAnnotations(), live.GetAnnotations(), isMark))
}

// withKept adds to updated the entries of live that it lacks and that are to be kept.
func withKept(updated, live map[string]string, keep func(key string) bool) map[string]string {
	for key, value := range live {
		if _, set := updated[key]; !set && keep(key) {
			if updated == nil {
				updated = map[string]string{}
			}
			updated[key] = value
		}
	}
	return updated
}

// isAnnotated reports whether an annotation has a value, which a snapshot may hold as a digest.
func isAnnotated(live kinds.Object, key, value string) bool {
	found := live.GetAnnotations()[key]
	if found == value || found == "" {
		return found == value
	}
	probe := &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{key: value}}}
	return strip.Like(probe, live).GetAnnotations()[key] == found
}
