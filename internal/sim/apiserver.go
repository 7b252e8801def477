package sim

import (
	"math"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// apiServer is the cluster as a step sees it.
type apiServer struct{ c *Cluster }

func (s apiServer) Get(kind, namespace, name string) (runtime.Object, bool) {
	obj := s.c.Get(kinds.Named(kind), namespace, name)
	return obj, obj != nil
}

func (s apiServer) List(kind, namespace string, selector labels.Selector) []runtime.Object {
	var objects []runtime.Object
	consider := func(obj kinds.Object) {
		if selector == nil || selector.Matches(labels.Set(obj.GetLabels())) {
			objects = append(objects, obj)
		}
	}
	if kind == kinds.Pod.Name {
		for p := range s.c.pods.in(namespace) {
			consider(p.obj)
		}
	}
	for obj := range s.c.objects[kinds.Named(kind)].in(namespace) {
		consider(obj)
	}
	return objects
}

func (s apiServer) PodsOn(name string) []*v1.Pod { return s.c.PodsOn(name) }

func (s apiServer) Create(obj runtime.Object) error {
	c := s.c
	err := c.create(obj.(kinds.Object))
	if p, ok := obj.(*v1.Pod); ok {
		if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
			assignKey(&c.journal, c.refusedPods, keyOf(p), err)
		} else {
			deleteKey(&c.journal, c.refusedPods, keyOf(p))
		}
	}
	return err
}

func (s apiServer) Update(updated runtime.Object) error {
	obj := updated.(kinds.Object)
	old, err := s.stored(obj)
	if err != nil {
		return err
	}
	if err := s.c.admission.Update(old, obj); err != nil {
		return err
	}
	if node, ok := obj.(*v1.Node); ok {
		s.c.nodeUpdated(old.(*v1.Node), node)
	}
	s.c.put(obj)
	return s.c.err
}

func (s apiServer) UpdateNodeStatus(updated *v1.Node) error {
	old, err := s.stored(updated)
	if err != nil {
		return err
	}
	s.c.nodeUpdated(old.(*v1.Node), updated)
	s.c.put(updated)
	return nil
}

func (s apiServer) Delete(target runtime.Object, opts metav1.DeleteOptions) error {
	obj, err := s.stored(target.(kinds.Object))
	if err != nil {
		return err
	}
	if ptr.Deref(opts.PropagationPolicy, "") == metav1.DeletePropagationOrphan {
		s.c.orphanDependents(obj.GetUID())
	}
	if _, ok := obj.(*v1.Pod); ok {
		s.c.deletePod(s.c.pods.get(keyOf(obj)), opts.GracePeriodSeconds)
	} else {
		s.c.delete(obj)
	}
	return nil
}

func (s apiServer) Evict(target *v1.Pod, opts metav1.DeleteOptions) error {
	if _, err := s.stored(target); err != nil {
		return err
	}
	p := s.c.pods.get(keyOf(target))
	if err := s.c.checkBudgets(p); err != nil {
		return err
	}
	s.c.evict(p, ReasonDrain, "Eviction API: evicting", opts.GracePeriodSeconds)
	return nil
}

func (s apiServer) Wait(limit time.Duration) (waited time.Duration, changed bool) {
	c := s.c
	start, before := c.clock.elapsed, c.events
	c.quiesce()
	deadline := time.Duration(math.MaxInt64)
	if limit > 0 && limit < deadline-start {
		deadline = start + limit
	}
	if c.events == before && c.advance(deadline) {
		c.quiesce()
	}
	return c.clock.elapsed - start, c.events != before && c.err == nil
}

func (s apiServer) LoseNodes(names []string) {
	for _, name := range slices.Sorted(slices.Values(names)) {
		s.c.loseNode(s.c.nodes[name])
	}
}

func (s apiServer) stored(obj kinds.Object) (kinds.Object, error) {
	kind := kinds.Of(obj)
	if stored := s.c.Get(kind, obj.GetNamespace(), obj.GetName()); stored != nil {
		return stored, nil
	}
	return nil, apierrors.NewNotFound(kind.GroupVersionResource().GroupResource(), obj.GetName())
}

// create gives a new object what an API server would give it, and stores it.
func (c *Cluster) create(obj kinds.Object) error {
	kind := kinds.Of(obj)
	if obj.GetName() == "" && obj.GetGenerateName() != "" {
		obj.SetName(c.freeName(kind, obj.GetNamespace(), obj.GetGenerateName()))
	}
	if c.Get(kind, obj.GetNamespace(), obj.GetName()) != nil {
		return apierrors.NewAlreadyExists(kind.GroupVersionResource().GroupResource(), obj.GetName())
	}
	c.ensureNamespace(obj.GetNamespace())
	obj.SetUID(c.uidFor(obj))
	obj.SetCreationTimestamp(c.clock.now())
	obj.SetDeletionTimestamp(nil)
	if err := c.admission.Create(obj); err != nil {
		return err
	}
	if node, ok := obj.(*v1.Node); ok {
		c.register(node)
	}
	c.put(obj)
	if kind.IsWorkload() {
		c.reunite(c.owners[obj.GetUID()], false)
	}
	return c.err
}

func (c *Cluster) freeName(kind *kinds.Kind, namespace, prefix string) string {
	for {
		if name := c.ids.name(prefix); c.Get(kind, namespace, name) == nil {
			return name
		}
	}
}
