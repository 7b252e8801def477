package randomcluster

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
)

const (
	gpu       corev1.ResourceName = "example.com/gpu"
	licence   corev1.ResourceName = "vendor.example/licence"
	hugePages corev1.ResourceName = "hugepages-2Mi"
)

func init() {
	podParts = append(podParts, podPart{1, (*generator).addInitContainers}, podPart{1, (*generator).addScalars}, podPart{0.7, (*generator).addPodResources})
	nodeParts = append(nodeParts, (*generator).sizeNode)
}

func (g *generator) requests() corev1.ResourceList {
	requests := corev1.ResourceList{}
	if g.chance(0.85) {
		requests[corev1.ResourceCPU] = quantity(g, "0", "10m", "100m", "250m", "333m", "500m", "1", "2500m")
	}
	if g.chance(0.85) {
		requests[corev1.ResourceMemory] = quantity(g, "0", "1500m", "64Mi", "200M", "512Mi", "1Gi", "1536Mi", "5Gi")
	}
	return requests
}

func (g *generator) addInitContainers(_ *corev1.Pod, spec *corev1.PodSpec) {
	spec.InitContainers = several(g, 3, func() corev1.Container {
		c := g.container()
		if g.chance(0.5) {
			c.RestartPolicy = ptr.To(corev1.ContainerRestartPolicyAlways)
		}
		return c
	})
}

func (g *generator) addScalars(_ *corev1.Pod, spec *corev1.PodSpec) {
	name := pick(g, gpu, gpu, licence, hugePages, corev1.ResourceEphemeralStorage)
	spec.Containers[0].Resources.Requests[name] = g.amountOf(name, 2)
}

func (g *generator) addPodResources(_ *corev1.Pod, spec *corev1.PodSpec) {
	if g.chance(0.5) {
		spec.Overhead = g.requests()
	} else {
		spec.Resources = &corev1.ResourceRequirements{Requests: g.requests()}
	}
}

// resizeReplicas resizes several pods of one workload, so that some differ in nothing but their status.
func (g *generator) resizeReplicas() {
	revision := pick(g, g.templates...).pod.Name
	running := g.podsWhere(func(p *corev1.Pod) bool { return !isPending(p) && p.Labels["revision"] == revision })
	for _, pod := range running[:min(len(running), 3)] {
		g.editPod(pod, g.resize)
	}
}

// resize gives a running pod a status that differs from its spec.
func (g *generator) resize(pod *corev1.Pod) {
	statusesOf := func(containers []corev1.Container) (statuses []corev1.ContainerStatus) {
		for _, c := range containers {
			status := corev1.ContainerStatus{Name: c.Name, AllocatedResources: pick(g, nil, c.Resources.Requests, g.requests())}
			if g.chance(0.7) {
				status.Resources = &corev1.ResourceRequirements{Requests: pick(g, nil, c.Resources.Requests, g.requests())}
			}
			statuses = append(statuses, status)
		}
		return statuses
	}
	pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses = statusesOf(pod.Spec.Containers), statusesOf(pod.Spec.InitContainers)
	if pod.Spec.Resources != nil || g.chance(0.3) {
		pod.Status.Resources, pod.Status.AllocatedResources = &corev1.ResourceRequirements{Requests: g.requests()}, pick(g, nil, g.requests())
	}
	if g.chance(0.3) {
		reason := pick(g, corev1.PodReasonInfeasible, corev1.PodReasonDeferred)
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodResizePending, Status: corev1.ConditionTrue, Reason: reason})
	}
}

func (g *generator) sizeNode(node *corev1.Node) {
	size := corev1.ResourceList{
		corev1.ResourceCPU:    quantity(g, "2", "3900m", "4", "8", "16"),
		corev1.ResourceMemory: quantity(g, "4Gi", "7777Mi", "16Gi", "33G"),
		corev1.ResourcePods:   quantity(g, "3", "8", "110", "110", "110"),
	}
	for _, name := range []corev1.ResourceName{gpu, licence, hugePages, corev1.ResourceEphemeralStorage} {
		if g.chance(0.6) {
			size[name] = g.amountOf(name, 4)
		}
	}
	if g.chance(0.01) {
		delete(size, corev1.ResourceMemory)
	}
	node.Status.Allocatable = size
}

func (g *generator) amountOf(name corev1.ResourceName, most int) resource.Quantity {
	unit := int64(1)
	if name == hugePages || name == corev1.ResourceEphemeralStorage {
		unit = 1 << 30
	}
	return *resource.NewQuantity(unit*int64(g.IntN(most+1)), resource.BinarySI)
}
