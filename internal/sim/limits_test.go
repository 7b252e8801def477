package sim_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func TestLimits(t *testing.T) {
	_, err := sim.New(simtest.Options()).Load(t.Context(), simtest.Read(t,
		simtest.Workload("Deployment", "a", "0", "replicas: 1000000", ""), simtest.Workload("Deployment", "b", "0", "replicas: 1000000", ""),
		simtest.Workload("StatefulSet", "c", "0", "", "")))
	if _, ok := errors.AsType[*sim.LimitError](err); !ok || !strings.Contains(err.Error(), "StatefulSet default/c: more than 2000000 replicas") {
		t.Errorf("too many replicas: %v", err)
	}

	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.Workload("Deployment", "web", "0", "", ""))
	c.Store().MaxEvents = 50
	_, err = c.Run(t.Context(), simtest.Parse(t, "scale deploy/web --replicas=100"))
	if _, ok := errors.AsType[*sim.LimitError](err); !ok || c.Store().Total.All > 51 {
		t.Errorf("too many events: %v, with %d pods", err, c.Store().Total.All)
	}
}

func TestCancellationStopsAStepAndRollbackMendsIt(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 3), simtest.Workload("Deployment", "web", "0", "replicas: 5", ""))
	before, checkpoint := c.Dump(), c.Checkpoint()
	ctx, cancel := context.WithCancel(t.Context())
	c.Store().Progress = func(int) { cancel() }
	if _, err := c.Run(ctx, simtest.Parse(t, "scale deploy/web --replicas=1000000")); !errors.Is(err, context.Canceled) || c.Store().Total.All > 5000 {
		t.Fatalf("%v, with %d pods", err, c.Store().Total.All)
	}
	c.Rollback(checkpoint)
	simtest.Equal(t, c.Dump(), before)
	c.Must("scale deploy/web --replicas=7")
	c.WantStates("Deployment/web 7/7")
}
