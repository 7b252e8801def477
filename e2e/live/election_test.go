//go:build linux

package live

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/e2e/harness"
)

const leading = `leader_election_master_status{name="kube-scheduler"}`

var (
	// quickElection hands over in seconds. On a busy machine a leader may lose its Lease by accident, and win it back.
	quickElection = []string{"--leader-elect", "--leader-elect-lease-duration=4s", "--leader-elect-renew-deadline=3s", "--leader-elect-retry-period=200ms"}
	// slowElection has a Lease that no test can outwait.
	slowElection = []string{"--leader-elect", "--leader-elect-lease-duration=1h", "--leader-elect-renew-deadline=30m", "--leader-elect-retry-period=200ms"}
)

func isLease(r *http.Request) bool { return strings.Contains(r.URL.Path, "/leases") }

func (c *cluster) holder(name string) string {
	c.Helper()
	lease, err := plane.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(c.ctx, name, get)
	c.must(err)
	return *lease.Spec.HolderIdentity
}

func (c *cluster) giveLeaseTo(holder string) {
	c.Helper()
	patch := fmt.Sprintf(`{"spec":{"holderIdentity":%q,"leaseDurationSeconds":3600}}`, holder)
	c.check(plane.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Patch(c.ctx, "kube-scheduler", types.MergePatchType, []byte(patch), metav1.PatchOptions{}))
}

func TestTerminationFinishesBindingsAndReleasesTheLease(t *testing.T) {
	c := newCluster(t)
	leader, p, release := c.midBurst(slowElection...)
	leader.signal(syscall.SIGTERM)
	leader.awaitLog("Finishing")
	if c.holder("kube-scheduler") == "" {
		t.Error("the Lease was released with bindings in flight")
	}
	release()
	leader.awaitExit()
	if sent, events := p.count(isBinding), len(c.events("", "Scheduled")); events != sent {
		t.Errorf("%d bindings were sent, and %d finished", sent, events)
	}
	c.wantOneScheduledEventEach()
	if holder := c.holder("kube-scheduler"); holder != "" {
		t.Fatalf("the Lease still belongs to %s", holder)
	}
	c.startBerth(slowElection...).wantConsistent()
}

func TestNewLeaderDoesNotTrustALaggingWatch(t *testing.T) {
	c := newCluster(t)
	c.addNode("only", "1")
	c.addPod("humble", "1", selecting("disk", "ssd"))
	leader := c.startBerth(slowElection...)
	leader.awaitMetric(leading, 1)
	p := c.startProxy()
	p.inject(func(_ http.ResponseWriter, r *http.Request) bool { return isPodWatch(r) && stall(r) })
	standby := c.startBerth(append(slowElection, p.flag)...)

	// The standby sees the label that the waiting pod wants, but not the pod that has taken the room.
	c.addPod("unseen", "1")
	c.awaitBound("unseen", "only")
	c.patchNode("only", `{"metadata":{"labels":{"disk":"ssd"}}}`)
	leader.terminate()
	standby.awaitMetric(`scheduler_pending_pods{queue="unschedulable"}`, 1)
	c.awaitUnschedulable("humble", "Insufficient cpu")
}

func TestLeaderStopsWhenItsLeaseIsTaken(t *testing.T) {
	c := newCluster(t)
	c.addNode("only", "1")
	b := c.startBerth(slowElection...)
	b.awaitMetric(leading, 1)
	c.giveLeaseTo("kube-scheduler-on-another-host")
	b.awaitMetric(leading, 0)
	c.addPod("web", "1")
	b.awaitMetric(`scheduler_pending_pods{queue="active"}`, 1)
	c.wantUntouched("web")
	b.awaitLog("holder=kube-scheduler-on-another-host")
	if holder := c.holder("kube-scheduler"); holder != "kube-scheduler-on-another-host" {
		t.Fatalf("the Lease belongs to %q", holder)
	}
	c.giveLeaseTo("")
	c.awaitBound("web", "only")
}

func TestLeaderStopsWhenItCannotRenew(t *testing.T) {
	c := newCluster(t)
	c.addNode("only", "1")
	p := c.startProxy()
	b := c.startBerth(append(quickElection, p.flag)...)
	b.awaitMetric(leading, 1)
	p.inject(func(_ http.ResponseWriter, r *http.Request) bool { return isLease(r) && stall(r) })
	b.awaitMetric(leading, 0)
	c.addPod("web", "1")
	b.awaitMetric(`scheduler_pending_pods{queue="active"}`, 1)
	c.wantUntouched("web")
	p.clearFaults()
	c.awaitBound("web", "only")
}

// A process that was frozen wakes with pods to place, and with an elector that has not yet noticed anything.
func TestPausedLeaderBindsNothingOnWaking(t *testing.T) {
	c := newCluster(t)
	c.addNode("only", "1")
	p := c.startProxy()
	paused := c.startBerth(append(quickElection, p.flag, "--scheduler-name=sleeper")...)
	paused.awaitLog("msg=Scheduling")
	paused.signal(syscall.SIGSTOP)
	p.inject(func(_ http.ResponseWriter, r *http.Request) bool { return isLease(r) && stall(r) })
	c.startBerth(slowElection...).awaitMetric(leading, 1)
	c.addPod("web", "1", scheduledBy("sleeper"))
	paused.signal(syscall.SIGCONT)
	paused.awaitLog("Stopped scheduling")
	if sent := p.count(isBinding); sent > 0 {
		t.Errorf("%d bindings were sent without the Lease", sent)
	}
}

func (c *cluster) bindAsAnother(name, node string) {
	c.Helper()
	c.must(c.pods.Bind(c.ctx, &v1.Binding{ObjectMeta: named(name), Target: v1.ObjectReference{Kind: "Node", Name: node}}, create))
}

func TestARivalIsNoticedAndAPredecessorIsNot(t *testing.T) {
	const pending, foreign = `scheduler_pending_pods{queue="unschedulable"}`, `berth_foreign_bindings_total{profile="default-scheduler"}`
	c := newCluster(t)
	c.addNode("only", "1")
	c.addPod("inherited", "2")
	leader := c.startBerth(slowElection...)
	leader.awaitMetric(pending, 1)
	standby := c.startBerth(slowElection...)
	c.bindAsAnother("inherited", "only")
	leader.awaitMetric(pending, 0)
	leader.wantInLog(map[string]int{"Another scheduler": 0})

	for _, name := range []string{"first", "second"} {
		c.addPod(name, "2")
		c.bindAsAnother(name, "only")
	}
	leader.awaitMetric(foreign, 2)
	leader.wantInLog(map[string]int{"Another scheduler": 1})
	standby.awaitMetric(`scheduler_cache_size{type="pods"}`, 3)
	standby.wantInLog(map[string]int{"Another scheduler": 0})
	// On an older cluster berth rightly warns of the release, and of a right that its stock role lacks.
	if harness.ReleaseIsMatched() {
		standby.wantInLog(map[string]int{"level=WARN": 0})
	}
	if text, err := standby.port.Text(c.ctx, "/metrics/resources"); text != "" || err != nil {
		t.Errorf("a standby reports pods: %v\n%s", err, text)
	}

	c.startBerth().awaitLog("lease=kube-scheduler holder=" + c.holder("kube-scheduler"))
}
