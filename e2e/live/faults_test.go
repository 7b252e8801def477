//go:build linux

package live

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth-sched/berth/internal/sandbox/programs"
)

var (
	tooManyRequests = apierrors.NewTooManyRequests("injected", 1)
	internalError   = apierrors.NewInternalError(errors.New("injected"))
	timedOut        = apierrors.NewTimeoutError("injected", 0)
)

// midBurst starts berth on the burst, and returns with some of its pods bound and as many bindings in flight.
func (c *cluster) midBurst(flags ...string) (b *berth, p *proxy, release func()) {
	const through = 30
	c.addBurst()
	p = c.startProxy()
	release = p.hold(through)
	b = c.startBerth(append(flags, p.flag)...)
	p.awaitCount(isBinding, 2*through)
	return b, p, release
}

func TestKilledMidBurst(t *testing.T) {
	c := newCluster(t)
	first, _, release := c.midBurst()
	release()
	first.kill()
	c.startBerth().wantConsistent()
	c.wantSpreadEven()
}

func TestLeaderKilledMidBurst(t *testing.T) {
	c := newCluster(t)
	leader, _, release := c.midBurst(quickElection...)
	standby := c.startBerth(quickElection...)
	standby.awaitMetric(leading, 0)
	release()
	leader.kill()
	standby.awaitMetric(leading, 1)
	standby.wantConsistent()
	c.wantSpreadEven()
}

func TestAPIServerRestartsMidBurst(t *testing.T) {
	c := newCluster(t)
	c.addBurstNodes()
	c.addBurstPods(0, burstPods-30)
	// No proxy here, so that berth sees its own connections break. The rate limit stretches the burst.
	b := c.startBerth("--kube-api-qps=40", "--kube-api-burst=10")
	b.awaitLog("Successfully bound")
	plane.Processes.Kill(programs.APIServer)
	b.awaitLog("connection refused")
	c.must(plane.Processes.Restart(c.ctx, programs.APIServer))
	c.addBurstPods(burstPods-30, burstPods)
	b.wantConsistent()
	c.wantSpreadEven()
}

func TestWatchesExpire(t *testing.T) {
	c := newCluster(t)
	c.addBurstNodes()
	c.addNode("leaving", "4")
	c.addBurstPods(0, 40)
	p := c.startProxy()
	b := c.startBerth(p.flag)
	c.eventually(func() error { return c.placement().unfinished() })

	// Each watch is cut, and the first to resume asks for a version that the API server has long forgotten.
	resume := make(chan struct{})
	var expired sync.Map
	p.inject(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet {
			select {
			case <-resume:
			case <-r.Context().Done():
			}
		}
		if isWatch(r) {
			if _, again := expired.LoadOrStore(r.URL.Path, true); !again {
				query := r.URL.Query()
				query.Set("resourceVersion", "1")
				r.URL.RawQuery = query.Encode()
			}
		}
		return false
	})
	p.cutWatches()

	// Only a new list can show berth these: a node and pods gone, new objects with old names, and a pod bound by someone else.
	c.must(c.Nodes().Delete(c.ctx, "leaving", immediately))
	for i := range 20 {
		c.removePod(burstPod(i).Name)
	}
	c.addPod("foreign", "1", boundTo(burstNode(0)), scheduledBy("another"))
	c.addBurstPods(0, 10)
	close(resume)
	b.awaitMetric(`scheduler_cache_size{type="nodes"}`, burstNodes)
	c.eventually(func() error { return c.placement().unfinished() })
	p.awaitCount(isPodList, 2)
	c.addBurstPods(40, burstPods+30)
	b.wantConsistent()
}

func TestBindingsFail(t *testing.T) {
	c := newCluster(t)
	c.addBurst()
	p := c.startProxy()
	var sent atomic.Int64
	p.inject(func(w http.ResponseWriter, r *http.Request) bool {
		if !isBinding(r) {
			return false
		}
		switch sent.Add(1) % 7 {
		case 0:
			return refuse(w, tooManyRequests)
		case 1, 2:
			return refuse(w, internalError)
		case 3:
			p.detach(r)()
			return refuse(w, timedOut)
		case 4:
			p.detach(r)()
			panic(http.ErrAbortHandler)
		}
		return false
	})
	b := c.startBerth(p.flag)
	b.wantConsistent()
	c.wantSpreadEven()
	c.wantOneScheduledEventEach()
}

