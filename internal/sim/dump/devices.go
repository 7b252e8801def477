package dump

import (
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/store"
)

// inferAdminAccess gives a namespace that the dump lacks the label without which a claim or a template could not be there.
func (d *Dump) inferAdminAccess(obj kinds.Object) {
	if spec := kube.ResourceClaimSpec(obj); spec == nil || kube.AdminRequest(spec) < 0 || d.namespaces.Has(obj.GetNamespace()) {
		return
	}
	namespace := store.Copy(store.Lookup[*v1.Namespace](d.store, "", obj.GetNamespace()))
	namespace.Labels = store.With(namespace.Labels, resourcev1.DRAAdminNamespaceLabelKey, "true")
	d.store.Put(namespace)
}
