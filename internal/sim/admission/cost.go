package admission

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	podresource "k8s.io/component-helpers/resource"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A cost is what one object takes from each quota whose scopes it is within. It never changes.
type cost struct {
	usage v1.ResourceList
	// scopes has the scopes that the object is in, with its values for those that have any.
	// A nil entry is a scope that applies to its kind, but that it is not in.
	scopes   map[v1.ResourceQuotaScope][]string
	unstated map[v1.ResourceName][]string
	pod      podIdentity
}

// podIdentity recognises pods that cost the same by the pointers that they share. No stored pod is changed in place.
type podIdentity struct {
	containers, initContainers *v1.Container
	statuses                   *v1.ContainerStatus
	resources                  *v1.ResourceRequirements
	affinity                   *v1.Affinity
	deadline                   *int64
	runtimeClass               *string
	priorityClass              string
	finished                   bool
}

func count(n int) resource.Quantity { return *resource.NewQuantity(int64(n), resource.DecimalSI) }

func first[T any](items []T) *T {
	if len(items) == 0 {
		return nil
	}
	return &items[0]
}

// costOf returns known, the object's last cost, if that still holds.
func (q *namespaceQuotas) costOf(obj kinds.Object, known *cost) *cost {
	pod, isPod := obj.(*v1.Pod)
	if !isPod {
		return q.objectCost(obj)
	}
	identity := podIdentity{
		first(pod.Spec.Containers), first(pod.Spec.InitContainers), first(pod.Status.ContainerStatuses),
		pod.Spec.Resources, pod.Spec.Affinity, pod.Spec.ActiveDeadlineSeconds, pod.Spec.RuntimeClassName, pod.Spec.PriorityClassName,
		kube.IsFinished(pod),
	}
	if known != nil && known.pod == identity {
		return known
	}
	if q.lastPod == nil || q.lastPod.pod != identity {
		q.lastPod = podCost(pod, identity)
	}
	return q.lastPod
}

func (q *namespaceQuotas) objectCost(obj kinds.Object) *cost {
	kind := kinds.Of(obj)
	c := &cost{usage: v1.ResourceList{v1.ResourceName("count/" + kind.GroupVersionResource().GroupResource().String()): count(1)}}
	if name := v1.ResourceName(kind.Resource); slices.Contains(kube.ObjectCountQuotas, name) {
		c.usage[name] = count(1)
	}
	switch o := obj.(type) {
	case *v1.Service:
		if o.Spec.Type == v1.ServiceTypeLoadBalancer {
			c.usage[v1.ResourceServicesLoadBalancers] = count(1)
		}
		if allocates := o.Spec.AllocateLoadBalancerNodePorts; o.Spec.Type == v1.ServiceTypeNodePort || allocates != nil && *allocates {
			c.usage[v1.ResourceServicesNodePorts] = count(len(o.Spec.Ports))
		}
	case *v1.PersistentVolumeClaim:
		c.addClaim(o)
	case *resourcev1.ResourceClaim:
		c.addDevices(o, q.extendedNames)
	}
	return c
}

func (c *cost) addClaim(claim *v1.PersistentVolumeClaim) {
	size := claim.Spec.Resources.Requests.Storage().DeepCopy()
	size.RoundUp(0)
	c.usage[v1.ResourceRequestsStorage] = size
	if class := cmp.Or(claim.Annotations[v1.BetaStorageClassAnnotation], *cmp.Or(claim.Spec.StorageClassName, new(""))); class != "" {
		prefix := v1.ResourceName(class + ".storageclass.storage.k8s.io/")
		c.usage[prefix+v1.ResourceRequestsStorage] = size
		c.usage[prefix+v1.ResourcePersistentVolumeClaims] = count(1)
	}
	c.scopes = map[v1.ResourceQuotaScope][]string{
		v1.ResourceQuotaScopeVolumeAttributesClass: valueIfAny(*cmp.Or(claim.Spec.VolumeAttributesClassName, new(""))),
	}
}

func podCost(pod *v1.Pod, identity podIdentity) *cost {
	c := &cost{usage: v1.ResourceList{"count/pods": count(1)}, scopes: podScopes(pod), pod: identity}
	if identity.finished {
		return c
	}
	c.usage[v1.ResourcePods] = count(1)
	options := podresource.PodResourcesOptions{UseStatusResources: true}
	// PodLimits may add the overhead to the pod's own quantities, which its siblings share.
	own := *pod
	own.Spec.Resources = pod.Spec.Resources.DeepCopy()
	addComputeUsage(c.usage, kube.PodRequests(pod, options), podresource.PodLimits(&own, options))
	if podresource.IsPodLevelResourcesSet(pod) {
		return c
	}
	for container := range kube.Containers(&pod.Spec) {
		stated := v1.ResourceList{}
		addComputeUsage(stated, container.Resources.Requests, container.Resources.Limits)
		for _, name := range kube.CPUAndMemoryQuotas {
			if _, ok := stated[name]; !ok {
				put(&c.unstated, name, append(c.unstated[name], container.Name))
				slices.Sort(c.unstated[name])
			}
		}
	}
	return c
}

func addComputeUsage(usage, requests, limits v1.ResourceList) {
	for name, quantity := range requests {
		usage[v1.DefaultResourceRequestsPrefix+name] = quantity
		if !kube.IsExtended(name) {
			usage[name] = quantity
		}
	}
	for _, name := range kube.ComputeResources {
		if quantity, ok := limits[name]; ok {
			usage["limits."+name] = quantity
		}
	}
}

func valueIfAny(value string) []string {
	if value == "" {
		return nil
	}
	return []string{value}
}

func podScopes(pod *v1.Pod) map[v1.ResourceQuotaScope][]string {
	when := func(in bool) []string {
		if in {
			return []string{}
		}
		return nil
	}
	crossesNamespaces := false
	for term := range kube.PodAffinityTerms(&pod.Spec) {
		crossesNamespaces = crossesNamespaces || len(term.Namespaces) > 0 || term.NamespaceSelector != nil
	}
	terminating, bestEffort := pod.Spec.ActiveDeadlineSeconds != nil, kube.QOSClass(pod) == v1.PodQOSBestEffort
	return map[v1.ResourceQuotaScope][]string{
		v1.ResourceQuotaScopeTerminating:               when(terminating),
		v1.ResourceQuotaScopeNotTerminating:            when(!terminating),
		v1.ResourceQuotaScopeBestEffort:                when(bestEffort),
		v1.ResourceQuotaScopeNotBestEffort:             when(!bestEffort),
		v1.ResourceQuotaScopeCrossNamespacePodAffinity: when(crossesNamespaces),
		v1.ResourceQuotaScopePriorityClass:             valueIfAny(pod.Spec.PriorityClassName),
	}
}

func (c *cost) within(quota *v1.ResourceQuotaSpec) bool {
	for _, scope := range quota.Scopes {
		if c.scopes[scope] == nil {
			return false
		}
	}
	return quota.ScopeSelector == nil || !slices.ContainsFunc(quota.ScopeSelector.MatchExpressions, c.failsRequirement)
}

func (c *cost) failsRequirement(requirement v1.ScopedResourceSelectorRequirement) bool {
	values, applies := c.scopes[requirement.ScopeName]
	listed := len(values) > 0 && slices.Contains(requirement.Values, values[0])
	switch requirement.Operator {
	case v1.ScopeSelectorOpIn:
		return !listed
	case v1.ScopeSelectorOpNotIn:
		return !applies || listed
	case v1.ScopeSelectorOpDoesNotExist:
		return !applies || values != nil
	}
	return values == nil
}
