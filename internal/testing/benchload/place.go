package benchload

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// Engine returns an engine with the default profile that knows the cluster and has decided nothing.
func (l *Load) Engine() *engine.Engine {
	return l.EngineWith(engine.DefaultProfile(corev1.DefaultSchedulerName))
}

// EngineWith is Engine with another profile.
func (l *Load) EngineWith(profile engine.Profile) *engine.Engine {
	e := engine.New(engine.Options{Profiles: []engine.Profile{profile}})
	for _, obj := range l.Cluster {
		if pod, ok := obj.(*corev1.Pod); ok {
			e.AddPod(pod)
		} else {
			e.Set(obj)
		}
	}
	return e
}

// Place takes each pod from its object to a reservation. A preemptor's victims leave at once, and it is tried again.
func (l *Load) Place(e *engine.Engine) error {
	for _, pod := range l.Pods {
		p := e.AddPod(pod)
		d := e.Schedule(p)
		if d.Outcome == engine.Preempts {
			e.Nominate(p, d.Node)
			for _, victim := range d.Victims {
				e.RemovePod(victim)
			}
			d = e.Schedule(p)
		}
		if d.Outcome != engine.Fits {
			return fmt.Errorf("%s was not placed: %s", pod.Name, d.Message())
		}
		e.ReserveNode(p, d.Node)
		if _, err := p.ClaimBindings(); err != nil {
			return err
		}
	}
	return nil
}