func (c *cluster) wantOneScheduledEventEach() {
	c.Helper()
	events := map[string]int{}
	for _, event := range c.events("", "Scheduled") {
		events[event.Note]++
	}
	for _, pod := range c.allPods() {
		note := fmt.Sprintf("Successfully assigned %s/%s to %s", pod.Namespace, pod.Name, pod.Spec.NodeName)
		if pod.Spec.NodeName != "" && events[note] != 1 {
			c.Errorf("%d events say %q", events[note], note)
		}
		delete(events, note)
	}
	if len(events) > 0 {
		c.Errorf("events for bindings that did not happen: %v", events)
	}
}

// With the watch down too, only asking the API server can tell berth that the room is taken.
func TestTimeOutAfterTheWriteKeepsTheRoom(t *testing.T) {
	c := newCluster(t)
	c.addNode("only", "1")
	c.addPod("first", "1", c.priority(10))
	c.addPod("second", "1")
	p := c.startProxy()
	p.inject(func(w http.ResponseWriter, r *http.Request) bool {
		if isBinding(r) && podOfBinding(r) == "first" {
			p.detach(r)()
			return refuse(w, timedOut)
		}
		return isPodWatch(r) && stall(r)
	})
	b := c.startBerth(p.flag)
	c.awaitEvent("first", "Scheduled", "only")
	b.awaitQuiet()
	b.awaitMetric(reservations, 1)
	c.awaitUnschedulable("second", "Insufficient cpu")
}

// A request that timed out can still reach the API server much later, when its room has gone to another pod.
func TestLateBindingCannotLand(t *testing.T) {
	c := newCluster(t)
	c.addNode("only", "1")
	c.addPod("first", "1")
	p := c.startProxy()
	late := make(chan func() *httptest.ResponseRecorder, 100)
	p.inject(func(w http.ResponseWriter, r *http.Request) bool {
		if !isBinding(r) || podOfBinding(r) != "first" {
			return false
		}
		late <- p.detach(r)
		return refuse(w, timedOut)
	})
	c.startBerth(p.flag)
	p.awaitCount(isBinding, 1)
	c.addPod("second", "1")
	c.awaitBound("second", "only")
	c.awaitEvent("first", "FailedScheduling", `running Bind plugin "DefaultBinder": Timeout: injected`)
	for range len(late) {
		if answer := (<-late)(); answer.Code != http.StatusConflict {
			t.Errorf("a late binding was answered with %d, want a conflict", answer.Code)
		}
	}
	c.awaitUnschedulable("first", "Insufficient cpu")
}

func TestRefusedBindingIsReportedAndRetried(t *testing.T) {
	c := newCluster(t)
	c.addNode("only", "1")
	p := c.startProxy()
	p.inject(func(w http.ResponseWriter, r *http.Request) bool {
		return isBinding(r) && refuse(w, apierrors.NewForbidden(v1.Resource("pods"), "web", errors.New("a webhook says no")))
	})
	c.startBerth(p.flag)
	c.addPod("web", "1")
	c.awaitPending("web", v1.PodReasonSchedulerError, "a webhook says no")
	p.clearFaults()
	c.awaitBound("web", "only")
}

func TestHangingBindingsHoldUpNoOtherPod(t *testing.T) {
	c := newCluster(t)
	c.addNode("only", "1")
	important := c.priority(10)
	for i := range 70 {
		c.addPod(fmt.Sprint("hangs-", i), "0", important)
	}
	c.addPod("humble", "0")
	p := c.startProxy()
	p.inject(func(_ http.ResponseWriter, r *http.Request) bool {
		return isBinding(r) && podOfBinding(r) != "humble" && stall(r)
	})
	c.startBerth(p.flag)
	c.awaitBound("humble", "only")
	if sent := p.count(isBinding); sent > 71 {
		t.Errorf("%d bindings were sent: the pod waited for the others to time out", sent)
	}
}

