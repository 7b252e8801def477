package size

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/karpenter"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/step"
)

// labelsThatMatter returns a test for the node labels that something reads. Real nodes have many more, some of them unique.
func (s *sizer) labelsThatMatter() func(key string) bool {
	read := labelKeys{sets.New(s.Survive, karpenter.NodePoolLabel)}
	for _, o := range s.Objects {
		read.addObject(o.Object)
	}
	for _, next := range s.Steps {
		for _, o := range next.Manifests() {
			read.addObject(o.Object)
		}
	}
	for _, g := range s.Cluster.Groups {
		requirements, _ := g.Selector.Requirements()
		for _, r := range requirements {
			read.Insert(r.Key())
		}
	}
	for _, profile := range s.Cluster.Engine.Profiles {
		read.addSpec(&v1.PodSpec{Affinity: &v1.Affinity{NodeAffinity: profile.AddedAffinity}, TopologySpreadConstraints: profile.DefaultSpread})
	}
	return func(key string) bool {
		// A step may select nodes, or patch a selector into a workload.
		return read.Has(key) || slices.ContainsFunc(s.Steps, func(next *step.Step) bool { return strings.Contains(next.String(), key) })
	}
}

type labelKeys struct{ sets.Set[string] }

func (k labelKeys) addObject(obj kinds.Object) {
	switch obj := obj.(type) {
	case *v1.PersistentVolume:
		if obj.Spec.NodeAffinity != nil {
			k.addSelector(obj.Spec.NodeAffinity.Required)
		}
	case *storagev1.StorageClass:
		for _, term := range obj.AllowedTopologies {
			for _, requirement := range term.MatchLabelExpressions {
				k.Insert(requirement.Key)
			}
		}
	case *nodev1.RuntimeClass:
		if obj.Scheduling != nil {
			k.addSpec(&v1.PodSpec{NodeSelector: obj.Scheduling.NodeSelector})
		}
	case *resourcev1.ResourceSlice:
		k.addSelector(obj.Spec.NodeSelector)
	default:
		if spec := kinds.PodSpec(obj); spec != nil {
			k.addSpec(spec)
		}
	}
}

func (k labelKeys) addSpec(spec *v1.PodSpec) {
	for key := range spec.NodeSelector {
		k.Insert(key)
	}
	for term := range kube.PodAffinityTerms(spec) {
		k.Insert(term.TopologyKey)
	}
	for i := range spec.TopologySpreadConstraints {
		k.Insert(spec.TopologySpreadConstraints[i].TopologyKey)
	}
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return
	}
	k.addSelector(spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	for _, preferred := range spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
		k.addSelector(&v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{preferred.Preference}})
	}
}

func (k labelKeys) addSelector(selector *v1.NodeSelector) {
	if selector == nil {
		return
	}
	for _, term := range selector.NodeSelectorTerms {
		for _, requirement := range term.MatchExpressions {
			k.Insert(requirement.Key)
		}
	}
}
