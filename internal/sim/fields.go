package sim

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/defaults"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/sim/store"
)

// noteStoredFields looks for the fields that the cluster's own objects have, and that the release would not store.
// If that is the cluster's release, the cluster has their gates on, or an API server that is newer than its kubelets.
func (c *Cluster) noteStoredFields(facts []kinds.Object) {
	pruner, kubernetes := c.store.Admission.Pruner, c.Kubernetes()
	for _, obj := range facts {
		// The many pods of a workload have what its template has.
		if owner := metav1.GetControllerOfNoCopy(obj); owner != nil && kinds.Named(owner.Kind).IsWorkload() {
			continue
		}
		kind := kinds.Of(obj)
		if kind.Recent && kubernetes.IsClusters() && !kubernetes.Serves(kind.Name) {
			c.resourceClaims.NoteGate(kind.Resource)
		}
		for _, l := range pruner.Losses(obj) {
			// The allocator reads the fields of slices and claims in every release.
			subject, isRead := nameInFull(obj), kubernetes.IsClusters() || kind.Recent && kind != kinds.DeviceClass
			if kubernetes.IsClusters() {
				pruner.Keep(l.Field)
			}
			if isRead && kind.Recent {
				c.resourceClaims.NoteGate(l.Path + " of " + subject)
			} else if !isRead {
				c.store.Warn("stored "+string(l.Field), subject, "Kubernetes %s ignores %s, which the cluster has stored: %s", kubernetes, l.Path, subject)
			}
		}
	}
}

// receive treats the fields that a client writes as the release's API server does, and says which it drops. old may be nil.
// The pods of a controller do not come this way, since their template has.
func (a apiServer) receive(obj, old kinds.Object) error {
	var podResources *v1.ResourceRequirements
	if spec := kinds.PodSpec(obj); spec != nil {
		podResources = spec.Resources
	}
	defaults.SetTaintTimes(obj, old, a.store.Now())
	dropped, err := a.store.Admission.Receive(obj, old)
	for _, l := range dropped {
		why, subject := "its feature gate is off by default", nameInFull(obj)
		if first := release.FirstToKeep(l.Field); !first.IsZero() {
			why += " before " + first.String()
		}
		a.store.Warn("dropped "+string(l.Field), subject, "Kubernetes %s drops %s, since %s: %s", a.Kubernetes(), l.Path, why, subject)
	}
	if podResources != nil && kinds.PodSpec(obj).Resources == nil {
		store.AssignKey(a.store, a.droppedResources, kube.RefOf(obj), podResources)
	}
	return err
}

// DroppedResources returns the pod-level resources that were last written for a workload, if the release dropped them.
func (c *Cluster) DroppedResources(workload kube.Ref) *v1.ResourceRequirements {
	return c.droppedResources[workload]
}

func nameInFull(obj kinds.Object) string {
	if obj.GetNamespace() == "" {
		return kube.RefOf(obj).String()
	}
	return kube.RefOf(obj).String() + " in " + obj.GetNamespace()
}
