package live

import (
	"context"
	"log/slog"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/live/lease"
)

// A rival is a second active scheduler for one of this one's names. Each can give a node's last room to another pod.
// Nothing in Kubernetes says who serves a name, so there are two signs: a Lease, and pods that something else binds.

const (
	// lateBindings is how long after a hand-over the last leader's bindings may still land.
	lateBindings = 2 * time.Minute
	// rivalReminder is the least time between two warnings of bindings.
	rivalReminder = 10 * time.Minute

	sandboxAdvice = "give berth run another --scheduler-name, or the sandbox a --config without this one"
)

// foreignBindings is what a leader needs to tell a rival's bindings from its predecessor's.
type foreignBindings struct {
	began, warned time.Time
	// inherited are the pods that were pending when the term began.
	inherited map[types.UID]bool
}

// watchForRivals is called when the scheduler is about to lead.
func (s *scheduler) watchForRivals() {
	s.foreign = &foreignBindings{began: time.Now(), inherited: map[types.UID]bool{}}
	for uid, p := range s.pods {
		if p.pending != nil {
			s.foreign.inherited[uid] = true
		}
	}
}

// noteForeignBinding is told of a pending pod that the cluster shows on a node to which this scheduler did not send it.
// It goes on scheduling: a person may have bound the pod, and two schedulers that both gave way would leave none.
func (s *scheduler) noteForeignBinding(p *pod) {
	f := s.foreign
	if f == nil {
		return // To a standby, every binding is another's.
	}
	if time.Since(f.began) > lateBindings {
		f.inherited = nil
	}
	if f.inherited[p.seen.UID] {
		return
	}
	name := p.seen.Spec.SchedulerName
	s.metrics.foreignBindings.WithLabelValues(name).Inc()
	if time.Since(f.warned) > rivalReminder {
		f.warned = time.Now()
		s.log.Warn("Another scheduler seems to serve this name, since it bound a pod; two can over-commit nodes",
			"schedulerName", name, "pod", p.name(), "node", p.seen.Spec.NodeName)
	}
}

// checkOtherLeases looks at the Leases that go with the scheduler's names, but for the one that it holds.
// One that it may not read tells nothing.
func (r *replica) checkOtherLeases(ctx context.Context) {
	for _, profile := range r.options.Profiles {
		name := lease.NameFor(profile.SchedulerName)
		if own := r.options.Lease; own != nil && own.Name == name && own.Namespace == metav1.NamespaceSystem {
			continue
		}
		found, err := r.client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
		if err != nil || found.Spec.RenewTime == nil {
			continue
		}
		holder, duration := ptr.Deref(found.Spec.HolderIdentity, ""), time.Duration(ptr.Deref(found.Spec.LeaseDurationSeconds, 0))*time.Second
		if holder == "" || time.Since(found.Spec.RenewTime.Time) > duration {
			continue
		}
		attributes := []slog.Attr{slog.String("schedulerName", profile.SchedulerName), slog.String("lease", name), slog.String("holder", holder)}
		if holder == lease.SandboxIdentity {
			attributes = append(attributes, slog.String("advice", sandboxAdvice))
		}
		r.log.LogAttrs(ctx, slog.LevelWarn, "Another scheduler seems to serve this name, since it holds its Lease; two can over-commit nodes", attributes...)
	}
}

// noteLeader is told who else holds the Lease that this replica stands for.
func (r *replica) noteLeader(holder string) {
	if name := r.options.Lease.Name; holder == lease.SandboxIdentity {
		r.log.Warn("Another scheduler serves this name: the sandbox's own. Standing by", "lease", name, "advice", sandboxAdvice)
	} else {
		r.log.Info("Standing by while the Lease is held", "lease", name, "holder", holder)
	}
}
