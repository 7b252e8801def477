package devices

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/release"
)

// providersAmong finds the class for each extended resource. Every class provides one under its own name.
// Of two that give the same extendedResourceName the newer counts, and then the first by name.
func providersAmong(all classes, kubernetes release.Release) map[corev1.ResourceName]*resourcev1.DeviceClass {
	providers := map[corev1.ResourceName]*resourcev1.DeviceClass{}
	// An older cluster stores an extendedResourceName only if it has the gate on.
	byDefault, byGate := kubernetes.Has(release.DeviceClassResources), kubernetes.IsClusters() && kubernetes.Has(release.DynamicResources)
	for _, class := range all {
		if byDefault {
			providers[corev1.ResourceName(resourcev1.ResourceDeviceClassPrefix+class.Name)] = class
		}
		if class.Spec.ExtendedResourceName == nil || !byDefault && !byGate {
			continue
		}
		name := corev1.ResourceName(*class.Spec.ExtendedResourceName)
		if other := providers[name]; other == nil || cmp.Or(class.CreationTimestamp.Compare(other.CreationTimestamp.Time), cmp.Compare(other.Name, class.Name)) > 0 {
			providers[name] = class
		}
	}
	return providers
}

// Provides reports whether a class provides the resource, on the nodes that do not have it themselves.
func (inv *Inventory) Provides(name corev1.ResourceName) bool { return inv.providers[name] != nil }

// Provided yields those resources, in no order.
func (inv *Inventory) Provided() iter.Seq[corev1.ResourceName] { return maps.Keys(inv.providers) }

// ExtendedClaimOwner returns the pod for whose extended resources a scheduler made the claim, or "".
func ExtendedClaimOwner(claim *resourcev1.ResourceClaim) types.UID {
	if owner := metav1.GetControllerOfNoCopy(claim); owner != nil && claim.Annotations[resourcev1.ExtendedResourceClaimAnnotation] == "true" {
		return owner.UID
	}
	return ""
}

// extendedClaim returns the claim that stands for the pod's requests of those resources, without a name.
func (inv *Inventory) extendedClaim(pod *corev1.Pod, resources []corev1.ResourceName) (*resourcev1.ResourceClaim, []corev1.ContainerExtendedResourceRequest) {
	var requests []resourcev1.DeviceRequest
	var mappings []corev1.ContainerExtendedResourceRequest
	for _, name := range resources {
		if class := inv.providers[name]; class != nil {
			more, mapped := requestsFor(pod, name, class.Name)
			requests, mappings = append(requests, more...), append(mappings, mapped...)
		}
	}
	slices.SortFunc(requests, func(a, b resourcev1.DeviceRequest) int { return cmp.Compare(a.Name, b.Name) })
	claim := claimFor(requests...)
	claim.ObjectMeta = metav1.ObjectMeta{
		Namespace:       pod.Namespace,
		Annotations:     map[string]string{resourcev1.ExtendedResourceClaimAnnotation: "true"},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID, Controller: new(true)}},
	}
	return claim, mappings
}

// A containerNeed is one container's request of a resource.
type containerNeed struct {
	container, request string
	count              int64
	// lasts means that it runs for as long as the pod, and is no plain init container.
	lasts bool
}

func needsOf(pod *corev1.Pod, name corev1.ResourceName) (needs []containerNeed) {
	for i, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if count, whole := c.Resources.Requests.Name(name, "").AsInt64(); whole && count > 0 {
			place := slices.Index(slices.Sorted(maps.Keys(c.Resources.Requests)), name)
			lasts := i >= len(pod.Spec.InitContainers) || kube.IsSidecar(&c)
			needs = append(needs, containerNeed{c.Name, fmt.Sprintf("container-%d-request-%d", i, place), count, lasts})
		}
	}
	return needs
}

// requestsFor gives each lasting container a request of its own. An init container borrows those of the containers that
// start after it. Init containers run one at a time, so one more request serves all for which that is too little.
func requestsFor(pod *corev1.Pod, name corev1.ResourceName, class string) (requests []resourcev1.DeviceRequest, mappings []corev1.ContainerExtendedResourceRequest) {
	ask := func(request string, count int64) {
		requests = append(requests, resourcev1.DeviceRequest{Name: request, Exactly: &resourcev1.ExactDeviceRequest{
			DeviceClassName: class, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: count,
		}})
	}
	give := func(container, request string) {
		mappings = append(mappings, corev1.ContainerExtendedResourceRequest{ContainerName: container, ResourceName: string(name), RequestName: request})
	}
	needs := needsOf(pod, name)
	for _, n := range needs {
		if n.lasts {
			ask(n.request, n.count)
			give(n.container, n.request)
		}
	}
	var extra containerNeed
	var usingExtra []int // in mappings
	for i, n := range needs {
		if n.lasts {
			continue
		}
		for _, later := range needs[i:] {
			if later.lasts && n.count > 0 {
				n.count -= later.count
				give(n.container, later.request)
			}
		}
		if n.count > extra.count {
			extra = n
		}
		if n.count > 0 {
			usingExtra = append(usingExtra, len(mappings))
			give(n.container, "")
		}
	}
	for _, i := range usingExtra {
		mappings[i].RequestName = extra.request
	}
	if extra.count > 0 {
		ask(extra.request, extra.count)
	}
	return requests, mappings
}

// Providing counts a node's devices of the class that provides a resource, and those of them that are in use, for the
// scores of the resource. As upstream, it counts every generation, and nothing if a selector fails.
func (inv *Inventory) Providing(node *corev1.Node, name corev1.ResourceName) (total, used int64) {
	class := choice{selectors: inv.selectorsOf(inv.providers[name].Spec.Selectors)}
	for _, r := range inv.reachOf(node) {
		for i, d := range r.devices {
			if r.reached[len(r.slices)+i] == 0 {
				continue
			}
			if _, a := class.firstAgainst(r.driver, d); a.err != nil {
				return 0, 0
			} else if a.matches {
				total, used = total+1, used+int64(bit(len(r.uses[d.Name]) > 0))
			}
		}
	}
	return total, used
}
