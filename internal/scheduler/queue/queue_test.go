package queue_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/scheduler/profile"
	"github.com/berth-sched/berth/internal/scheduler/queue"
	"github.com/berth-sched/berth/internal/testing/randomcluster"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first random cluster")
	clusters  = flag.Int("clusters", 200, "how many random clusters to try")
)

type fixture struct {
	*queue.Queue
	t      *testing.T
	engine *engine.Engine
}

func newFixture(t *testing.T) fixture {
	e := engine.New(engine.Options{Profiles: profile.Defaults(corev1.DefaultSchedulerName)})
	return fixture{queue.New(e), t, e}
}

func (f fixture) addNode(name string, slots int64) {
	f.engine.Set(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(slots, resource.DecimalSI)}},
	})
}

func (f fixture) add(name string, priority int32) *engine.Pod {
	p := f.engine.AddPod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{Priority: &priority}})
	f.Add(p)
	return p
}

// tryNext returns the pod's name, with a ? if it does not fit, or "" if there is none to try.
func (f fixture) tryNext() string {
	p := f.Pop()
	if p == nil {
		return ""
	}
	d := f.engine.Schedule(p)
	if d.Outcome != engine.Fits {
		f.Park(p, d)
		return p.Object().Name + "?"
	}
	f.engine.ReserveNode(p, d.Node)
	f.Remove(p)
	return p.Object().Name
}

func (f fixture) expectTries(want ...string) {
	f.t.Helper()
	var got []string
	for name := f.tryNext(); name != ""; name = f.tryNext() {
		got = append(got, name)
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("tried %v, want %v", got, want)
	}
}

func TestPodsGoByPriorityThenArrival(t *testing.T) {
	f := newFixture(t)
	f.addNode("node", 10)
	f.add("early", 0)
	late := f.add("late", 0)
	f.add("urgent", 5)
	f.Remove(f.add("withdrawn", 9))
	f.Add(late)
	f.AddAt(f.add("restored", 0), 0)
	f.expectTries("urgent", "restored", "early", "late")
}

func TestReplicasRetryOneAtATime(t *testing.T) {
	f := newFixture(t)
	f.SkipRepeats()
	f.addNode("one", 1)
	first := f.add("a", 0)
	for _, name := range []string{"b", "c", "d", "e"} {
		f.add(name, 0)
	}
	f.expectTries("a", "b?", "c?", "d?", "e?")
	f.expectTries()
	f.engine.RemovePod(first)
	f.expectTries("b", "c?")
	f.addNode("two", 0)
	f.expectTries()
	if got, want := f.Counts(), (queue.Counts{Unschedulable: 3}); got != want {
		t.Errorf("counts are %+v, want %+v", got, want)
	}
}

func TestReplicasHearOfANewMessage(t *testing.T) {
	f := newFixture(t)
	f.addNode("one", 0)
	f.add("a", 0)
	f.add("b", 0)
	f.add("c", 0)
	f.expectTries("a?", "b?", "c?")
	f.WakeAll()
	f.expectTries("a?")
	f.addNode("two", 0)
	f.WakeAll()
	f.expectTries("a?", "b?", "c?")
}

func TestAPodThatNeverFitsStarvesNobody(t *testing.T) {
	f := newFixture(t)
	f.addNode("node", 0)
	f.add("stuck", 100)
	f.expectTries("stuck?")
	f.add("waiting", 0)
	var tried []string
	for i := range 3 {
		f.engine.Set(&resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("wakes-every-pod-", i)}})
		tried = append(tried, f.tryNext())
	}
	if want := []string{"stuck?", "waiting?", "stuck?"}; !slices.Equal(tried, want) {
		t.Errorf("with a change before each try, tried %v, want %v", tried, want)
	}
}

func TestBackOffDoublesUpToItsLimit(t *testing.T) {
	f := newFixture(t)
	f.SetBackOff(time.Second, 3*time.Second)
	p, now := f.add("p", 0), time.Unix(0, 0)
	for _, want := range []time.Duration{time.Second, 2 * time.Second, 3 * time.Second, 3 * time.Second} {
		if f.Pop() != p {
			t.Fatal("the pod did not come back")
		}
		f.BackOff(p, now)
		f.Add(p)
		next, waiting := f.Advance(now)
		if !waiting || next.Sub(now) != want || f.Pop() != nil {
			t.Fatalf("waits %v (%t), want %v", next.Sub(now), waiting, want)
		}
		now = next
		f.Advance(now)
	}
}

