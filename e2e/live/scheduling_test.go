//go:build linux

package live

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

func TestBurst(t *testing.T) {
	c := newCluster(t)
	b := c.startBerth()
	c.addBurst()
	b.wantConsistent()
	c.wantSpreadEven()
	c.wantOneScheduledEventEach()
}

// The periodic retry comes after five minutes, which is beyond the tests' patience: only the change can wake the pod.
func TestRetriesWhenSomethingCouldHelp(t *testing.T) {
	c := newCluster(t)
	c.startBerth()
	tainted := func(n *v1.Node) { n.Spec.Taints = []v1.Taint{{Key: "busy", Effect: v1.TaintEffectNoSchedule}} }
	// Each case has a node and a pod of its own name. The pod can go nowhere else.
	try := func(name, saying string, help func(), changes ...podChange) {
		t.Helper()
		c.addPod(name, "1", append([]podChange{selecting(v1.LabelHostname, name)}, changes...)...)
		c.awaitUnschedulable(name, saying)
		help()
		c.awaitBound(name, name)
	}
	affinity := func(app string, namespaces *metav1.LabelSelector) podChange {
		return func(p *v1.Pod) {
			p.Spec.Affinity = &v1.Affinity{PodAffinity: &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{
				{TopologyKey: v1.LabelHostname, LabelSelector: appSelector(app), NamespaceSelector: namespaces},
			}}}
		}
	}

	try("node", "no nodes available", func() { c.addNode("node", "1") })

	c.addNode("label", "1")
	try("label", "didn't match Pod's node affinity/selector", func() { c.patchNode("label", `{"metadata":{"labels":{"disk":"ssd"}}}`) }, selecting("disk", "ssd"))

	c.addNode("taint", "1", tainted)
	try("taint", "untolerated taint", func() { c.patchNode("taint", `{"spec":{"taints":null}}`) })

	c.addNode("cordon", "1", func(n *v1.Node) { n.Spec.Unschedulable = true })
	try("cordon", "were unschedulable", func() { c.patchNode("cordon", `{"spec":{"unschedulable":false}}`) })

	c.addNode("grown", "500m")
	try("grown", "Insufficient cpu", func() { c.patchNode("grown", `{"status":{"allocatable":{"cpu":"1"}}}`, "status") })

	c.addNode("deleted", "1")
	c.addPod("deleted-hog", "1", boundTo("deleted"), scheduledBy("another"))
	try("deleted", "Insufficient cpu", func() { c.removePod("deleted-hog") })

	c.addNode("finished", "1")
	c.addPod("finished-hog", "1", boundTo("finished"))
	try("finished", "Insufficient cpu", func() { c.patchPod("finished-hog", `{"status":{"phase":"Succeeded"}}`, "status") })

	c.addNode("friend", "1")
	try("friend", "pod affinity rules", func() { c.addPod("the-friend", "0", boundTo("friend"), labelled("friend")) }, affinity("friend", nil))

	c.addNode("namespace", "1")
	c.addPod("peer", "0", boundTo("namespace"), labelled("peer"))
	try("namespace", "pod affinity rules", func() {
		c.check(c.Namespaces().Patch(c.ctx, c.namespace, types.MergePatchType, []byte(`{"metadata":{"labels":{"team":"a"}}}`), metav1.PatchOptions{}))
	}, affinity("peer", &metav1.LabelSelector{MatchLabels: map[string]string{"team": "a"}}))

	c.addNode("claim", "1")
	c.addClass("local", "kubernetes.io/no-provisioner")
	c.addLocalVolume("disk", "claim")
	try("claim", `persistentvolumeclaim "data" not found`, func() { c.addClaim("data", "local") }, mounting("data"))

	c.addNode("toleration", "1", tainted)
	try("toleration", "untolerated taint", func() {
		patch := `[{"op":"add","path":"/spec/tolerations/-","value":{"key":"busy","operator":"Exists"}}]`
		c.check(c.pods.Patch(c.ctx, "toleration", types.JSONPatchType, []byte(patch), metav1.PatchOptions{}))
	})
}

func TestGatedPodWaitsInSilence(t *testing.T) {
	c := newCluster(t)
	c.addNode("only", "1")
	p := c.startProxy()
	b := c.startBerth(p.flag)
	c.addPod("gated", "1", func(p *v1.Pod) { p.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: "example.com/quota"}} })
	b.awaitMetric(`scheduler_pending_pods{queue="gated"}`, 1)
	b.awaitQuiet()
	if writes := p.count(isNamespacedWrite); writes > 0 {
		t.Errorf("%d writes for a gated pod", writes)
	}
	c.patchPod("gated", `{"spec":{"schedulingGates":null}}`)
	c.awaitBound("gated", "only")
}

