package sim

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// An owner is the record of a controller: a workload of the cluster, or one that is known only
// from the references to it.
type owner struct {
	ref     kube.Ref
	uid     types.UID
	born    int
	backOff *timer // of a Job

	// Derived from the store.
	obj      kinds.Object // nil if the cluster does not hold it
	parent   *owner       // of a ReplicaSet
	children []*owner
	pods     []*pod // in no order
	tally
	onNode map[string]set[*pod] // a DaemonSet's pods, by the node that each is for
	cache  ownerCache

	// Changed through the journal.
	seen            bool // the cluster has held its object, so it is not merely missing from a dump
	rejections      rejections
	currentRevision string                                          // of a StatefulSet
	whenDeleted     appsv1.PersistentVolumeClaimRetentionPolicyType // likewise: the policy that its claims follow
	failures        failures                                        // of a Job
	owed            []*v1.Pod                                       // pods that an absent owner has yet to replace
	size            int                                             // the replicas that an absent owner is taken to have
}

// An ownerCache only saves work. It is dropped when the owner's object changes.
type ownerCache struct {
	adopted       bool          // the orphans that match have been looked for
	hash          func() string // of a new Deployment's template
	moulds        map[string]*mould
	scaleDown     *scaleDownOrder
	revisions     *revisions
	ordinals      *ordinals
	claimsChecked bool // a StatefulSet's waiting pods have their claims
	coverage      *coverage
	// Whether a ReplicaSet has the template of this version of its Deployment.
	comparedWith *appsv1.Deployment
	upToDate     bool
}

func ownersByBirth(a, b *owner) int {
	return cmp.Or(cmp.Compare(a.root().born, b.root().born), cmp.Compare(a.born, b.born), cmp.Compare(a.uid, b.uid))
}

// root returns the workload that people know the owner's pods by.
func (o *owner) root() *owner { return cmp.Or(o.parent, o) }

// recordOwner makes the record that a reference points to, if there is none. It is called before
// the object that needs it is stored, so that a rollback drops the two in the right order.
func (c *Cluster) recordOwner(namespace string, ref *metav1.OwnerReference) {
	if c.owners[ref.UID] != nil {
		return
	}
	o := &owner{ref: kube.Ref{Kind: ref.Kind, Namespace: namespace, Name: ref.Name}, uid: ref.UID, born: c.ids.birth()}
	if ref.Kind == kinds.DaemonSet.Name {
		o.onNode = map[string]set[*pod]{}
	}
	assignKey(&c.journal, c.owners, ref.UID, o)
}

func controllerRef(obj kinds.Object) *metav1.OwnerReference {
	return metav1.NewControllerRef(obj, kinds.Of(obj).GroupVersionKind())
}

func (c *Cluster) recordOwners(obj kinds.Object) {
	if c.owners[obj.GetUID()] == nil {
		c.recordOwner(obj.GetNamespace(), controllerRef(obj))
	}
	if ref := parentRef(obj); ref != nil {
		c.recordOwner(obj.GetNamespace(), ref)
	}
}

func parentRef(obj kinds.Object) *metav1.OwnerReference {
	if set, ok := obj.(*appsv1.ReplicaSet); ok {
		if ref := metav1.GetControllerOfNoCopy(set); ref != nil && ref.UID != set.UID {
			return ref
		}
	}
	return nil
}

func (c *Cluster) linkWorkload(obj kinds.Object, in bool) {
	o := c.owners[obj.GetUID()]
	o.obj, o.cache = nil, ownerCache{}
	if in {
		o.obj = obj
	}
	switch ref := parentRef(obj); {
	case ref == nil:
		c.asked += sign(in) * replicasOf(obj)
		if kinds.Of(obj) == kinds.ReplicaSet {
			includeIn(c.orphanSets, o.ref.Namespace, o, in)
		}
	case in:
		o.parent = c.owners[ref.UID]
		o.parent.children = append(o.parent.children, o)
	default:
		o.parent.children = slices.DeleteFunc(o.parent.children, func(child *owner) bool { return child == o })
		o.parent = nil
	}
	if o.onNode != nil {
		c.daemonSets.include(o, in)
	}
	c.adopters.link(o.ref.Namespace, selectorOf(obj), o, in)
}

