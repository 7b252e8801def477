package sandbox_test

import (
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/e2e/harness"
)

var (
	benchNodes = flag.Int("nodes", 1000, "nodes in BenchmarkLargeCluster")
	benchPods  = flag.Int("pods", 10000, "pods in BenchmarkLargeCluster")
)

// BenchmarkUp times `berth sandbox up --nodes 3`, beside the part of it that berth cannot shorten: starting etcd and
// an API server.
func BenchmarkUp(b *testing.B) {
	harness.BerthPath(b)
	harness.Start(b, harness.Options{}).Close() // installs the programs, and reads them into the page cache
	var up, bare time.Duration
	for b.Loop() {
		start := time.Now()
		plane := harness.Start(b, harness.Options{})
		bare += time.Since(start)
		plane.Close()

		start = time.Now()
		s := harness.StartSandbox(b, "--nodes", "3")
		up += time.Since(start)
		harness.MustRun(b, s.Sandbox(b, "down"))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(up.Seconds()/float64(b.N), "s-to-usable")
	b.ReportMetric(up.Seconds()/bare.Seconds(), "x-bare-api-server")
}

// BenchmarkLargeCluster runs Deployments on a large sandbox, and fails if a node ever turns NotReady.
func BenchmarkLargeCluster(b *testing.B) {
	harness.BerthPath(b)
	for b.Loop() {
		start := time.Now()
		s := harness.StartSandbox(b, "--nodes", strconv.Itoa(*benchNodes))
		usable := time.Now()
		b.ReportMetric(usable.Sub(start).Seconds(), "s-to-usable")

		var deployments strings.Builder
		for left := *benchPods; left > 0; left -= 100 {
			fmt.Fprintf(&deployments, "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: app-%[1]d}, spec: {replicas: %d, selector: {matchLabels: {app: app-%[1]d}},"+
				" template: {metadata: {labels: {app: app-%[1]d}}, spec: {%[3]s}}}}\n", left, min(left, 100), needs("100m"))
		}
		s.Apply(b, deployments.String())

		// The watch goes on for longer than the node controller's grace period after the last pod has started.
		var allReady time.Time
		var oldestLease time.Duration
		for ; allReady.IsZero() || time.Since(allReady) < time.Minute; time.Sleep(2 * time.Second) {
			oldestLease = max(oldestLease, oldestLeaseAge(b, s))
			if ready := readyReplicas(b, s); ready == *benchPods && allReady.IsZero() {
				allReady = time.Now()
			} else if time.Since(usable) > 20*time.Minute {
				b.Fatalf("only %d pods are ready", ready)
			}
		}
		checkAlwaysReady(b, s, usable)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(allReady.Sub(usable).Seconds(), "s-to-all-running")
		b.ReportMetric(oldestLease.Seconds(), "s-oldest-lease")
		harness.MustRun(b, s.Sandbox(b, "down"))
	}
}

func readyReplicas(b *testing.B, s *harness.Sandbox) (ready int) {
	deployments, err := s.Client.AppsV1().Deployments(metav1.NamespaceDefault).List(b.Context(), metav1.ListOptions{ResourceVersion: "0"})
	must(b, err)
	for _, deployment := range deployments.Items {
		ready += int(deployment.Status.ReadyReplicas)
	}
	return ready
}

func oldestLeaseAge(b *testing.B, s *harness.Sandbox) (oldest time.Duration) {
	asked := time.Now()
	leases, err := s.Client.CoordinationV1().Leases(v1.NamespaceNodeLease).List(b.Context(), metav1.ListOptions{ResourceVersion: "0"})
	must(b, err)
	for _, lease := range leases.Items {
		oldest = max(oldest, asked.Sub(lease.Spec.RenewTime.Time))
	}
	return oldest
}

// checkAlwaysReady relies on the time of transition, which a node that was NotReady for a moment would have moved.
func checkAlwaysReady(b *testing.B, s *harness.Sandbox, since time.Time) {
	nodes, err := s.Client.CoreV1().Nodes().List(b.Context(), metav1.ListOptions{})
	must(b, err)
	steady := 0
	for _, node := range nodes.Items {
		for _, c := range node.Status.Conditions {
			if c.Type == v1.NodeReady && c.Status == v1.ConditionTrue && !c.LastTransitionTime.After(since) {
				steady++
			}
		}
	}
	if steady != *benchNodes {
		b.Errorf("only %d of %d nodes were Ready throughout", steady, *benchNodes)
	}
}
