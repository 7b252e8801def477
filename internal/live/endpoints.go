package live

import (
	"context"
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/live/serve"
	"github.com/berth-sched/berth/internal/scheduler/profile"
)

// endpoints are what the replica serves. Checks that kube-scheduler has too go by its names.
func (r *replica) endpoints(stop context.Context) serve.Endpoints {
	return serve.Endpoints{
		Live: []serve.Check{
			{Name: "ping", Run: func() error { return nil }},
			{Name: "scheduling-loop", Run: r.checkProgress},
		},
		Ready: []serve.Check{
			{Name: "rights", Run: r.checkRights},
			{Name: "sched-handler-sync", Run: r.checkSync},
			{Name: "shutdown", Run: func() error {
				if stop.Err() != nil {
					return errors.New("the scheduler is stopping")
				}
				return nil
			}},
		},
		Metrics: r.metrics.handler(), Pods: r.podsIfLeading, Config: r.configuration,
	}
}

func (r *replica) checkProgress() error {
	if s := r.current.Load(); s != nil {
		return s.checkProgress()
	}
	return nil
}

func (r *replica) checkRights() error {
	if cluster := r.cluster.Load(); cluster != nil {
		if missing := cluster.MissingRights(); len(missing) > 0 {
			return fmt.Errorf("rights are missing: %v", missing)
		}
	}
	return nil
}

func (r *replica) checkSync() error {
	if r.current.Load() == nil {
		return errors.New("the caches are not in sync")
	}
	return nil
}

// podsIfLeading gives none on a standby, so that a sum over the replicas counts each pod once.
func (r *replica) podsIfLeading() []*v1.Pod {
	if !r.leading.Load() {
		return nil
	}
	return r.cluster.Load().Pods()
}

func (r *replica) configuration() (*profile.Completed, error) {
	kubernetes := release.Oldest
	if known := r.metrics.kubernetes.Load(); known != nil {
		kubernetes = *known
	}
	return r.options.Configuration.Complete(kubernetes)
}
