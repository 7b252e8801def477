package validation

import (
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
)

// ValidateIn has the checks beyond [Validate] that depend on the release, or on the fields that it has dropped.
func ValidateIn(r release.Release, obj kinds.Object) field.ErrorList {
	spec, path := kinds.PodSpec(obj), templatePath.Child("spec")
	if spec == nil {
		return validateDevicesIn(r, obj)
	}
	if kinds.Of(obj) == kinds.Pod {
		path = specPath
	}
	var c checker
	if !r.Has(release.MergesSpreadKeys) {
		for i, constraint := range spec.TopologySpreadConstraints {
			c.keysInSelector(constraint.MatchLabelKeys, constraint.LabelSelector, 0, path.Child("topologySpreadConstraints").Index(i).Child("matchLabelKeys"))
		}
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

func validateDevicesIn(r release.Release, obj kinds.Object) field.ErrorList {
	if !kinds.Of(obj).Recent || r.Treats("Device.allowMultipleAllocations") == release.Kept {
		return nil
	}
	var c checker
	switch o := obj.(type) {
	case *resourcev1.DeviceClass:
		c.selectorsWithoutSharing(o.Spec.Selectors, specPath.Child("selectors"))
	case *resourcev1.ResourceClaim:
		c.claimWithoutSharing(&o.Spec.Devices, specPath.Child("devices"))
	case *resourcev1.ResourceClaimTemplate:
		c.claimWithoutSharing(&o.Spec.Spec.Devices, specPath.Child("spec", "devices"))
	}
	return c.errs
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
