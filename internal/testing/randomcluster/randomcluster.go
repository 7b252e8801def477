// Package randomcluster makes seeded random clusters that mix every scheduling rule, and changes
// them between decisions. Tests use it to hold one scheduler against another.
//
// It leaves out the states in which kube-scheduler's own answer depends on map order: pods that
// started together, volumes of one size, and budgets or capacity reports that overlap.
package randomcluster

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// An Object is any object of a cluster.
type Object interface {
	runtime.Object
	metav1.Object
}

// A Subject is the scheduler, or the pair of them, under test.
type Subject interface {
	// Set adds an object, or replaces the one with its kind and name.
	Set(Object)
	Remove(Object)
	// Decide judges a pod that Set has been given.
	Decide(*corev1.Pod) engine.Decision
	// Reserve and Release follow a decision about the same pod.
	Reserve(pod *corev1.Pod, node string) []engine.Binding
	Release(pod *corev1.Pod, node string)
}

// A Run is one random cluster's life.
type Run struct {
	Seed      uint64
	Nodes     int
	Decisions int
	// Schedulers are the names that pods may ask for.
	Schedulers []string
}

type world struct {
	*rand.Rand
	Run
	subject Subject
	serial  int
	// spice is how likely a pod is to have each rule. Bland clusters exercise the scores, spicy ones the filters.
	spice float64

	nodes     []*corev1.Node
	templates []*template
	pods      []*corev1.Pod // bound or pending
	storage   storage

	lastScheduler string
}

// Play builds the cluster in the subject, and then has it decide between changes.
func (r Run) Play(subject Subject) {
	w := &world{Rand: rand.New(rand.NewPCG(r.Seed, 0)), Run: r, subject: subject}
	w.spice = pick(w, 0.04, 0.1, 0.2, 0.35)
	for _, name := range namespaces {
		w.relabelNamespace(name)
	}
	w.addStorageClasses()
	for range r.Nodes {
		w.addNode()
	}
	for range 3 + w.IntN(12) {
		w.addTemplate()
	}
	for range r.Nodes * w.IntN(4) {
		w.addBoundPod()
	}
	// Calm stretches let kept counts and tables live long enough to go wrong.
	restlessness := pick(w, 0.05, 0.3, 0.6)
	for decided := 0; decided < r.Decisions; {
		for w.chance(restlessness) {
			w.change()
		}
		t := pick(w, w.templates...)
		for range pick(w, 1, 1, 2, 3, 8) {
			w.schedule(w.nextPod(t))
			decided++
		}
	}
}

func (w *world) change() {
	changes := []func(){
		w.addNode, w.removeNode, w.changeNode, w.changeNode,
		w.addBoundPod, w.removePod, w.removePod, w.removePod, w.changePod, w.changePod, w.nominateAtRandom,
		w.addTemplate, w.changeOwner, w.changeService, w.changeBudget, w.changeBudget,
		func() { w.relabelNamespace(pick(w, namespaces...)) },
		w.changeStorage, w.changeStorage,
	}
	pick(w, changes...)()
}

// nextPod is mostly a new replica, and sometimes a pod that has been waiting.
func (w *world) nextPod(t *template) *corev1.Pod {
	if waiting := w.podsWhere(isPending); len(waiting) > 0 && w.chance(0.25) {
		return pick(w, waiting...)
	}
	pod := w.newPod(t)
	w.setPod(pod)
	return pod
}

func (w *world) schedule(pod *corev1.Pod) {
	// Upstream's profiles do not see each other's reserved volumes; berth's do.
	if pod.Spec.SchedulerName != w.lastScheduler {
		w.lastScheduler = pod.Spec.SchedulerName
		w.finishBindings()
	}
	switch d := w.subject.Decide(pod); {
	case d.Outcome == engine.Fits && repeatsClaim(pod):
		// Upstream would reserve two volumes for the one claim, and the volume controller free one again.
		w.deletePod(pod)
	case d.Outcome == engine.Fits:
		w.bind(pod, d.Node)
	case d.Outcome == engine.Preempts:
		w.preempt(pod, d)
	case len(w.podsWhere(isPending)) > 6:
		w.deletePod(pod)
	case pod.Status.NominatedNodeName != d.Node:
		w.editPod(pod, func(p *corev1.Pod) { p.Status.NominatedNodeName = d.Node })
	}
}

