package engine

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// seats is a rule that the core has never heard of. A pod names a seat in an annotation. The seat is a LimitRange,
// which no other rule watches, and has an annotation that names its node. A reserved pod holds its seat.
type seats struct {
	nodes   map[string]string
	held    map[string]bool
	changed Trigger
	filters int // how many it has made
}

const (
	seatsRule             = "Seats"
	noSeat    BlockerKind = "NoSeat"
)

func seatOf(pod *corev1.Pod) string { return pod.Annotations["seat"] }

func (s *seats) rule() *rule {
	return &rule{
		name:       seatsRule,
		podFields:  []*podField{{perPod: func(p *podInfo) bool { return seatOf(p.obj) != "" }}},
		nodeFields: []*nodeField{{equal: func(a, b *corev1.Node) bool { return a.Spec.ProviderID == b.Spec.ProviderID }}},
		watches: []*watch{watching(func(e *Engine, obj *corev1.LimitRange, _ bool) {
			s.nodes[obj.Name] = obj.Annotations["node"]
			e.fire(&s.changed)
		})},
		preFilter: func(a *attempt) *Blocker {
			if seat := seatOf(a.pod.obj); seat != "" && (s.nodes[seat] == "" || s.held[seat]) {
				return &Blocker{Kind: noSeat, Reason: "the seat is not free"}
			}
			return nil
		},
		filter: s.filter,
		awaits: func(*attempt) []*Trigger { return []*Trigger{&s.changed} },
		reserve: func(_ *Engine, p *Pod, _ *node) hold {
			s.held[seatOf(p.obj)] = true
			return s
		},
	}
}

func (s *seats) filter(a *attempt) filter {
	s.filters++
	seat := seatOf(a.pod.obj)
	if seat == "" {
		return nil
	}
	lacksSeat := func(n *node) bool { return s.nodes[seat] != n.name || n.obj.Spec.ProviderID == "broken" }
	return a.layout.filterBy(nodeFilter{reason: "node(s) lacked the seat", rejects: lacksSeat, blockers: func(*node) []Blocker { return []Blocker{{Kind: noSeat}} }})
}

func (s *seats) release(e *Engine, p *Pod) {
	delete(s.held, seatOf(p.obj))
	e.fire(&s.changed)
}

// withSeats returns an engine with the nodes one and two, which have the seats a and b.
func withSeats() (*Engine, *seats) {
	s := &seats{nodes: map[string]string{}, held: map[string]bool{}}
	profile := DefaultProfile(corev1.DefaultSchedulerName)
	profile.PreFilters, profile.Filters = append(profile.PreFilters, seatsRule), append(profile.Filters, seatsRule)
	e := newEngine(Options{Profiles: []Profile{profile}}, append(slices.Clone(rules), s.rule()))
	for seat, name := range map[string]string{"a": "one", "b": "two"} {
		e.Set(smallNode(name))
		e.Set(seatOn(seat, name))
	}
	return e, s
}

func smallNode(name string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("10")}},
	}
}

func seatOn(seat, node string) *corev1.LimitRange {
	return &corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Name: seat, Annotations: map[string]string{"node": node}}}
}

// replica returns pods that are alike in all but the seat.
func replica(e *Engine, seat string) *Pod {
	return e.AddPod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "replica", Annotations: map[string]string{"seat": seat}}})
}

// wakes reports whether the change fires one of the decision's triggers.
func wakes(e *Engine, d Decision, change func()) bool {
	e.Fired()
	triggers := d.Await()
	change()
	return slices.ContainsFunc(e.Fired(), func(t *Trigger) bool { return slices.Contains(triggers, t) })
}

func TestAPodWithAFieldOfItsOwnGetsAFilterOfItsOwn(t *testing.T) {
	e, _ := withSeats()
	for i, test := range []struct {
		seat string
		fits []string
	}{{"", []string{"one", "two"}}, {"a", []string{"one"}}, {"b", []string{"two"}}, {"", []string{"one", "two"}}} {
		nodes, _ := e.Filter(replica(e, test.seat))
		var got []string
		for node := range nodes.All() {
			got = append(got, node.Name)
		}
		if !slices.Equal(got, test.fits) {
			t.Errorf("replica %d, with the seat %q, fits %v, want %v", i, test.seat, got, test.fits)
		}
	}
}

func TestPodsWithoutTheFieldShareAFilter(t *testing.T) {
	e, s := withSeats()
	for range 3 {
		e.Schedule(replica(e, ""))
	}
	if s.filters != 1 {
		t.Errorf("three replicas were given %d filters", s.filters)
	}
}

