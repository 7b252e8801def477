package mirror

import (
	"crypto/sha256"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// poolSize is how many distinct values a pool remembers before it forgets the older half.
const poolSize = 1024

// An interner makes replicas, and nodes of one type, share what they have in common. As decoded, each has a copy of its own,
// and those copies would be most of the scheduler's memory. Sharing is safe since no reported object is ever modified.
type interner struct {
	// A list that was interrupted may still be finishing while the next begins.
	mu sync.Mutex

	labels      pool[map[string]string]
	owners      pool[[]metav1.OwnerReference]
	resources   pool[v1.ResourceList]
	containers  pool[[]v1.Container]
	statuses    pool[[]v1.ContainerStatus]
	tolerations pool[[]v1.Toleration]
	spread      pool[[]v1.TopologySpreadConstraint]
	affinities  pool[*v1.Affinity]
	projections pool[*v1.ProjectedVolumeSource]
	images      pool[[]v1.ContainerImage]
}

func (p *interner) share(obj kinds.Object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch obj := obj.(type) {
	case *v1.Pod:
		p.sharePod(obj)
	case *v1.Node:
		p.shareResources(&obj.Status.Allocatable)
		p.images.share(&obj.Status.Images, &v1.NodeStatus{Images: obj.Status.Images})
	}
}

func (p *interner) sharePod(pod *v1.Pod) {
	spec := &pod.Spec
	p.labels.share(&pod.Labels, &metav1.LabelSelector{MatchLabels: pod.Labels})
	p.labels.share(&spec.NodeSelector, &metav1.LabelSelector{MatchLabels: spec.NodeSelector})
	p.owners.share(&pod.OwnerReferences, &metav1.ObjectMeta{OwnerReferences: pod.OwnerReferences})
	p.tolerations.share(&spec.Tolerations, &v1.PodSpec{Tolerations: spec.Tolerations})
	p.spread.share(&spec.TopologySpreadConstraints, &v1.PodSpec{TopologySpreadConstraints: spec.TopologySpreadConstraints})
	if spec.Affinity != nil {
		p.affinities.share(&spec.Affinity, spec.Affinity)
	}
	for i := range spec.Volumes {
		if volume := &spec.Volumes[i]; volume.Projected != nil {
			p.projections.share(&volume.Projected, volume.Projected)
		}
	}
	for _, containers := range []*[]v1.Container{&spec.InitContainers, &spec.Containers} {
		for i := range *containers {
			p.shareResources(&(*containers)[i].Resources.Requests)
			p.shareResources(&(*containers)[i].Resources.Limits)
		}
		// Until they are stripped, they mount a token volume whose name is different in every pod.
		if spec.NodeName != "" {
			p.containers.share(containers, &v1.PodSpec{Containers: *containers})
		}
	}
	for _, statuses := range []*[]v1.ContainerStatus{&pod.Status.InitContainerStatuses, &pod.Status.ContainerStatuses} {
		p.statuses.share(statuses, &v1.PodStatus{ContainerStatuses: *statuses})
	}
}

func (p *interner) shareResources(list *v1.ResourceList) {
	p.resources.share(list, &v1.ResourceRequirements{Requests: *list})
}

type digest [sha256.Size]byte

// pool remembers values by the digest of their protobuf encoding, which is the same exactly when they are.
type pool[T any] struct {
	recent, older map[digest]T
}

// share replaces *value with an equal one that was seen lately. The message must hold the value and nothing else.
func (p *pool[T]) share(value *T, message interface{ Marshal() ([]byte, error) }) {
	encoding, err := message.Marshal()
	if err != nil {
		return
	}
	key := digest(sha256.Sum256(encoding))
	if known, ok := p.recent[key]; ok {
		*value = known
		return
	}
	if known, ok := p.older[key]; ok {
		*value = known
	}
	if p.recent == nil || len(p.recent) == poolSize/2 {
		p.recent, p.older = map[digest]T{}, p.recent
	}
	p.recent[key] = *value
}
