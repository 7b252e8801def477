package engine

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Options are an engine's settings.
type Options struct {
	Profiles []Profile
	// Seed breaks ties. The same seed, cluster and pod give the same node.
	Seed uint64
	// NoCaches works each decision out afresh, one node at a time. It changes only speed.
	NoCaches bool
}

// An Engine holds a cluster as scheduling sees it.
type Engine struct {
	profiles map[string]*profile
	seed     uint64
	noCaches bool

	nodes         map[string]*node
	present       []*node // the nodes that have an object, in no order until a layout sorts them
	nominated     map[*node]struct{}
	pods          []*Pod
	resources     resourceNames
	images        map[string]*image
	namespaces    map[string]*namespace
	owners        owners
	budgets       budgets
	storage       storage
	deviceClasses map[string]*resourcev1.DeviceClass

	catalog *catalog
	layout  *layout // nil from a change of nodes or their labels until the next decision

	// version counts every change that could alter a decision. generation counts only
	// those that outdate an attempt; a pod that comes or goes does not.
	version, generation uint64
	triggers            triggers
	fingerprinter       fingerprinter
}

// New returns an engine with an empty cluster.
func New(options Options) *Engine {
	e := &Engine{
		profiles:      map[string]*profile{},
		seed:          options.Seed,
		noCaches:      options.NoCaches,
		nodes:         map[string]*node{},
		nominated:     map[*node]struct{}{},
		resources:     newResourceNames(),
		images:        map[string]*image{},
		namespaces:    map[string]*namespace{},
		owners:        newOwners(),
		budgets:       budgets{byNamespace: map[string][]*budget{}},
		storage:       newStorage(),
		deviceClasses: map[string]*resourcev1.DeviceClass{},
		catalog:       newCatalog(),
	}
	for _, settings := range options.Profiles {
		e.profiles[settings.SchedulerName] = newProfile(settings)
	}
	return e
}

// Serves reports whether a profile has this scheduler name.
func (e *Engine) Serves(schedulerName string) bool {
	return e.profile(schedulerName) != nil
}

func (e *Engine) profile(schedulerName string) *profile {
	if schedulerName == "" {
		schedulerName = corev1.DefaultSchedulerName
	}
	return e.profiles[schedulerName]
}

// Set adds or replaces an object. Pods have AddPod; kinds that scheduling does not read are ignored.
func (e *Engine) Set(obj runtime.Object) { e.change(obj, true) }

// Remove forgets an object that Set was given.
func (e *Engine) Remove(obj runtime.Object) { e.change(obj, false) }

func (e *Engine) change(obj runtime.Object, exists bool) {
	switch obj := obj.(type) {
	case *corev1.Node:
		e.setNode(obj.Name, orNil(obj, exists))
	case *corev1.Namespace:
		e.setNamespace(obj.Name, orNil(obj, exists))
	case *corev1.Service:
		e.setService(keyOf(obj), orNil(obj, exists))
	case *corev1.ReplicationController:
		e.setOwner(ownerKey{kindReplicationController, keyOf(obj)}, owner{labels: obj.Spec.Selector}, exists)
	case *appsv1.ReplicaSet:
		e.setOwner(ownerKey{kindReplicaSet, keyOf(obj)}, owner{selector: obj.Spec.Selector}, exists)
	case *appsv1.StatefulSet:
		e.setOwner(ownerKey{kindStatefulSet, keyOf(obj)}, owner{selector: obj.Spec.Selector}, exists)
	case *policyv1.PodDisruptionBudget:
		e.setBudget(keyOf(obj), orNil(obj, exists))
	case *resourcev1.DeviceClass:
		store(e.deviceClasses, obj.Name, orNil(obj, exists))
		e.outdateAttempts(&e.triggers.cluster)
	default:
		e.changeStorage(obj, exists)
	}
}

// outdateAttempts records a change to something that attempts are assembled from.
func (e *Engine) outdateAttempts(trigger *Trigger) {
	e.generation++
	e.fire(trigger)
}

// key names a namespaced object.
type key struct{ namespace, name string }

type namespaced interface {
	GetNamespace() string
	GetName() string
}

func keyOf(obj namespaced) key { return key{obj.GetNamespace(), obj.GetName()} }

func (k key) String() string { return k.namespace + "/" + k.name }

func orNil[T any](obj *T, exists bool) *T {
	if exists {
		return obj
	}
	return nil
}

// store sets the entry, or deletes it if value is nil.
func store[K comparable, V any](m map[K]*V, k K, value *V) {
	if value == nil {
		delete(m, k)
	} else {
		m[k] = value
	}
}
