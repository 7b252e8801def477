package karpenter_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/testing/randompools"
)

const (
	// settleTime outlasts the scheduler's longest backoff, and the 15 seconds after which a claim is bound at the latest.
	settleTime = 30 * time.Second
	// settleRounds is how often Karpenter must have looked at the Pending pods meanwhile. It does so every ten seconds.
	settleRounds = 2
)

// provision lets Karpenter buy nodes for a case until nothing changes any more.
func provision(t *testing.T, given randompools.Case, objectsFile string) outcome {
	c := startCluster(t, given.Types)
	c.Kubectl(t, "create", "-f", objectsFile)
	c.awaitPods(t, given.Objects)
	k := c.startKarpenter(t)

	var (
		last           string
		changed        time.Time
		roundsAtChange int
	)
	for begun := time.Now(); time.Since(begun) < patience; time.Sleep(time.Second) {
		c.removeStartupTaints(t)
		m, all := k.metrics(t), c.outcome()
		rounds, bought := m.sum("karpenter_scheduler_scheduling_duration_seconds_count"), m.sum("karpenter_nodeclaims_created_total")
		// A change that is under way may show in none of the counts, so the wait starts only once it is over.
		if state := fmt.Sprint(all, bought); state != last || rounds == 0 || !c.hasStarted(t, bought) {
			last, changed, roundsAtChange = state, time.Now(), rounds
		}
		if time.Since(changed) > settleTime && (rounds >= roundsAtChange+settleRounds || all.total().Pending == 0) {
			return all.only(given.Compared)
		}
	}
	t.Fatalf("the cluster has not settled after %v:\n%s", patience, c.Kubectl(t, "get", "nodeclaims,pods", "-o", "wide"))
	return nil
}

// hasStarted reports whether every node that was bought is ready for pods, and every pod that has a node runs.
func (c *cluster) hasStarted(t *testing.T, bought int) bool {
	for _, node := range c.nodes() {
		if strings.HasPrefix(node.Spec.ProviderID, "kwok://") && node.Labels["karpenter.sh/initialized"] == "true" {
			c.typeOf(t, node)
			bought--
		}
	}
	return bought <= 0 && !slices.ContainsFunc(c.pods(), func(pod *v1.Pod) bool { return pod.Spec.NodeName != "" && pod.Status.Phase == v1.PodPending })
}

// removeStartupTaints plays the agent that readies a new node.
func (c *cluster) removeStartupTaints(t *testing.T) {
	isStartup := func(taint v1.Taint) bool { return taint.MatchTaint(&randompools.StartupTaint) }
	for _, node := range c.nodes() {
		if node.Labels["karpenter.sh/registered"] != "true" || !slices.ContainsFunc(node.Spec.Taints, isStartup) {
			continue
		}
		node = node.DeepCopy()
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isStartup)
		if _, err := c.Client.CoreV1().Nodes().Update(t.Context(), node, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
			check(t, err)
		}
	}
}

func (c *cluster) outcome() outcome {
	o := outcome{}
	for _, pod := range c.pods() {
		kind := strings.Replace(strings.ToLower(pod.OwnerReferences[0].Kind), "replicaset", "deployment", 1)
		switch workload := kind + "/" + pod.Labels["app"]; {
		case runs(pod):
			o.add(workload, pods{Running: 1})
		case pod.Spec.NodeName == "":
			o.add(workload, pods{Pending: 1})
		}
	}
	return o
}
