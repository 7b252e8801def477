package podspec

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-sched/berth/internal/kube"
)

// A Resize is a change to a running pod's resources that its kubelet has not granted.
type Resize struct {
	// Infeasible means that the kubelet has given up. Otherwise it is Deferred, and is tried again.
	Infeasible bool
	Message    string // the kubelet's
	// Wanted are the requests of the spec, Granted those that the pod runs with, and Counted what it takes from its node.
	Wanted, Granted, Counted v1.ResourceList
}

// PendingResize returns the resize that a pod waits for, or nil.
func PendingResize(pod *v1.Pod) *Resize {
	// Before Kubernetes 1.33 the state was a field and not a condition.
	state, message := string(pod.Status.Resize), ""
	if c := kube.PodCondition(pod, v1.PodResizePending); c != nil && c.Status == v1.ConditionTrue {
		state, message = c.Reason, c.Message
	}
	if state != v1.PodReasonDeferred && state != v1.PodReasonInfeasible || !kube.IsActive(pod) {
		return nil
	}
	return &Resize{
		Infeasible: state == v1.PodReasonInfeasible, Message: message,
		Wanted: Requests(&pod.Spec), Granted: Requests(grantedSpec(pod)), Counted: Held(pod),
	}
}

// State is the word that the pod's status has for it.
func (r *Resize) State() string {
	if r.Infeasible {
		return v1.PodReasonInfeasible
	}
	return v1.PodReasonDeferred
}

// Changed returns the resources whose requests it would change, in order.
func (r *Resize) Changed() []v1.ResourceName {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.Wanted)), func(name v1.ResourceName) bool { return r.Wanted[name].Equal(r.Granted[name]) })
}

// Held returns what a placed pod takes from its node. During a resize that need not be what its spec requests.
func Held(pod *v1.Pod) v1.ResourceList {
	return kube.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true})
}

// grantedSpec returns a pod's spec with the requests that its status shows.
func grantedSpec(pod *v1.Pod) *v1.PodSpec {
	spec := pod.Spec.DeepCopy()
	grant := func(to, actual *v1.ResourceRequirements, allocated v1.ResourceList) {
		if allocated != nil {
			to.Requests = allocated
		} else if actual != nil {
			to.Requests = actual.Requests
		}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		for c := range kube.Containers(spec) {
			if c.Name == status.Name {
				grant(&c.Resources, status.Resources, status.AllocatedResources)
			}
		}
	}
	if spec.Resources != nil {
		grant(spec.Resources, pod.Status.Resources, pod.Status.AllocatedResources)
	}
	return spec
}