func (w *world) bind(pod *corev1.Pod, node string) {
	bindings := w.subject.Reserve(pod, node)
	if len(w.storage.inFlight) == 0 && w.chance(0.05) {
		w.subject.Release(pod, node)
		w.deletePod(pod)
		return
	}
	w.editPod(pod, func(p *corev1.Pod) { w.start(p, node) })
	for _, binding := range bindings {
		w.storage.inFlight = append(w.storage.inFlight, inFlight{binding, node})
	}
	if w.chance(0.5) {
		w.finishBindings()
	}
}

func (w *world) preempt(pod *corev1.Pod, d engine.Decision) {
	atOnce := w.chance(0.6)
	for _, handle := range d.Victims {
		if victim := handle.Object(); atOnce {
			w.deletePod(victim)
		} else {
			w.editPod(victim, func(p *corev1.Pod) {
				p.DeletionTimestamp = w.now()
				p.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonPreemptionByScheduler}}
			})
		}
	}
	w.editPod(pod, func(p *corev1.Pod) { p.Status.NominatedNodeName = d.Node })
}

func (w *world) start(pod *corev1.Pod, node string) {
	pod.Spec.NodeName = node
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, StartTime: w.now()}
}

func (w *world) addBoundPod() {
	if len(w.nodes) == 0 {
		return
	}
	pod, node := w.newPod(pick(w, w.templates...)), pick(w, w.nodes...).Name
	// Upstream does not count how many pods hold a port, and a kubelet would not let two.
	if hasHostPort(pod) && len(w.podsWhere(func(p *corev1.Pod) bool { return p.Spec.NodeName == node && hasHostPort(p) })) > 0 {
		return
	}
	w.start(pod, node)
	w.setPod(pod)
	if w.chance(0.02) {
		w.finishBindings()
		w.subject.Decide(pod)
	}
}

func (w *world) removePod() {
	if len(w.pods) > 0 {
		w.deletePod(pick(w, w.pods...))
	}
}

func (w *world) changePod() {
	if len(w.pods) == 0 {
		return
	}
	w.editPod(pick(w, w.pods...), func(p *corev1.Pod) {
		switch kind := w.IntN(3); {
		case kind == 0 || isPending(p):
			p.Labels[pick(w, "app", "tier")] = pick(w, pick(w, apps...), pick(w, tiers...))
		case kind == 1:
			p.DeletionTimestamp = w.now()
		default:
			w.resize(p)
		}
	})
}

func (w *world) nominateAtRandom() {
	if waiting := w.podsWhere(isPending); len(waiting) > 0 {
		w.editPod(pick(w, waiting...), func(p *corev1.Pod) { p.Status.NominatedNodeName = w.nodeName() })
	}
}

func isPending(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" }

func (w *world) podsWhere(test func(*corev1.Pod) bool) (pods []*corev1.Pod) {
	for _, pod := range w.pods {
		if test(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (w *world) setPod(pod *corev1.Pod) {
	w.pods = replace(w.pods, pod)
	w.set(pod)
}

func (w *world) editPod(pod *corev1.Pod, edit func(*corev1.Pod)) {
	pod = pod.DeepCopy()
	edit(pod)
	w.setPod(pod)
}

func (w *world) deletePod(pod *corev1.Pod) {
	w.finishBindings()
	w.pods = drop(w.pods, pod)
	w.subject.Remove(pod)
}

func (w *world) set(obj Object) {
	obj.SetResourceVersion(strconv.Itoa(w.next()))
	w.subject.Set(obj)
}

func (w *world) next() int {
	w.serial++
	return w.serial
}

func (w *world) meta(namespace, prefix string) metav1.ObjectMeta {
	name := fmt.Sprintf("%s-%d", prefix, w.next())
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name)}
}

// now is never the same twice.
func (w *world) now() *metav1.Time {
	return &metav1.Time{Time: time.Unix(1_700_000_000+int64(w.next()), 0)}
}

func (w *world) chance(p float64) bool { return w.Float64() < p }

func pick[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

// several returns from one to most results of next.
func several[T any](w *world, most int, next func() T) []T {
	items := make([]T, 1+w.IntN(most))
	for i := range items {
		items[i] = next()
	}
	return items
}

func replace[T Object](list []T, obj T) []T {
	if at := slices.IndexFunc(list, func(other T) bool { return other.GetUID() == obj.GetUID() }); at >= 0 {
		list[at] = obj
		return list
	}
	return append(list, obj)
}

func drop[T Object](list []T, obj T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other.GetUID() == obj.GetUID() })
}