func TestAPodWithAFieldOfItsOwnFailsAlone(t *testing.T) {
	e, _ := withSeats()
	e.Set(seatOn("c", "three"))
	stuck, other := replica(e, "c"), replica(e, "a")
	if stuck.EquivalenceClass() == other.EquivalenceClass() {
		t.Error("pods with different seats are in one equivalence class")
	}
	d := e.Schedule(stuck)
	if next := e.Schedule(other); d.Outcome != Unschedulable || next.Outcome != Fits {
		t.Errorf("the pods are %s and %s, want Unschedulable and Fits", d.Outcome, next.Outcome)
	}
	if !wakes(e, d, func() { e.Set(seatOn("c", "two")) }) {
		t.Error("moving the seat does not wake the pod")
	}
}

func TestARefusalIsBlamedOnItsRule(t *testing.T) {
	e, _ := withSeats()
	p := replica(e, "missing")
	d := e.Schedule(p)
	if want := "0/2 nodes are available: the seat is not free."; d.MessageWithoutPreemption() != want || !slices.Equal(d.Rules(), []string{seatsRule}) {
		t.Errorf("got %q by %v, want %q by %s", d.Message(), d.Rules(), want, seatsRule)
	}
	if b := e.Explain(p).Blockers; len(b) != 1 || b[0].Rule != seatsRule || b[0].Kind != noSeat || b[0].Detail != "the seat is not free" {
		t.Errorf("the blockers are %+v", b)
	}
	if !wakes(e, d, func() { e.Set(seatOn("missing", "one")) }) {
		t.Error("adding the seat does not wake the pod")
	}
}

func TestAHoldEndsWithItsReservation(t *testing.T) {
	for name, end := range map[string]func(*Engine, *Pod){"Release": (*Engine).Release, "RemovePod": (*Engine).RemovePod} {
		e, _ := withSeats()
		first, second := replica(e, "a"), replica(e, "a")
		e.ReserveNode(first, "one")
		d := e.Schedule(second)
		if d.Outcome != Unschedulable {
			t.Fatalf("the second pod is %s, although the first holds the seat", d.Outcome)
		}
		if !wakes(e, d, func() { end(e, first) }) || e.Schedule(second).Outcome != Fits {
			t.Errorf("%s does not give the seat back", name)
		}
	}
}

func TestANodeChangesInWhatTheRulesRead(t *testing.T) {
	for _, test := range []struct {
		name    string
		edit    func(*corev1.Node)
		changed bool
	}{
		{"a label", func(n *corev1.Node) { n.Labels = map[string]string{"new": "label"} }, true},
		{"a cordon", func(n *corev1.Node) { n.Spec.Unschedulable = true }, true},
		{"a taint's value", func(n *corev1.Node) { n.Spec.Taints[0].Value = "new" }, true},
		{"its size", func(n *corev1.Node) { n.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("9") }, true},
		{"a declared feature", func(n *corev1.Node) { n.Status.DeclaredFeatures = []string{"New"} }, true},
		{"the field of a new rule", func(n *corev1.Node) { n.Spec.ProviderID = "broken" }, true},
		{"a taint's time", func(n *corev1.Node) { n.Spec.Taints[0].TimeAdded = new(metav1.Unix(1, 0)) }, false},
		{"an image", func(n *corev1.Node) { n.Status.Images = []corev1.ContainerImage{{Names: []string{"new"}}} }, false},
		{"a heartbeat", func(n *corev1.Node) { n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady}} }, false},
	} {
		e, _ := withSeats()
		old := smallNode("one")
		old.Spec.Taints = []corev1.Taint{{Key: "closed", Effect: corev1.TaintEffectNoSchedule}}
		e.Set(old)
		next := old.DeepCopy()
		test.edit(next)
		// A pod that names its node is woken by any change of that node.
		p := e.AddPod(&corev1.Pod{Spec: corev1.PodSpec{NodeName: "one"}})
		woke := wakes(e, e.Schedule(p), func() { e.Set(next) })
		if changed := e.NodeChanged(old, next); changed != test.changed || woke != test.changed {
			t.Errorf("%s: NodeChanged is %t and the pod woke %t, want %t", test.name, changed, woke, test.changed)
		}
	}
}

func TestEveryWatchIsOfAKindInTheTable(t *testing.T) {
	for _, r := range rules {
		for _, w := range r.watches {
			if !slices.Contains(kinds.All, w.kind) {
				t.Errorf("%s watches a kind that package kinds lacks", r.name)
			}
		}
	}
}
