package mirror

import (
	"sync"
	"unique"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// An interner makes replicas, and nodes of one type, share what they have in common. As decoded, each has a copy of its own,
// and those copies would be most of the scheduler's memory. Sharing is safe since no reported object is ever modified.
type interner struct {
	// A list that was interrupted may still be finishing while the next begins.
	mu sync.Mutex

	labels      pool[map[string]string, metav1.LabelSelector, *metav1.LabelSelector]
	owners      pool[[]metav1.OwnerReference, metav1.ObjectMeta, *metav1.ObjectMeta]
	resources   pool[v1.ResourceList, v1.ResourceRequirements, *v1.ResourceRequirements]
	containers  pool[[]v1.Container, v1.PodSpec, *v1.PodSpec]
	statuses    pool[[]v1.ContainerStatus, v1.PodStatus, *v1.PodStatus]
	tolerations pool[[]v1.Toleration, v1.PodSpec, *v1.PodSpec]
	spread      pool[[]v1.TopologySpreadConstraint, v1.PodSpec, *v1.PodSpec]
	affinities  pool[*v1.Affinity, v1.Affinity, *v1.Affinity]
	projections pool[*v1.ProjectedVolumeSource, v1.ProjectedVolumeSource, *v1.ProjectedVolumeSource]
	images      pool[[]v1.ContainerImage, v1.NodeStatus, *v1.NodeStatus]
}

func (p *interner) share(obj kinds.Object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch obj := obj.(type) {
	case *v1.Pod:
		p.sharePod(obj)
	case *v1.Node:
		shareLabelText(obj.Labels)
		p.shareResources(&obj.Status.Allocatable)
		p.images.share(&obj.Status.Images, v1.NodeStatus{Images: obj.Status.Images})
	}
}

func (p *interner) sharePod(pod *v1.Pod) {
	spec := &pod.Spec
	sharePodText(pod)
	p.labels.share(&pod.Labels, metav1.LabelSelector{MatchLabels: pod.Labels})
	p.labels.share(&spec.NodeSelector, metav1.LabelSelector{MatchLabels: spec.NodeSelector})
	p.owners.share(&pod.OwnerReferences, metav1.ObjectMeta{OwnerReferences: pod.OwnerReferences})
	p.tolerations.share(&spec.Tolerations, v1.PodSpec{Tolerations: spec.Tolerations})
	p.spread.share(&spec.TopologySpreadConstraints, v1.PodSpec{TopologySpreadConstraints: spec.TopologySpreadConstraints})
	if spec.Affinity != nil {
		p.affinities.share(&spec.Affinity, *spec.Affinity)
	}
	for i := range spec.Volumes {
		if volume := &spec.Volumes[i]; volume.Projected != nil {
			p.projections.share(&volume.Projected, *volume.Projected)
		}
	}
	for _, containers := range []*[]v1.Container{&spec.InitContainers, &spec.Containers} {
		for i := range *containers {
			p.shareResources(&(*containers)[i].Resources.Requests)
			p.shareResources(&(*containers)[i].Resources.Limits)
		}
		// Until they are stripped, they mount a token volume whose name is different in every pod.
		if spec.NodeName != "" {
			p.containers.share(containers, v1.PodSpec{Containers: *containers})
		}
	}
	for _, statuses := range []*[]v1.ContainerStatus{&pod.Status.InitContainerStatuses, &pod.Status.ContainerStatuses} {
		p.statuses.share(statuses, v1.PodStatus{ContainerStatuses: *statuses})
	}
}

func (p *interner) shareResources(list *v1.ResourceList) {
	p.resources.share(list, v1.ResourceRequirements{Requests: *list})
}

// sharePodText covers the fields that have few values in a whole cluster.
func sharePodText(pod *v1.Pod) {
	spec := &pod.Spec
	shareText(&pod.Namespace, &pod.GenerateName, &spec.SchedulerName, &spec.PriorityClassName)
	shareText(&spec.ServiceAccountName, &spec.DeprecatedServiceAccount)
	for i := range pod.Status.Conditions {
		shareText(&pod.Status.Conditions[i].Type)
	}
}

// shareLabelText is for a node's labels, which cannot be shared whole because they hold its name.
func shareLabelText(labels map[string]string) {
	for key, value := range labels {
		if shareText(&key); key != v1.LabelHostname {
			shareText(&value)
		}
		labels[key] = value // This replaces the map's copy of the key too.
	}
}

func shareText[S ~string](texts ...*S) {
	for _, text := range texts {
		*text = unique.Make(*text).Value()
	}
}
