package engine

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/nodedeclaredfeatures/features"
	"k8s.io/component-helpers/nodedeclaredfeatures/features/volumebindmountoptions"
	"k8s.io/component-helpers/nodedeclaredfeatures/types"

	"github.com/berth-sched/berth/internal/kube/release"
)

// NodeDeclaredFeatures keeps a pod off the nodes whose kubelet lacks a feature that the pod's spec needs.
const NodeDeclaredFeatures = "NodeDeclaredFeatures"

// FeatureMissing is its blocker. The Detail has the node as its subject.
const FeatureMissing BlockerKind = "FeatureMissing"

var featuresRule = rule{
	name:        NodeDeclaredFeatures,
	points:      PreFilter | Filter,
	filterNeeds: PreFilter,
	onlyWith:    []release.Behaviour{release.DeclaredFeatures},
	podFields:   []*podField{{fingerprint: func(f *fingerprinter, p *podInfo) { f.texts(neededFeatures(p.obj)) }}},
	nodeFields:  []*nodeField{{equal: sameDeclaredFeatures}},
	filter:      filterFeatures,
}

func sameDeclaredFeatures(a, b *corev1.Node) bool {
	return slices.Equal(a.Status.DeclaredFeatures, b.Status.DeclaredFeatures)
}

// featureQueries spares an allocation for every pod, since the library's argument escapes to the heap.
var featureQueries = sync.Pool{New: func() any { return new(types.PodInfo) }}

func neededFeatures(pod *corev1.Pod) (names []string) {
	query := featureQueries.Get().(*types.PodInfo)
	defer featureQueries.Put(query)
	query.Spec = &pod.Spec
	for _, feature := range features.AllFeatures {
		if feature.InferForScheduling(query) {
			names = append(names, feature.Name())
		}
	}
	return names
}

func filterFeatures(a *attempt) filter {
	needed := neededFeatures(a.pod.obj)
	if !a.engine.release.Has(release.BindMountOptionsFeature) {
		needed = without(needed, volumebindmountoptions.Feature.Name())
	}
	if len(needed) == 0 {
		return nil
	}
	lacksAny := func(n *node) bool {
		return slices.ContainsFunc(needed, func(name string) bool { return !slices.Contains(n.obj.Status.DeclaredFeatures, name) })
	}
	missing := func(n *node) (blockers []Blocker) {
		for _, name := range needed {
			if !slices.Contains(n.obj.Status.DeclaredFeatures, name) {
				blockers = append(blockers, Blocker{Kind: FeatureMissing, Detail: "does not declare the feature " + name + ", which the pod needs"})
			}
		}
		return blockers
	}
	return a.layout.filterBy(nodeFilter{
		reason: "node(s) didn't match Pod's required features", rejects: lacksAny, blockers: missing,
		reads: func(n *node, key *fingerprinter) { key.texts(n.obj.Status.DeclaredFeatures) },
	})
}
