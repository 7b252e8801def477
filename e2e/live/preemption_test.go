//go:build linux

package live

import (
	"net/http"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// twoFullNodes has the cheaper victim on node a.
func (c *cluster) twoFullNodes() {
	c.addNode("a", "2")
	c.addNode("b", "2")
	c.addPod("victim", "2", boundTo("a"), c.priority(1))
	c.addPod("bystander", "2", boundTo("b"), c.priority(2))
}

func (c *cluster) wantRunning(name string) {
	c.Helper()
	if pod := c.pod(name); pod.DeletionTimestamp != nil || condition(pod, v1.DisruptionTarget).Status != "" {
		c.Errorf("pod %s was preempted", name)
	}
}

func TestPreemptsOnceAndHoldsTheRoom(t *testing.T) {
	c := newCluster(t)
	c.addNode("a", "2")
	c.addNode("b", "2")
	c.addPod("victim-1", "1", boundTo("a"), c.priority(1))
	c.addPod("victim-2", "1", boundTo("a"), c.priority(1))
	c.addPod("bystander", "2", boundTo("b"), c.priority(2))
	p := c.startProxy()
	restless := []string{p.flag, "--pod-max-in-unschedulable-pods-duration=100ms"}
	b := c.startBerth(restless...)
	c.addPod("urgent", "2", c.priority(10))
	c.awaitNominated("urgent", "a")
	c.awaitTerminating("victim-1")
	c.awaitTerminating("victim-2")
	b.awaitAttempts(3)

	// Half of the room comes free. Neither this berth nor its successor may give it away, or look for other victims.
	c.removePod("victim-1")
	c.addPod("opportunist", "1")
	c.awaitUnschedulable("opportunist", "2 Insufficient cpu")
	b.terminate()
	c.startBerth(restless...).awaitAttempts(4)
	c.removePod("victim-2")
	c.awaitBound("urgent", "a")
	c.awaitUnschedulable("opportunist", "2 Insufficient cpu")
	c.wantRunning("bystander")
	if evictions, events := p.count(isEviction), len(c.events("", "Preempted")); evictions != 2 || events != 2 {
		t.Errorf("%d evictions and %d events, want 2 of each", evictions, events)
	}
}

func TestDoesNotPreemptAgainWhileTheWatchLags(t *testing.T) {
	c := newCluster(t)
	c.twoFullNodes()
	c.addPod("urgent", "2", c.priority(10))
	c.addPod("hopeless", "9")
	p := c.startProxy()
	p.inject(func(_ http.ResponseWriter, r *http.Request) bool { return isPodWatch(r) && stall(r) })
	b := c.startBerth(p.flag, "--pod-max-in-unschedulable-pods-duration=100ms")
	c.awaitTerminating("victim")
	b.awaitAttempts(4)
	b.awaitMetric("scheduler_preemption_victims_count", 1)
	c.removePod("victim")
	p.clearFaults()
	p.cutWatches()
	c.awaitBound("urgent", "a")
	c.wantRunning("bystander")
}

func TestMoreImportantPodTakesTheNomination(t *testing.T) {
	c := newCluster(t)
	c.addNode("a", "2")
	c.addPod("victim", "2", boundTo("a"))
	c.startBerth()
	c.addPod("urgent", "2", c.priority(10))
	c.awaitNominated("urgent", "a")
	c.awaitTerminating("victim")
	c.addPod("vital", "2", c.priority(20))
	c.awaitNominated("vital", "a")
	c.awaitNominated("urgent", "")
	c.removePod("victim")
	c.awaitBound("vital", "a")
	c.awaitUnschedulable("urgent", "No preemption victims found")
}

func TestPreemptsElsewhereWhenTheNominatedNodeGoes(t *testing.T) {
	c := newCluster(t)
	c.twoFullNodes()
	c.startBerth()
	c.addPod("urgent", "2", c.priority(10))
	c.awaitNominated("urgent", "a")
	c.awaitTerminating("victim")
	c.must(c.Nodes().Delete(c.ctx, "a", immediately))
	c.awaitNominated("urgent", "b")
	c.awaitTerminating("bystander")
	c.removePod("bystander")
	c.awaitBound("urgent", "b")
}

func TestPreemptionRespectsBudgets(t *testing.T) {
	c := newCluster(t)
	c.twoFullNodes()
	c.patchPod("victim", `{"metadata":{"labels":{"app":"guarded"}}}`)
	plane.Kubectl(t, "-n", c.namespace, "create", "pdb", "guarded", "--selector=app=guarded", "--min-available=1")
	c.startBerth()
	c.addPod("urgent", "2", c.priority(10))
	c.awaitTerminating("bystander")
	c.wantRunning("victim")
}

func TestFailedEvictionIsRetried(t *testing.T) {
	c := newCluster(t)
	c.twoFullNodes()
	p := c.startProxy()
	p.inject(func(w http.ResponseWriter, r *http.Request) bool { return isEviction(r) && refuse(w, internalError) })
	c.startBerth(p.flag)
	c.addPod("urgent", "2", c.priority(10))
	p.awaitCount(isEviction, 2)
	p.clearFaults()
	c.awaitTerminating("victim")
	c.removePod("victim")
	c.awaitBound("urgent", "a")
	c.wantRunning("bystander")
}

func TestVictimsNamesakeIsSpared(t *testing.T) {
	c := newCluster(t)
	c.twoFullNodes()
	p := c.startProxy()
	replaced := make(chan struct{})
	p.inject(func(_ http.ResponseWriter, r *http.Request) bool {
		if isEviction(r) {
			select {
			case <-replaced:
			case <-r.Context().Done():
			}
		}
		return false
	})
	b := c.startBerth(p.flag)
	c.addPod("urgent", "2", c.priority(10))
	p.awaitCount(isEviction, 1)
	c.removePod("victim")
	c.addPod("victim", "0", boundTo("b"))
	close(replaced)
	c.awaitBound("urgent", "a")
	b.awaitQuiet()
	c.wantRunning("victim")
}

func TestDeletedPreemptorFreesItsRoom(t *testing.T) {
	c := newCluster(t)
	c.addNode("a", "2")
	c.addPod("victim", "1", boundTo("a"))
	c.startBerth()
	c.addPod("urgent", "2", c.priority(10))
	c.awaitTerminating("victim")
	c.addPod("opportunist", "1")
	c.awaitUnschedulable("opportunist", "Insufficient cpu")
	c.must(c.pods.Delete(c.ctx, "urgent", metav1.DeleteOptions{}))
	c.awaitBound("opportunist", "a")
}
