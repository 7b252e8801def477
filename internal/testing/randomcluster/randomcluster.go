// Package randomcluster makes seeded random clusters that mix every scheduling rule, and changes
// them between decisions. Tests use it to compare one scheduler with another.
//
// It leaves out the states in which kube-scheduler's own answer depends on map order: pods that
// started together, volumes of one size, and budgets or capacity reports that overlap.
//
// What a scheduling rule reads from pods and nodes is generated in a file named rule_*.go; volumes are in storage.go,
// and devices in devices.go and resourceclaims.go.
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

	"github.com/berth-sched/berth/internal/kube/release"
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
	Reserve(pod *corev1.Pod, node string) Reservation
	Release(pod *corev1.Pod, node string)
}

// A Reservation is what has to be written before a pod is bound.
type Reservation struct {
	Volumes []engine.Binding
	Claims  []engine.ClaimBinding
}

// A Run is one random cluster, and a series of changes and decisions in it.
type Run struct {
	Seed      uint64
	Nodes     int
	Decisions int
	// Schedulers are the names that pods may ask for.
	Schedulers []string
	// With Devices, the cluster has those that its Release can have.
	Devices bool
	Release release.Release
	// balancesGPUs keeps any class from providing them. kube-scheduler would crash on scoring their balance.
	balancesGPUs bool
}

// A podPart gives a pod something that a rule reads.
type podPart struct {
	likelihood float64 // times the cluster's density
	add        func(*generator, *corev1.Pod, *corev1.PodSpec)
}

// Each rule_*.go adds its parts to these. A node part sets something that a rule reads, on a new node or a changed one.
var (
	podParts  = []podPart{{1, (*generator).prioritise}}
	nodeParts = []func(*generator, *corev1.Node){(*generator).labelNode}
)

// A generator is the state of one Run.
type generator struct {
	*rand.Rand
	Run
	subject Subject
	serial  int
	// density is how likely a pod is to have each rule. A low one exercises the scores, a high one the filters.
	density float64

	nodes     []*corev1.Node
	templates []*template
	pods      []*corev1.Pod // bound or pending
	storage   storage
	devices   devices

	lastScheduler string
	variants      *variants // nil unless the subject wants them
}

// Play builds the cluster in the subject, and then has it decide between changes.
func (r Run) Play(subject Subject) {
	g := &generator{Rand: rand.New(rand.NewPCG(r.Seed, 0)), Run: r, subject: subject}
	if g.density = pick(g, 0.04, 0.1, 0.2, 0.35); r.Devices {
		g.density /= 3 // Otherwise few pods would get as far as their devices.
	}
	for _, name := range namespaces {
		g.relabelNamespace(name)
	}
	g.addStorageClasses()
	g.addDeviceClasses()
	for range r.Nodes {
		g.addNode()
	}
	for range 3 + g.IntN(12) {
		g.addTemplate()
	}
	for range r.Nodes * g.IntN(4) {
		g.addBoundPod()
	}
	if wants, ok := subject.(VariantSubject); ok {
		g.variants = newVariants(*g, wants)
	}
	// With few changes, the engine keeps its counts and tables for long enough to get them wrong.
	changeRate := pick(g, 0.05, 0.3, 0.6)
	for decided := 0; decided < r.Decisions; {
		for g.chance(changeRate) {
			g.change()
		}
		t := pick(g, g.templates...)
		for range pick(g, 1, 1, 2, 3, 8) {
			g.schedule(g.nextPod(t))
			decided++
		}
	}
}

func (g *generator) change() {
	changes := []func(){
		g.addNode, g.removeNode, g.changeNode, g.changeNode,
		g.addBoundPod, g.removePod, g.removePod, g.removePod, g.changePod, g.changePod, g.resizeReplicas, g.nominateAtRandom, g.addGatedNominee,
		g.addTemplate, g.changeOwner, g.changeService, g.changeBudget, g.changeBudget,
		func() { g.relabelNamespace(pick(g, namespaces...)) },
		g.changeStorage, g.changeStorage,
	}
	if g.hasDevices() {
		changes = append(changes, slices.Repeat([]func(){g.changeDevices}, 6)...)
	}
	pick(g, changes...)()
}

// nextPod is mostly a new replica, and sometimes a pod that has been waiting.
func (g *generator) nextPod(t *template) *corev1.Pod {
	if waiting := g.podsWhere(isPending); len(waiting) > 0 && g.chance(0.25) {
		pod := pick(g, waiting...)
		if len(pod.Spec.SchedulingGates) > 0 {
			pod = pod.DeepCopy()
			pod.Spec.SchedulingGates = nil
			g.setPod(pod)
		}
		return pod
	}
	pod := g.newPod(t)
	g.addResourceClaims(pod, t.devices)
	g.setPod(pod)
	return pod
}

func (g *generator) schedule(pod *corev1.Pod) {
	// Upstream's profiles do not see each other's reserved volumes; berth's do.
	if pod.Spec.SchedulerName != g.lastScheduler {
		g.lastScheduler = pod.Spec.SchedulerName
		g.finishBindings()
	}
	d := g.subject.Decide(pod)
	if g.variants != nil {
		g.variants.sometimesTry(pod)
	}
	if free := d.ClaimToFree(); free != nil && g.chance(0.8) {
		g.finishBindings()
		g.freeClaim(free)
	}
	switch {
	case d.Outcome == engine.Fits && repeatsClaim(pod):
		// Upstream would reserve two volumes for the one claim, and the volume controller free one again.
		g.deletePod(pod)
	case d.Outcome == engine.Fits:
		g.bind(pod, d.Node)
	case d.Outcome == engine.Preempts:
		g.preempt(pod, d)
	case len(g.podsWhere(isPending)) > 6:
		g.deletePod(pod)
	case pod.Status.NominatedNodeName != d.Node:
		g.editPod(pod, func(p *corev1.Pod) { p.Status.NominatedNodeName = d.Node })
	}
}

