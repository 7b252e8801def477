package garbage_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/step"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func TestDeletingANamespaceEmptiesIt(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.StorageClass("Immediate"), simtest.Workload("StatefulSet", "db", "0", simtest.ClaimTemplate, ""), simtest.Workload("Deployment", "web", "0", "", ""))
	c.Must("create ns other")
	if _, err := c.Do(t.Context(), "", func(server step.Cluster) step.Result {
		simtest.Equal(t, server.Delete(c.Get(kinds.Namespace, "", "default"), metav1.DeleteOptions{}), nil)
		return step.Result{}
	}); err != nil {
		t.Fatal(err)
	}
	for _, kind := range kinds.All {
		simtest.Equal(t, len(c.List(kind, "default")), 0)
	}
}
