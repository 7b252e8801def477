package page

import (
	"testing"

	"github.com/berth-sched/berth/internal/report/digest"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func TestPodsOnALostNodeAreStalled(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 2), simtest.Workload("DaemonSet", "agent", "1", "", ""))
	timeline := NewTimeline()
	timeline.Record(c.Cluster, sim.Result{}, nil)
	timeline.Record(c.Cluster, c.Must("lose nodes a1"), nil)
	if first := timeline.Steps[0].Nodes; len(first) != 2 || len(first[0].Stalled)+len(first[1].Stalled) > 0 {
		t.Errorf("at first got %+v, want two nodes with no stalled pod", first)
	}
	if changed := timeline.Steps[1].Nodes; len(changed) != 1 || changed[0].State != digest.Down || len(changed[0].Stalled) != 1 {
		t.Errorf("then got %+v, want only a1, down and with its pod stalled", changed)
	}
}
