package deployment_test

import (
	"cmp"
	"slices"
	"testing"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/workload"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

// setSizes returns the sizes of the ReplicaSets, by revision.
func setSizes(c simtest.Cluster) []int {
	sets := c.List(kinds.ReplicaSet, "")
	slices.SortFunc(sets, func(a, b kinds.Object) int {
		return cmp.Compare(a.GetAnnotations()[workload.RevisionAnnotation], b.GetAnnotations()[workload.RevisionAnnotation])
	})
	var sizes []int
	for _, set := range sets {
		sizes = append(sizes, store.Replicas(set))
	}
	return sizes
}

func TestStalledRolloutsStopAtTheirLimits(t *testing.T) {
	for _, test := range []struct {
		name, spec string
		sizes      []int
	}{
		{"surge rounds up and unavailable down", "replicas: 10", []int{8, 5}},
		{"small", "replicas: 3", []int{3, 1}},
		{"no surge", "replicas: 4, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 2}}", []int{2, 2}},
		{"both round to zero", "replicas: 4, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}}", []int{3, 1}},
		{"recreate", "replicas: 4, strategy: {type: Recreate}", []int{0, 4}},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := simtest.Load(t, simtest.Nodes("a", 1), simtest.Workload("Deployment", "web", "0", test.spec, ""))
			c.Apply(simtest.Workload("Deployment", "web", simtest.TooBig, test.spec, ""))
			simtest.Equal(t, setSizes(c), test.sizes)
		})
	}
}

// The figures are those of the Kubernetes documentation's example of proportional scaling.
func TestProportionalScaling(t *testing.T) {
	const spec = "replicas: 10, strategy: {rollingUpdate: {maxSurge: 3, maxUnavailable: 2}}"
	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.Workload("Deployment", "web", "0", spec, ""))
	c.Apply(simtest.Workload("Deployment", "web", simtest.TooBig, spec, ""))
	simtest.Equal(t, setSizes(c), []int{8, 5})
	c.Must("scale deploy/web --replicas=15")
	simtest.Equal(t, setSizes(c), []int{11, 7})
	c.WantFindings("Stalled: which is Pending")

	c.Apply(simtest.Workload("Deployment", "web", "0", spec, ""))
	simtest.Equal(t, setSizes(c), []int{0, 10}) // The first template is now the newest revision.
	c.WantFindings()
}

func TestPausedDeploymentScalesAndDoesNotRoll(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.Workload("Deployment", "web", "0", "replicas: 2", ""))
	c.Apply(simtest.Workload("Deployment", "web", "1", "replicas: 3, paused: true", ""))
	simtest.Equal(t, setSizes(c), []int{3})
	c.Apply(simtest.Workload("Deployment", "web", "1", "replicas: 3", ""))
	simtest.Equal(t, setSizes(c), []int{0, 3})
}

func TestMinReadySecondsPacesARollout(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.Workload("Deployment", "web", "0", "replicas: 3, minReadySeconds: 20", ""))
	simtest.Equal(t, simtest.Timeline(c.Must("rollout restart deploy/web"), sim.Scheduled, simtest.ByNode), []string{"a1@0", "a1@20", "a1@40"})
}
