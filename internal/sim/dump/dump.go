// Package dump takes in the facts, which are the objects that a real cluster has stored, and makes up for
// what they lack: a dump may have pods without their workloads, ReplicaSets, revisions or classes.
package dump

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/workload"
)

// A Dump is what is known of the real cluster that the facts came from.
type Dump struct {
	// Observer must be set before any fact is added.
	Observer Observer

	store     *store.Store
	workloads *workload.Controllers
	facts     int
	// namespaces are those that are among the facts.
	namespaces index.Set[string]
	absentOwners
}

// An Observer draws conclusions from the state in which the facts show a cluster.
type Observer interface {
	// ObserveCluster is called once the facts are stored and linked, with their number.
	ObserveCluster(facts int)
	// ObserveWorkload is called for a workload that is applied later, and takes over pods of the dump.
	ObserveWorkload(root *store.Owner)
}

// New returns a Dump with no facts yet, which stands in for the absent owners from now on.
func New(s *store.Store, workloads *workload.Controllers) *Dump {
	d := &Dump{store: s, workloads: workloads, namespaces: index.Set[string]{}}
	d.startStandingIn()
	return d
}

// Begin is called with all the facts, before any is added.
func (d *Dump) Begin(facts []kinds.Object) {
	d.facts = len(facts)
	for _, inferred := range d.store.Admission.Infer(facts) {
		d.store.Warn(inferred.Topic, inferred.Namespace, "%s", inferred.Text)
	}
	for _, obj := range facts {
		d.store.IDs.Avoid(obj.GetUID())
	}
	if latest := lastMoment(facts); !latest.IsZero() {
		d.store.SetEpoch(latest.UTC())
	}
}

// lastMoment returns the latest time that the facts mention.
func lastMoment(facts []kinds.Object) time.Time {
	var latest time.Time
	see := func(t metav1.Time) {
		if t.After(latest) {
			latest = t.Time
		}
	}
	for _, fact := range facts {
		see(fact.GetCreationTimestamp())
		switch obj := fact.(type) {
		case *v1.Node:
			for _, condition := range obj.Status.Conditions {
				see(condition.LastHeartbeatTime)
				see(condition.LastTransitionTime)
			}
			for _, taint := range obj.Spec.Taints {
				if taint.TimeAdded != nil {
					see(*taint.TimeAdded)
				}
			}
		case *resourcev1.DeviceTaintRule:
			see(ptr.Deref(obj.Spec.Taint.TimeAdded, metav1.Time{}))
		case *resourcev1.ResourceSlice:
			for i := range obj.Spec.Devices {
				for _, taint := range obj.Spec.Devices[i].Taints {
					see(ptr.Deref(taint.TimeAdded, metav1.Time{}))
				}
			}
		case *v1.Pod:
			if obj.Status.StartTime != nil {
				see(*obj.Status.StartTime)
			}
			for i := range obj.Status.Conditions {
				see(obj.Status.Conditions[i].LastTransitionTime)
			}
		}
	}
	return latest
}

// Add stores a fact as it is, without admission.
func (d *Dump) Add(obj kinds.Object) error {
	kind := kinds.Of(obj)
	if o := d.store.OwnerOf(obj); o != nil && o.Ref != kube.RefOf(obj) && kind.IsWorkload() {
		return fmt.Errorf("metadata.uid: %q is also the uid of %s", obj.GetUID(), o.Ref)
	}
	if old := d.store.Get(kind, obj.GetNamespace(), obj.GetName()); old != nil && old.GetUID() != obj.GetUID() {
		return fmt.Errorf("metadata.uid: %q, but an earlier object of this name has %q", obj.GetUID(), old.GetUID())
	}
	d.store.EnsureNamespace(obj.GetNamespace())
	if kind == kinds.Namespace {
		d.namespaces.Include(obj.GetName(), true)
	}
	d.inferAdminAccess(obj)
	if p, ok := obj.(*v1.Pod); ok {
		obj = d.inferClasses(p)
	}
	d.store.Put(obj)
	return nil
}

// inferClasses makes the classes that a dump lacks from what they did to a pod, so that the
// pod's replacements are admitted. It also gives a pod that was written by hand its class's priority.
func (d *Dump) inferClasses(obj *v1.Pod) *v1.Pod {
	meta := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: name, UID: d.store.IDs.UID(), CreationTimestamp: d.store.Now()}
	}
	if name := obj.Spec.RuntimeClassName; name != nil && d.store.Get(kinds.RuntimeClass, "", *name) == nil {
		class := &nodev1.RuntimeClass{ObjectMeta: meta(*name), Handler: *name}
		if obj.Spec.Overhead != nil {
			class.Overhead = &nodev1.Overhead{PodFixed: obj.Spec.Overhead}
		}
		d.store.Put(class)
	}
	name := obj.Spec.PriorityClassName
	if name == "" || strings.HasPrefix(name, "system-") {
		return obj
	}
	switch class := store.Lookup[*schedulingv1.PriorityClass](d.store, "", name); {
	case class == nil && obj.Spec.Priority != nil:
		class = &schedulingv1.PriorityClass{ObjectMeta: meta(name), Value: *obj.Spec.Priority, PreemptionPolicy: obj.Spec.PreemptionPolicy}
		d.store.Put(class)
	case class != nil && obj.Spec.Priority == nil:
		obj = store.Copy(obj)
		obj.Spec.Priority = &class.Value
	}
	return obj
}

// Complete is called once all facts are added. It restores what the real cluster's controllers knew.
func (d *Dump) Complete() {
	owners := slices.SortedFunc(d.store.Owners(), store.OwnersByOrder)
	for _, o := range owners {
		if !o.Seen {
			d.noteAbsent(o)
		}
	}
	for _, o := range owners {
		d.workloads.CountEarlierRejections(o)
		d.relink(o, true)
	}
	d.Observer.ObserveCluster(d.facts)
}
