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

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/garbage"
	"github.com/berth-sched/berth/internal/sim/kubelets"
)

// apiServer is the cluster as a step sees it.
type apiServer struct{ *Cluster }

func (a apiServer) Get(kind, namespace, name string) (runtime.Object, bool) {
	obj := a.store.Get(kinds.Named(kind), namespace, name)
	return obj, obj != nil
}

func (a apiServer) List(kind, namespace string, selector labels.Selector) []runtime.Object {
	var objects []runtime.Object
	for obj := range a.store.All(kinds.Named(kind), namespace) {
		if selector == nil || selector.Matches(labels.Set(obj.GetLabels())) {
			objects = append(objects, obj)
		}
	}
	return objects
}

func (a apiServer) Create(obj runtime.Object) error {
	err := a.create(obj.(kinds.Object))
	if p, ok := obj.(*v1.Pod); ok {
		a.noteAdmission(p, err)
	}
	return err
}

func (a apiServer) create(obj kinds.Object) error {
	if err := a.receive(obj, nil); err != nil {
		return err
	}
	if err := a.store.Admit(obj, a.dump.UIDFor(obj)); err != nil {
		return err
	}
	if node, ok := obj.(*v1.Node); ok {
		kubelets.Register(node, a.store.Now())
	}
	a.store.Put(obj)
	a.dump.Created(obj)
	return a.store.Err()
}

func (a apiServer) Update(updated runtime.Object) error {
	obj := updated.(kinds.Object)
	old, err := a.stored(obj)
	if err != nil {
		return err
	}
	if err := a.receive(obj, old); err != nil {
		return err
	}
	if err := a.store.Admission.Update(old, obj); err != nil {
		return err
	}
	if node, ok := obj.(*v1.Node); ok {
		a.nodes.Update(old.(*v1.Node), node)
	} else {
		a.store.Put(obj)
	}
	return a.store.Err()
}

func (a apiServer) UpdateNodeStatus(updated *v1.Node) error {
	old, err := a.stored(updated)
	if err == nil {
		a.nodes.Update(old.(*v1.Node), updated)
	}
	return err
}

func (a apiServer) Delete(target runtime.Object, opts metav1.DeleteOptions) error {
	obj, err := a.stored(target.(kinds.Object))
	if err != nil {
		return err
	}
	if ptr.Deref(opts.PropagationPolicy, "") == metav1.DeletePropagationOrphan {
		garbage.OrphanDependents(a.store, obj.GetUID())
	}
	if pod, ok := obj.(*v1.Pod); ok {
		a.store.DeletePod(a.store.PodOf(pod), opts.GracePeriodSeconds)
	} else {
		a.store.Delete(obj)
	}
	return nil
}

func (a apiServer) Evict(target *v1.Pod, opts metav1.DeleteOptions) error {
	if _, err := a.stored(target); err != nil {
		return err
	}
	return a.budgets.Evict(a.store.PodOf(target), opts.GracePeriodSeconds)
}

func (a apiServer) Wait(limit time.Duration) (waited time.Duration, changed bool) {
	s := a.store
	start, before := s.Elapsed(), s.Events()
	a.act()
	deadline := time.Duration(math.MaxInt64)
	if limit > 0 && limit < deadline-start {
		deadline = start + limit
	}
	if s.Events() == before && s.Advance(deadline) {
		a.act()
	}
	return s.Elapsed() - start, s.Events() != before && s.Err() == nil
}

func (a apiServer) LoseNodes(names []string) {
	for _, name := range slices.Sorted(slices.Values(names)) {
		a.nodes.Lose(a.store.Node(name))
	}
}

func (a apiServer) Warn(topic, subject, text string) { a.store.Warn(topic, subject, "%s", text) }

func (a apiServer) NotJudged(ref kube.Ref, reason string) { a.store.NotJudged(ref, reason) }

func (a apiServer) stored(obj kinds.Object) (kinds.Object, error) {
	kind := kinds.Of(obj)
	if stored := a.store.Get(kind, obj.GetNamespace(), obj.GetName()); stored != nil {
		return stored, nil
	}
	return nil, apierrors.NewNotFound(kind.GroupVersionResource().GroupResource(), obj.GetName())
}