func TestAPodWakesOnlyForWhatCouldHelpIt(t *testing.T) {
	const zone = corev1.LabelTopologyZone
	self := &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
	node := func(name string, slots int64, labels ...string) *corev1.Node {
		n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{zone: "a"}}}
		for pair := range slices.Chunk(labels, 2) {
			n.Labels[pair[0]] = pair[1]
		}
		n.Status.Allocatable = corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(slots, resource.DecimalSI)}
		return n
	}
	claim := func(name string) *corev1.PersistentVolumeClaim {
		return &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}}
	}
	for name, test := range map[string]struct {
		spec  corev1.PodSpec
		helps runtime.Object
	}{
		"a node selector": {corev1.PodSpec{NodeSelector: map[string]string{"pool": "new"}}, node("one", 9, "pool", "new")},
		"anti-affinity": {corev1.PodSpec{Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: zone, LabelSelector: self}},
		}}}, node("other", 9, zone, "c")},
		"a spread": {corev1.PodSpec{TopologySpreadConstraints: []corev1.TopologySpreadConstraint{
			{TopologyKey: zone, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: self},
		}}, node("full", 1, zone, "b")},
		"a missing claim": {corev1.PodSpec{Volumes: []corev1.Volume{{VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "own"},
		}}}}, claim("own")},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.engine.Set(node("one", 9))
			f.engine.Set(node("full", 0, zone, "b"))
			f.engine.AddPod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "peer", Labels: self.MatchLabels}, Spec: corev1.PodSpec{NodeName: "one"}})
			bystander := f.engine.AddPod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "bystander"}, Spec: corev1.PodSpec{NodeName: "one"}})
			f.Add(f.engine.AddPod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web", Labels: self.MatchLabels}, Spec: test.spec}))
			f.expectTries("web?")

			f.engine.RemovePod(bystander)
			f.engine.Set(node("one", 9, "unread", "label"))
			f.engine.Set(node("two", 9))
			f.engine.Set(claim("other"))
			f.expectTries()

			if f.engine.Set(test.helps); f.Pop() == nil {
				t.Error("the pod sleeps on")
			}
		})
	}
}

// parkingChecker parks every pod that fails, and after each change checks that none that stays parked could now go anywhere.
type parkingChecker struct {
	*randomcluster.Berth
	t      *testing.T
	replay string
	queue  *queue.Queue
	parked map[*engine.Pod]bool
	woken  *int
}

func (w parkingChecker) Set(obj randomcluster.Object) {
	w.Berth.Set(obj)
	if pod, ok := obj.(*corev1.Pod); ok {
		w.forget(pod)
	}
	w.check()
}

func (w parkingChecker) Remove(obj randomcluster.Object) {
	if pod, ok := obj.(*corev1.Pod); ok {
		w.forget(pod)
	}
	w.Berth.Remove(obj)
	w.check()
}

func (w parkingChecker) forget(pod *corev1.Pod) {
	w.queue.Remove(w.Handle(pod))
	delete(w.parked, w.Handle(pod))
}

func (w parkingChecker) Decide(pod *corev1.Pod) engine.Decision {
	w.forget(pod)
	d := w.Berth.Decide(pod)
	if d.Outcome == engine.Unschedulable && pod.Spec.NodeName == "" {
		w.queue.Park(w.Handle(pod), d)
		w.parked[w.Handle(pod)] = true
	}
	return d
}

func (w parkingChecker) check() {
	for p := w.queue.Pop(); p != nil; p = w.queue.Pop() {
		if d := w.Engine.Schedule(p); d.Outcome == engine.Unschedulable {
			w.queue.Park(p, d)
		} else {
			w.forget(p.Object())
			*w.woken++
		}
	}
	for p := range w.parked {
		if d := w.Engine.Schedule(p); d.Outcome != engine.Unschedulable && d.Outcome != engine.NotEnqueued {
			w.t.Fatalf("%s is still parked, but now %s on %s\n%s", p.Object().Name, d.Outcome, d.Node, w.replay)
		}
	}
	if got := w.queue.Counts(); got != (queue.Counts{Unschedulable: len(w.parked)}) {
		w.t.Fatalf("counts are %+v for %d parked pods\n%s", got, len(w.parked), w.replay)
	}
}

func TestNoPodIsForgotten(t *testing.T) {
	woken := 0
	for seed := *firstSeed; seed < *firstSeed+uint64(*clusters); seed++ {
		c, err := randomcluster.NewCase(seed, false)
		if err != nil {
			t.Fatal(err)
		}
		berth := randomcluster.NewBerth(engine.Options{Release: c.Release, Profiles: c.Profiles})
		replay := fmt.Sprintf("%s; replay: go test ./internal/scheduler/queue -run %s -seed %d -clusters 1", c, t.Name(), seed)
		c.Play(parkingChecker{berth, t, replay, queue.New(berth.Engine), map[*engine.Pod]bool{}, &woken})
	}
	if woken < *clusters/2 {
		t.Errorf("only %d parked pods were ever helped, so the test shows little", woken)
	}
}
