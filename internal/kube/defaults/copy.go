package defaults

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Copy returns a copy of obj to give to [Set]. For the kinds that come by the thousand, it shares with obj
// what Set never writes to, such as labels, selectors, affinities and lists of resources.
func Copy[T runtime.Object](obj T) T {
	var copied runtime.Object
	switch o := any(obj).(type) {
	case *v1.Node:
		copied = new(*o)
	case *policyv1.PodDisruptionBudget:
		copied = new(*o)
	case *v1.Service:
		service := new(*o)
		service.Spec.Ports, service.Spec.SessionAffinityConfig = slices.Clone(o.Spec.Ports), o.Spec.SessionAffinityConfig.DeepCopy()
		copied = service
	case *v1.Pod:
		pod := new(*o)
		unshare(&pod.Spec)
		copied = pod
	case *appsv1.Deployment:
		deployment := new(*o)
		deployment.Spec.Strategy.RollingUpdate = o.Spec.Strategy.RollingUpdate.DeepCopy()
		unshare(&deployment.Spec.Template.Spec)
		copied = deployment
	default:
		copied = obj.DeepCopyObject()
	}
	return copied.(T)
}

// unshare replaces the parts of a spec that have defaults by copies.
func unshare(spec *v1.PodSpec) {
	spec.InitContainers, spec.Containers = copyEach(spec.InitContainers, copyContainer), copyEach(spec.Containers, copyContainer)
	spec.Volumes, spec.Resources = copyEach(spec.Volumes, (*v1.Volume).DeepCopyInto), spec.Resources.DeepCopy()
}

func copyContainer(from, to *v1.Container) {
	rest := *from
	rest.Resources = v1.ResourceRequirements{}
	rest.DeepCopyInto(to)
	to.Resources = from.Resources
}

func copyEach[T any](list []T, copyInto func(from, to *T)) []T {
	copies := slices.Clone(list)
	for i := range list {
		copyInto(&list[i], &copies[i])
	}
	return slices.Clip(copies)
}