func TestPodsDeletedAndRecreatedInFlight(t *testing.T) {
	c := newCluster(t)
	b, _, release := c.midBurst()
	for i := 0; i < burstPods; i += 2 {
		c.removePod(burstPod(i).Name)
		// A new pod of the same name that fits nowhere would show a binding that was meant for the pod before it.
		switch i % 6 {
		case 0:
			c.addPod(burstPod(i).Name, "400m", selecting("disk", "tape"))
		case 2:
			c.addBurstPods(i, i+1)
		}
	}
	release()
	b.wantConsistent()
}

func TestNodesRemovedInFlight(t *testing.T) {
	c := newCluster(t)
	b, _, release := c.midBurst()
	for i := range 3 {
		c.must(c.Nodes().Delete(c.ctx, burstNode(i), immediately))
	}
	b.awaitMetric(`scheduler_cache_size{type="nodes"}`, burstNodes-3)
	release()
	// The pods that went to those nodes must count again when one of them comes back.
	c.addNode(burstNode(0), "4", func(n *v1.Node) { n.Labels[v1.LabelTopologyZone] = "zone-0"; n.Labels["disk"] = "ssd" })
	b.wantConsistent()
}

func TestNoRetryNamesANodeThatWasRemovedOrTainted(t *testing.T) {
	for name, spoil := range map[string]func(*cluster){
		"removed": func(c *cluster) { c.must(c.Nodes().Delete(c.ctx, "first", immediately)) },
		"tainted": func(c *cluster) { c.patchNode("first", `{"spec":{"taints":[{"key":"broken","effect":"NoSchedule"}]}}`) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.addNode("first", "1")
			c.addPod("web", "1")
			p := c.startProxy()
			answer := make(chan struct{})
			var sent atomic.Int64
			p.inject(func(w http.ResponseWriter, r *http.Request) bool {
				if !isBinding(r) || sent.Add(1) > 1 {
					return false
				}
				select {
				case <-answer:
				case <-r.Context().Done():
				}
				return refuse(w, internalError)
			})
			b := c.startBerth(p.flag)
			p.awaitCount(isBinding, 1)
			spoil(c)
			c.addNode("second", "1")
			// Nodes arrive on one watch, so berth has seen what became of the first once it knows the second.
			c.addPod("marker", "0", selecting(v1.LabelHostname, "second"))
			c.awaitBound("marker", "second")
			close(answer)
			c.awaitBound("web", "second")
			b.awaitMetric(reservations, 0)
		})
	}
}

func TestPodChangedInFlight(t *testing.T) {
	c := newCluster(t)
	c.addNode("only", "2")
	c.addPod("repels", "0", boundTo("only"), func(p *v1.Pod) { p.Spec.Affinity = burstPod(0).Spec.Affinity })
	c.addPod("annotated", "1")
	c.addPod("relabelled", "1")
	p := c.startProxy()
	release := p.hold(0)
	c.startBerth(p.flag)
	p.awaitCount(isBinding, 2)
	c.patchPod("annotated", `{"metadata":{"annotations":{"note":"harmless"}}}`)
	c.patchPod("relabelled", `{"metadata":{"labels":{"app":"lonely"}}}`)
	release()
	c.awaitBound("annotated", "only")
	c.awaitUnschedulable("relabelled", "didn't satisfy existing pods anti-affinity rules")
	if events := c.events("annotated", "FailedScheduling"); len(events) > 0 {
		t.Errorf("a harmless change was reported as a failure: %s", events[0].Note)
	}
}

func TestEventsAndStatusesOutlastFailures(t *testing.T) {
	c := newCluster(t)
	c.addNode("only", "1")
	p := c.startProxy()
	isReport := func(r *http.Request) bool { return isNamespacedWrite(r) && !isBinding(r) }
	p.inject(func(w http.ResponseWriter, r *http.Request) bool {
		if isReport(r) && r.Method == http.MethodPost {
			p.detach(r)()
		}
		return isReport(r) && refuse(w, internalError)
	})
	b := c.startBerth(p.flag)
	c.addPod("small", "1")
	c.addPod("large", "2")
	p.awaitCount(isReport, 6)
	p.clearFaults()
	c.awaitUnschedulable("large", "Insufficient cpu")
	b.awaitQuiet()
	c.wantOneScheduledEventEach()
}
