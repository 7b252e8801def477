package engine

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
)

// Options are an engine's settings.
type Options struct {
	// Release is that of the kube-scheduler to decide as. The default is the newest.
	Release  release.Release
	Profiles []Profile
	// Seed breaks ties. The same seed, cluster and pod give the same node.
	Seed uint64
	// NoCaches gives each pod a shape and a label set of its own, and works each decision out afresh
	// from the objects, one node at a time. It changes only speed.
	NoCaches bool
	// WakeEveryPod has every change wake every pod that waits. It too changes only speed.
	WakeEveryPod bool
}

// An Engine holds a cluster as scheduling sees it.
type Engine struct {
	release  release.Release
	rules    ruleSet
	profiles map[string]*profile
	seed     uint64
	noCaches bool
	withheld func(*corev1.Pod) string // see Withhold

	nodes      map[string]*node
	present    []*node // the nodes that have an object, in no order until a layout sorts them
	nominated  map[*node]struct{}
	pods       []*Pod
	resources  resourceNames
	namespaces map[string]*namespace
	budgets    budgets
	engineState

	catalog *catalog
	layout  *layout // nil from when it is dropped until the next decision
	// nodesCome means that a node has come to a layout that had no number for it.
	nodesCome bool

	// version counts every change that could alter a decision. generation counts only
	// those that outdate an attempt; a pod that comes or goes does not.
	version, generation uint64
	triggers            triggers

	// These are reused from pod to pod, so that reading one allocates nothing.
	fingerprinter fingerprinter
	scratchInfo   podInfo
}

// New returns an engine with an empty cluster.
func New(options Options) *Engine { return newEngine(options, rules) }

func newEngine(options Options, rules []*rule) *Engine {
	e := &Engine{
		release:    options.Release.OrNewest(),
		rules:      newRuleSet(rules),
		profiles:   map[string]*profile{},
		seed:       options.Seed,
		noCaches:   options.NoCaches,
		nodes:      map[string]*node{},
		nominated:  map[*node]struct{}{},
		resources:  newResourceNames(),
		namespaces: map[string]*namespace{},
		budgets:    budgets{byNamespace: map[string][]*budget{}},
		catalog:    newCatalog(options.NoCaches),
		triggers:   triggers{wakeEveryPod: options.WakeEveryPod},
	}
	e.engineState = newEngineState(e)
	for _, settings := range options.Profiles {
		e.profiles[settings.SchedulerName] = newProfile(settings, &e.rules, e.release)
	}
	return e
}

// Kubernetes returns the release of the kube-scheduler that the engine decides as.
func (e *Engine) Kubernetes() release.Release { return e.release }

// SetKubernetes has the engine decide as another release does. Reservations stay, and every pod that waits is woken.
func (e *Engine) SetKubernetes(r release.Release) {
	old := e.release
	if e.release = r; r.BehavesAs(old) {
		return
	}
	for name, p := range e.profiles {
		e.profiles[name] = newProfile(p.Profile, &e.rules, r)
	}
	e.releaseChanged()
	e.catalog.stale = true
	e.sweep()
	for _, n := range e.nodes {
		n.recountUsed()
	}
	if old.Has(release.GatedNominationHoldsRoom) == r.Has(release.GatedNominationHoldsRoom) {
		return
	}
	for _, p := range e.pods {
		if gated(p) && !kube.IsFinished(p.obj) {
			e.nominate(p, p.obj.Status.NominatedNodeName)
		}
	}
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
	if node, ok := obj.(*corev1.Node); ok {
		e.setNode(node.Name, orNil(node, exists))
		return
	}
	for _, w := range e.rules.watches[kinds.Of(obj)] {
		w.apply(e, obj.(kinds.Object), exists)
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

// put sets the entry, in a map that may have yet to be made.
func put[K comparable, V any](m *map[K]V, k K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[k] = value
}
