package daemonset

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/store"
)

// ShouldRun reports whether a node should get a pod, and whether one that it has may stay.
func ShouldRun(spec *v1.PodSpec, affinity nodeaffinity.RequiredNodeAffinity, node *v1.Node) (desired, mayStay bool) {
	if matches, _ := affinity.Match(node); !matches || spec.NodeName != "" && spec.NodeName != node.Name {
		return false, false
	}
	mayStay = toleratesAll(spec.Tolerations, node.Spec.Taints, v1.TaintEffectNoExecute)
	return mayStay && toleratesAll(spec.Tolerations, node.Spec.Taints, v1.TaintEffectNoSchedule), mayStay
}

// Tolerations adds the tolerations that keep a daemon on a node that is unhealthy or cordoned.
func Tolerations(spec *v1.PodSpec) []v1.Toleration {
	tolerations := slices.Clone(spec.Tolerations)
	add := func(effect v1.TaintEffect, keys ...string) {
		for _, k := range keys {
			added := v1.Toleration{Key: k, Operator: v1.TolerationOpExists, Effect: effect}
			if i := slices.IndexFunc(tolerations, func(t v1.Toleration) bool { return t.MatchToleration(&added) }); i >= 0 {
				tolerations[i] = added
			} else {
				tolerations = append(tolerations, added)
			}
		}
	}
	add(v1.TaintEffectNoExecute, v1.TaintNodeNotReady, v1.TaintNodeUnreachable)
	add(v1.TaintEffectNoSchedule, v1.TaintNodeDiskPressure, v1.TaintNodeMemoryPressure, v1.TaintNodePIDPressure, v1.TaintNodeUnschedulable)
	if spec.HostNetwork {
		add(v1.TaintEffectNoSchedule, v1.TaintNodeNetworkUnavailable)
	}
	return tolerations
}

// PinTo replaces the required node affinity by one that names a node.
func PinTo(nodeName string, affinity *v1.Affinity) *v1.Affinity {
	affinity = store.Copy(cmp.Or(affinity, &v1.Affinity{}))
	affinity.NodeAffinity = store.Copy(cmp.Or(affinity.NodeAffinity, &v1.NodeAffinity{}))
	affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = &v1.NodeSelector{
		NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchFields: []v1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpIn, Values: []string{nodeName}},
		}}},
	}
	return affinity
}

// TargetNode returns the node that a daemon's pod is on or pinned to, or "".
func TargetNode(obj *v1.Pod) string {
	if obj.Spec.NodeName != "" || obj.Spec.Affinity == nil || obj.Spec.Affinity.NodeAffinity == nil {
		return obj.Spec.NodeName
	}
	if required := obj.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		for _, term := range required.NodeSelectorTerms {
			for _, field := range term.MatchFields {
				if field.Operator == v1.NodeSelectorOpIn && len(field.Values) == 1 {
					return field.Values[0]
				}
			}
		}
	}
	return ""
}

func toleratesAll(tolerations []v1.Toleration, taints []v1.Taint, effect v1.TaintEffect) bool {
	return !slices.ContainsFunc(taints, func(taint v1.Taint) bool {
		return taint.Effect == effect && !kube.Tolerates(tolerations, &taint)
	})
}
