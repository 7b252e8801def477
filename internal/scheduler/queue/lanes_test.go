package queue_test

import (
	"strings"
	"testing"
	"time"

	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/scheduler/queue"
)

func TestABusyLaneHoldsOnlyItsPodsAndKeepsTheirOrder(t *testing.T) {
	f := newFixture(t)
	f.addNode("node", 10)
	f.UseLanes(func(p *engine.Pod) (lanes queue.Lanes) {
		for i, name := range []string{"gpu", "disk"} {
			if strings.Contains(p.Object().Name, name) {
				lanes |= queue.Lane(i)
			}
		}
		return lanes
	})
	for _, name := range []string{"gpu-1", "disk-1", "gpu-and-disk", "disk-2", "plain"} {
		f.add(name, 0)
	}
	f.SetBusy(queue.Lane(0))
	f.expectTries("disk-1", "plain")
	f.add("gpu-urgent", 1)
	f.SetBusy(0)
	f.expectTries("gpu-urgent", "gpu-1", "gpu-and-disk", "disk-2")
}

func TestABackOffPassesWhileAPodIsParked(t *testing.T) {
	f, now := newFixture(t), time.Unix(100, 0)
	f.addNode("node", 10)
	refused := f.add("refused", 0)
	f.add("next", 0)
	f.Pop()
	f.MoveBehind(refused)
	f.StartBackOff(refused, now)
	if f.AwaitBackOff(refused, now.Add(time.Second)) || !f.AwaitBackOff(refused, now.Add(time.Millisecond)) {
		t.Fatal("the back-off does not last a second")
	}
	f.Advance(now.Add(time.Second))
	f.expectTries("next", "refused")
}