func (g *generator) bind(pod *corev1.Pod, node string) {
	reserved := g.subject.Reserve(pod, node)
	if len(g.storage.inFlight) == 0 && g.chance(0.05) {
		g.subject.Release(pod, node)
		g.deletePod(pod)
		return
	}
	for _, binding := range reserved.Claims {
		g.devices.inFlight = append(g.devices.inFlight, claimInFlight{binding, pod})
	}
	if len(reserved.Claims) > 0 && len(g.storage.inFlight) == 0 && (g.chance(0.15) || slices.ContainsFunc(reserved.Claims, hasBindingConditions) && g.chance(0.6)) {
		// A scheduler has stopped between writing the claims and binding the pod.
		g.subject.Release(pod, node)
		g.finishClaims()
		pod = pod.DeepCopy()
		pod.Status.NominatedNodeName = ""
		if g.setPod(pod); g.chance(0.6) {
			g.schedule(pod)
		}
		return
	}
	g.editPod(pod, func(p *corev1.Pod) { g.start(p, node) })
	for _, binding := range reserved.Volumes {
		g.storage.inFlight = append(g.storage.inFlight, inFlight{binding, node})
	}
	if g.chance(0.5) {
		g.finishBindings()
	}
}

func (g *generator) preempt(pod *corev1.Pod, d engine.Decision) {
	atOnce := g.chance(0.6)
	for _, handle := range d.Victims {
		if victim := handle.Object(); atOnce {
			g.deletePod(victim)
		} else {
			g.editPod(victim, func(p *corev1.Pod) {
				p.DeletionTimestamp = g.now()
				p.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonPreemptionByScheduler}}
			})
		}
	}
	g.editPod(pod, func(p *corev1.Pod) { p.Status.NominatedNodeName = d.Node })
}

func (g *generator) start(pod *corev1.Pod, node string) {
	pod.Spec.NodeName = node
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, StartTime: g.now(), ResourceClaimStatuses: pod.Status.ResourceClaimStatuses}
}

func (g *generator) addBoundPod() {
	if len(g.nodes) == 0 {
		return
	}
	pod, node := g.newPod(pick(g, g.templates...)), pick(g, g.nodes...).Name
	// Upstream does not count how many pods hold a port, and a kubelet would not let two.
	if hasHostPort(pod) && len(g.podsWhere(func(p *corev1.Pod) bool { return p.Spec.NodeName == node && hasHostPort(p) })) > 0 {
		return
	}
	g.start(pod, node)
	g.setPod(pod)
	if g.chance(0.02) {
		g.finishBindings()
		g.subject.Decide(pod)
	}
}

func (g *generator) removePod() {
	if len(g.pods) > 0 {
		g.deletePod(pick(g, g.pods...))
	}
}

func (g *generator) changePod() {
	if len(g.pods) == 0 {
		return
	}
	g.editPod(pick(g, g.pods...), func(p *corev1.Pod) {
		if isPending(p) || g.chance(0.5) {
			p.Labels[pick(g, "app", "tier")] = pick(g, pick(g, apps...), pick(g, tiers...))
		} else {
			p.DeletionTimestamp = g.now()
		}
	})
}

func (g *generator) nominateAtRandom() {
	if waiting := g.podsWhere(func(p *corev1.Pod) bool { return isPending(p) && len(p.Spec.ResourceClaims) == 0 }); len(waiting) > 0 {
		g.editPod(pick(g, waiting...), func(p *corev1.Pod) { p.Status.NominatedNodeName = g.nodeName() })
	}
}

// addGatedNominee adds a pod that something else has nominated before its gate is lifted.
func (g *generator) addGatedNominee() {
	pod := g.newPod(pick(g, g.templates...))
	pod.Spec.SchedulingGates, pod.Status.NominatedNodeName = []corev1.PodSchedulingGate{{Name: "example.com/quota"}}, g.nodeName()
	g.setPod(pod)
}

func isPending(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" }

func (g *generator) podsWhere(test func(*corev1.Pod) bool) (pods []*corev1.Pod) {
	for _, pod := range g.pods {
		if test(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (g *generator) setPod(pod *corev1.Pod) {
	g.pods = replace(g.pods, pod)
	g.set(pod)
}

func (g *generator) editPod(pod *corev1.Pod, edit func(*corev1.Pod)) {
	pod = pod.DeepCopy()
	edit(pod)
	g.setPod(pod)
}

func (g *generator) deletePod(pod *corev1.Pod) {
	g.finishBindings()
	g.pods = drop(g.pods, pod)
	g.subject.Remove(pod)
	g.releaseResourceClaims(pod)
}

func (g *generator) set(obj Object) {
	obj.SetResourceVersion(strconv.Itoa(g.next()))
	g.subject.Set(obj)
}

func (g *generator) next() int {
	g.serial++
	return g.serial
}

func (g *generator) meta(namespace, prefix string) metav1.ObjectMeta {
	name := fmt.Sprintf("%s-%d", prefix, g.next())
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name)}
}

// now is never the same twice.
func (g *generator) now() *metav1.Time {
	return &metav1.Time{Time: time.Unix(1_700_000_000+int64(g.next()), 0)}
}

func (g *generator) chance(p float64) bool { return g.Float64() < p }

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// several returns from one to most results of next.
func several[T any](g *generator, most int, next func() T) []T {
	items := make([]T, 1+g.IntN(most))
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
