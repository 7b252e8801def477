package workload

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
)

// adoption finds controllers for the objects that have none.
type adoption struct {
	adopters        index.Selectors[*store.Owner]
	orphanPods      map[string]int                   // by namespace
	orphanSets      index.Sets[string, *store.Owner] // ReplicaSets, likewise
	orphanRevisions index.Sets[string, string]       // the names of ControllerRevisions, likewise

	searched   store.OwnerCache[bool]   // the orphans that match have been looked for
	mismatched *store.Queue[*store.Pod] // pods that may have the wrong controller, or none
}

func (c *Controllers) startAdoption() {
	s := c.Store
	c.adoption = adoption{
		adopters: index.Selectors[*store.Owner]{}, orphanPods: map[string]int{},
		orphanSets: index.Sets[string, *store.Owner]{}, orphanRevisions: index.Sets[string, string]{},
		searched: store.NewOwnerCache[bool](s), mismatched: store.NewQueue(s, store.ByOrder),
	}
	store.Index(s, func(obj *appsv1.ControllerRevision, in bool) {
		c.orphanRevisions.Include(obj.Namespace, obj.Name, in && metav1.GetControllerOfNoCopy(obj) == nil)
	})
	s.IndexPodKeys(func(p *store.Pod, in bool) {
		if p.Owner == nil {
			c.orphanPods[p.Object.Namespace] += index.Sign(in)
		}
	})
	s.WatchPods(func(p, was *store.Pod) {
		switch {
		case p.Object == nil:
		case p.Owner == nil, was.Object == nil && s.IsInput(p), was.Object != nil && !store.SameLabels(was.Object.Labels, p.Object.Labels):
			c.mismatched.Add(p)
		}
	})
}

// adoptOrphans gives a new or changed workload what its selector matches and nobody controls.
func (c *Controllers) adoptOrphans(o *store.Owner) {
	if c.searched[o] {
		return
	}
	c.searched[o] = true
	namespace, controller := o.Ref.Namespace, c.Of(o)
	if controller.OwnsReplicaSets {
		for _, set := range c.orphanSets[namespace].Sorted(store.OwnersByOrder) {
			if c.claims(o, set.Object) {
				c.Store.Adopt(o, set.Object)
			}
		}
		return
	}
	if controller.Revisions != nil {
		c.adoptRevisions(o)
	}
	if c.orphanPods[namespace] > 0 {
		for _, p := range c.Store.SelectPods(namespace, o.Spec().Selector) {
			if p.Owner == nil && c.claims(o, p.Object) {
				c.Store.Adopt(o, p.Object)
			}
		}
	}
	if c.orphanSets[namespace].Has(o) {
		c.findController(o.Object)
	}
}

// adoptRevisions takes over the history that a deleted workload left behind, so that its pods are not replaced.
func (c *Controllers) adoptRevisions(o *store.Owner) {
	for _, name := range c.orphanRevisions[o.Ref.Namespace].Sorted(strings.Compare) {
		if obj := c.Store.Get(kinds.ControllerRevision, o.Ref.Namespace, name); index.Selects(o.Spec().Selector, obj.GetLabels()) {
			c.Store.Adopt(o, obj)
		}
	}
}

// reconsiderOwner releases a pod that no longer matches its controller, and offers an orphan to
// the controllers that match it.
func (c *Controllers) reconsiderOwner(p *store.Pod) {
	if p.Object == nil || p.Object.DeletionTimestamp != nil {
		return
	}
	if o := p.Owner; o != nil && o.Spec().Selector != nil && !c.claims(o, p.Object) {
		c.Store.Disown(p.Object, o.UID)
	}
	if p.Owner == nil {
		c.findController(p.Object)
	}
}

func (c *Controllers) findController(orphan kinds.Object) {
	candidates := c.adopters.Candidates(orphan.GetNamespace(), orphan.GetLabels())
	candidates = slices.DeleteFunc(candidates, func(o *store.Owner) bool {
		return !c.claims(o, orphan) || o.Object.GetDeletionTimestamp() != nil
	})
	if len(candidates) > 0 {
		c.Store.Adopt(slices.MinFunc(candidates, store.OwnersByOrder), orphan)
	}
}

// claims reports whether a pod or a ReplicaSet is of the kind, labels and name that the owner controls.
func (c *Controllers) claims(o *store.Owner, obj kinds.Object) bool {
	controller := c.Of(o)
	return controller.OwnsReplicaSets == (kinds.Of(obj) == kinds.ReplicaSet) &&
		(controller.Adopts == nil || controller.Adopts(o, obj.GetName())) &&
		index.Selects(o.Spec().Selector, obj.GetLabels())
}