func TestWritesNothingTwice(t *testing.T) {
	c := newCluster(t)
	c.addNode("only", "1")
	c.addPod("large", "2")
	p := c.startProxy()
	// The second berth finds it all written by the first.
	for range 2 {
		b := c.startBerth(p.flag, "--pod-max-in-unschedulable-pods-duration=200ms")
		c.awaitUnschedulable("large", "0/1 nodes are available: 1 Insufficient cpu.")
		b.awaitQuiet()
		before := p.count(isNamespacedWrite)
		b.awaitAttempts(3)
		b.terminate()
		if after, events := p.count(isNamespacedWrite), c.events("large", "FailedScheduling"); after != before || len(events) != 1 {
			t.Fatalf("%d more writes, and %d events", after-before, len(events))
		}
	}
}

func TestPlacesByPriorityOnceAllIsRead(t *testing.T) {
	c := newCluster(t)
	c.addNode("only", "2")
	c.addPod("a-humble", "1")
	c.addPod("b-important", "1", c.priority(10))
	c.addPod("c-running", "1", boundTo("only"), c.priority(10))
	p := c.startProxy()
	p.inject(func(w http.ResponseWriter, r *http.Request) bool {
		return strings.HasSuffix(r.URL.Path, "/poddisruptionbudgets") && refuse(w, apierrors.NewForbidden(schema.GroupResource{}, "", nil))
	})
	b := c.launch("--scheduler-name=default-scheduler", "--leader-elect=false", p.flag)
	p.awaitCount(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/poddisruptionbudgets") }, 3)
	for path, want := range map[string]int{"/readyz": http.StatusInternalServerError, "/livez": http.StatusOK} {
		if status, _, err := b.port.Get(c.ctx, path); status != want {
			t.Errorf("%s: %d, %v; want %d", path, status, err, want)
		}
	}
	c.wantUntouched("b-important")
	p.clearFaults()
	c.awaitBound("b-important", "only")
	c.awaitUnschedulable("a-humble", "Insufficient cpu")
}

func TestUnsupportedPodSaysWhy(t *testing.T) {
	c := newCluster(t)
	c.addNode("only", "1")
	c.startBerth("--kubernetes-version=1.33") // It has devices only through a beta API.
	c.addPod("gpu", "1", claiming("gpu"))
	if len(c.pod("gpu").Spec.ResourceClaims) == 0 {
		t.Skip("this release of Kubernetes drops resource claims from pods")
	}
	c.awaitPending("gpu", "Unsupported", "resource claim")
	c.awaitEvent("gpu", "FailedScheduling", "resource claim")
}

func TestPodThatIsBeingDeletedIsLeftAlone(t *testing.T) {
	c := newCluster(t)
	b := c.startBerth()
	c.addPod("doomed", "1", func(p *v1.Pod) { p.Finalizers = []string{"example.com/hold"} })
	defer c.patchPod("doomed", `{"metadata":{"finalizers":null}}`)
	c.awaitUnschedulable("doomed", "no nodes")
	c.removePod("doomed")
	c.awaitEvent("doomed", "FailedScheduling", fmt.Sprintf("skip schedule deleting pod: %s/doomed", c.namespace))
	c.addNode("only", "1")
	c.addPod("web", "1")
	c.awaitBound("web", "only")
	b.awaitMetric(`scheduler_schedule_attempts_total{profile="default-scheduler",result="error"}`, 0)
}

// Default spreading reads the selector of the pods' ReplicaSet, so that must survive stripping.
func TestSpreadsADeployment(t *testing.T) {
	c := newCluster(t)
	c.addNode("large", "64")
	c.addNode("small", "1")
	c.startBerth()
	plane.Kubectl(t, "-n", c.namespace, "create", "deployment", "web", "--image=web", "--replicas=0")
	defer plane.Kubectl(t, "-n", c.namespace, "delete", "deployments,replicasets", "--all")
	plane.Kubectl(t, "-n", c.namespace, "scale", "deployment", "web", "--replicas=6")
	c.eventually(func() error {
		onNode := map[string]int{}
		for _, pod := range c.allPods() {
			onNode[pod.Spec.NodeName]++
		}
		if onNode["large"]+onNode["small"] != 6 || onNode["small"] == 0 {
			return fmt.Errorf("the replicas are on %v", onNode)
		}
		return nil
	})
}
