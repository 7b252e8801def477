package validation

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
)

// ValidateIn has the checks beyond [Validate] that depend on the release, or on the fields that it has dropped.
func ValidateIn(r release.Release, obj kinds.Object) field.ErrorList {
	spec, path := kinds.PodSpec(obj), templatePath.Child("spec")
	if spec == nil {
		return nil
	}
	if kinds.Of(obj) == kinds.Pod {
		path = specPath
	}
	var c checker
	if !r.Has(release.MergesSpreadKeys) {
		c.unmergedSpreadKeys(spec.TopologySpreadConstraints, path.Child("topologySpreadConstraints"))
	}
	hostUsers := ptr.Deref(spec.HostUsers, true)
	for i, shares := range []bool{spec.HostNetwork, spec.HostPID, spec.HostIPC} {
		if shares && !hostUsers {
			c.forbidden(path.Child([]string{"hostNetwork", "hostPID", "hostIPC"}[i]), "when `hostUsers` is false")
		}
	}
	c.keptInContainers(spec.InitContainers, hostUsers, path.Child("initContainers"))
	c.keptInContainers(spec.Containers, hostUsers, path.Child("containers"))
	return c.errs
}

func (c *checker) unmergedSpreadKeys(constraints []v1.TopologySpreadConstraint, path *fieldPath) {
	for i := range constraints {
		selector := ptr.Deref(constraints[i].LabelSelector, metav1.LabelSelector{})
		for j, key := range constraints[i].MatchLabelKeys {
			_, matched := selector.MatchLabels[key]
			if matched || slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return r.Key == key }) {
				c.invalid(path.Index(i).Child("matchLabelKeys").Index(j), key, "exists in both matchLabelKeys and labelSelector")
			}
		}
	}
}

func (c *checker) keptInContainers(containers []v1.Container, hostUsers bool, path *fieldPath) {
	for i := range containers {
		if security := containers[i].SecurityContext; hostUsers && security != nil && ptr.Deref(security.ProcMount, "") == v1.UnmaskedProcMount {
			c.invalid(path.Index(i).Child("securityContext", "procMount"), v1.UnmaskedProcMount, "`hostUsers` must be false to use `Unmasked`")
		}
		for j := range containers[i].Env {
			if from := containers[i].Env[j].ValueFrom; from != nil && *from == (v1.EnvVarSource{}) {
				c.invalid(path.Index(i).Child("env").Index(j).Child("valueFrom"), "", "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`")
			}
		}
	}
}
