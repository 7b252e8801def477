package engine

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/nodedeclaredfeatures/features"
	"k8s.io/component-helpers/nodedeclaredfeatures/types"
)

var featuresRule = rule{name: NodeDeclaredFeatures, filter: filterFeatures}

// A featureProbe finds the kubelet features that a pod needs, without allocating.
type featureProbe struct {
	pod   types.PodInfo
	names []string
}

// needed returns a slice that the next call reuses.
func (p *featureProbe) needed(spec *corev1.PodSpec) []string {
	p.pod.Spec, p.names = spec, p.names[:0]
	for _, feature := range features.AllFeatures {
		if feature.InferForScheduling(&p.pod) {
			p.names = append(p.names, feature.Name())
		}
	}
	return p.names
}

func filterFeatures(a *attempt) filter {
	if len(a.shape.features) == 0 {
		return nil
	}
	missing := func(n *node) (blockers []Blocker) {
		for _, name := range a.shape.features {
			if !slices.Contains(n.obj.Status.DeclaredFeatures, name) {
				blockers = append(blockers, Blocker{Kind: FeatureMissing, Detail: "does not declare the feature " + name + ", which the pod needs"})
			}
		}
		return blockers
	}
	capable := a.layout.where(func(n *node) bool { return missing(n) == nil })
	return a.layout.admitOnly(capable, "node(s) didn't match Pod's required features", missing)
}
