package cli

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/internal/live/lease"
)

type electionFlags struct {
	enabled bool
	lock    string
	lease   lease.Options
}

func (f *electionFlags) register(set *pflag.FlagSet) {
	set.BoolVar(&f.enabled, "leader-elect", true, "schedule only while holding a Lease")
	set.StringVar(&f.lease.Name, "leader-elect-resource-name", "", "the Lease (default kube-scheduler when serving default-scheduler, otherwise berth or berth-NAME)")
	set.StringVar(&f.lease.Namespace, "leader-elect-resource-namespace", metav1.NamespaceSystem, "the Lease's namespace")
	set.StringVar(&f.lock, "leader-elect-resource-lock", "leases", "the kind of lock; there is only leases")
	set.DurationVar(&f.lease.Duration, "leader-elect-lease-duration", 15*time.Second, "how long others wait for a silent leader")
	set.DurationVar(&f.lease.RenewDeadline, "leader-elect-renew-deadline", 10*time.Second, "how long a leader tries to renew before it stops")
	set.DurationVar(&f.lease.RetryPeriod, "leader-elect-retry-period", 2*time.Second, "how often the Lease is renewed or tried for")
}

func (f *electionFlags) override(set *pflag.FlagSet, file *configv1.KubeSchedulerConfiguration, schedulers []string) {
	election := &file.LeaderElection
	election.LeaderElect = setting(set, "leader-elect", &f.enabled, election.LeaderElect)
	election.ResourceLock = setting(set, "leader-elect-resource-lock", f.lock, election.ResourceLock)
	election.ResourceName = cmp.Or(f.lease.Name, election.ResourceName, lease.NameFor(schedulers...))
	election.ResourceNamespace = setting(set, "leader-elect-resource-namespace", f.lease.Namespace, election.ResourceNamespace)
	election.LeaseDuration.Duration = setting(set, "leader-elect-lease-duration", f.lease.Duration, election.LeaseDuration.Duration)
	election.RenewDeadline.Duration = setting(set, "leader-elect-renew-deadline", f.lease.RenewDeadline, election.RenewDeadline.Duration)
	election.RetryPeriod.Duration = setting(set, "leader-elect-retry-period", f.lease.RetryPeriod, election.RetryPeriod.Duration)
}

// leaseOptions reads a configuration that the flags have overridden. It returns nil if no leader is to be elected.
func leaseOptions(file *configv1.KubeSchedulerConfiguration, schedulers []string) (*lease.Options, error) {
	election := file.LeaderElection
	if !*election.LeaderElect {
		return nil, nil
	}
	if election.ResourceLock != "leases" {
		return nil, fmt.Errorf("leader election: the resource lock must be leases, not %q", election.ResourceLock)
	}
	options := &lease.Options{
		Name: election.ResourceName, Namespace: election.ResourceNamespace,
		Duration: election.LeaseDuration.Duration, RenewDeadline: election.RenewDeadline.Duration, RetryPeriod: election.RetryPeriod.Duration,
	}
	if err := options.Validate(); err != nil {
		return nil, fmt.Errorf("leader election: %w", err)
	}
	if options.Name == lease.KubeScheduler && options.Namespace == metav1.NamespaceSystem && !slices.Contains(schedulers, v1.DefaultSchedulerName) {
		return nil, fmt.Errorf("leader election: holding kube-scheduler's Lease without serving %s would leave its pods with no scheduler; "+
			"name another Lease, or add --scheduler-name %[1]s", v1.DefaultSchedulerName)
	}
	return options, nil
}
