package sandbox

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/internal/live/lease"
	"github.com/berth-sched/berth/internal/sandbox/controlplane"
	"github.com/berth-sched/berth/internal/sandbox/programs"
)

// schedulerLeases returns the Leases that go with the names that the sandbox's scheduler serves, but for one that it
// takes itself. The supervisor holds them, so that a `berth run` for such a name stands by. The scheduler could hold
// only one, and would wait for it after a crash.
func (s settings) schedulerLeases() (leases []string) {
	flags := s.ExtraArgs[controlplane.Berth]
	if s.Scheduler == SchedulerStock {
		flags = s.ExtraArgs[programs.Scheduler]
	}
	var config configv1.KubeSchedulerConfiguration
	// The scheduler reports a bad configuration, and flags can have it take any Lease.
	if yaml.Unmarshal([]byte(cmp.Or(s.SchedulerConfig, defaultSchedulerConfig)), &config) != nil ||
		slices.ContainsFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, "--leader-elect") }) {
		return nil
	}
	var names []string
	for _, profile := range config.Profiles {
		names = append(names, ptr.Deref(profile.SchedulerName, v1.DefaultSchedulerName))
	}
	if len(names) == 0 {
		names = []string{v1.DefaultSchedulerName}
	}
	own := lease.NameFor(names...)
	if s.Scheduler == SchedulerStock {
		own = lease.KubeScheduler
	}
	own = cmp.Or(config.LeaderElection.ResourceName, own)
	for _, name := range names {
		if held := lease.NameFor(name); held != own || !ptr.Deref(config.LeaderElection.LeaderElect, false) {
			leases = append(leases, held)
		}
	}
	return leases
}

// holdLease keeps a Lease until the context ends, and then frees it.
func holdLease(ctx context.Context, config *rest.Config, name string) error {
	candidate, err := lease.NewCandidate(config, lease.Options{
		Namespace: metav1.NamespaceSystem, Name: name, Identity: lease.SandboxIdentity,
		Duration: time.Minute, RenewDeadline: 20 * time.Second, RetryPeriod: 10 * time.Second,
	})
	if err != nil {
		return err
	}
	for {
		term, err := candidate.Campaign(ctx, func(string) {})
		if ctx.Err() != nil && term == nil {
			return nil
		} else if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return term.Resign()
		case <-term.Context().Done():
			term.Abandon()
		}
	}
}