func (c *Cluster) workloadChanged(o *owner) {
	if !o.seen {
		assign(&c.journal, &o.seen, true)
	}
	c.dirtyOwners.add(o)
	if c.asked > MaxPods {
		c.stop(&LimitError{"replicas in all", MaxPods})
	}
}

func (o *owner) addPod(p *pod) {
	p.owner, p.ownerSlot = o, len(o.pods)
	o.pods = append(o.pods, p)
}

func (o *owner) removePod(p *pod) {
	last := o.pods[len(o.pods)-1]
	o.pods[p.ownerSlot], last.ownerSlot = last, p.ownerSlot
	o.pods[len(o.pods)-1] = nil
	o.pods, p.owner = o.pods[:len(o.pods)-1], nil
}

// countPod enters one version of a pod in the owner's counts and caches, or takes it out.
func (o *owner) countPod(p *pod, in bool) {
	o.count(p.traits, sign(in))
	if o.onNode != nil {
		name := targetNode(p.obj)
		includeIn(o.onNode, name, p, in)
		o.cache.coverage.touch(name)
	}
	o.cache.ordinals.link(p, in)
	o.cache.scaleDown.link(p, in)
	if o.parent != nil && p.node != nil {
		for _, sibling := range o.parent.children {
			sibling.cache.scaleDown.touch(p.node)
		}
	}
}

func (o *owner) sortedPods() []*pod { return slices.SortedFunc(slices.Values(o.pods), byBirth) }

// syncOwner plays the owner's controller once.
func (c *Cluster) syncOwner(o *owner) {
	deleteKey(&c.journal, c.refused, o)
	deleteKey(&c.journal, c.halted, o)
	if o.obj == nil {
		c.replaceOwed(o)
		return
	}
	if o.obj.GetDeletionTimestamp() != nil {
		return
	}
	c.adoptOrphans(o)
	switch obj := o.obj.(type) {
	case *appsv1.Deployment:
		c.syncDeployment(o, obj)
	case *appsv1.StatefulSet:
		c.syncStatefulSet(o, obj)
	case *appsv1.DaemonSet:
		c.syncDaemonSet(o, obj)
	case *batchv1.Job:
		c.syncJob(o, obj)
	default:
		c.syncReplicas(o)
	}
	if o.parent != nil && kinds.Of(o.parent.obj) == kinds.Deployment {
		c.dirtyOwners.add(o.parent)
	}
}

// podLost tells an owner that one of its active pods has been deleted or has failed.
func (c *Cluster) podLost(p, was *pod) {
	switch o := was.owner; {
	case o == nil:
	case !o.seen:
		c.owe(o, was.obj)
	case kinds.Of(o.obj) == kinds.Job && o != c.trimming:
		c.jobPodFailed(o, cmp.Or(p.obj, was.obj))
	}
}

// replicasOf returns how many pods a workload's spec asks for. A DaemonSet's spec does not say.
func replicasOf(obj kinds.Object) int {
	var replicas *int32
	switch w := obj.(type) {
	case *appsv1.Deployment:
		replicas = w.Spec.Replicas
	case *appsv1.ReplicaSet:
		replicas = w.Spec.Replicas
	case *appsv1.StatefulSet:
		replicas = w.Spec.Replicas
	case *v1.ReplicationController:
		replicas = w.Spec.Replicas
	case *batchv1.Job:
		return jobParallelism(w)
	}
	return max(int(ptr.Deref(replicas, 0)), 0)
}

func selectorOf(obj kinds.Object) *metav1.LabelSelector {
	switch w := obj.(type) {
	case *appsv1.Deployment:
		return w.Spec.Selector
	case *appsv1.ReplicaSet:
		return w.Spec.Selector
	case *appsv1.StatefulSet:
		return w.Spec.Selector
	case *appsv1.DaemonSet:
		return w.Spec.Selector
	case *batchv1.Job:
		return w.Spec.Selector
	case *v1.ReplicationController:
		return &metav1.LabelSelector{MatchLabels: w.Spec.Selector}
	}
	return nil
}

func minReadySeconds(obj kinds.Object) int32 {
	switch w := obj.(type) {
	case *appsv1.ReplicaSet:
		return w.Spec.MinReadySeconds
	case *appsv1.StatefulSet:
		return w.Spec.MinReadySeconds
	case *appsv1.DaemonSet:
		return w.Spec.MinReadySeconds
	case *v1.ReplicationController:
		return w.Spec.MinReadySeconds
	}
	return 0
}
