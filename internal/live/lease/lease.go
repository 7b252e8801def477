// Package lease elects one active scheduler among replicas, with the same Lease protocol as kube-scheduler.
package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// Options name the Lease and time the election.
type Options struct {
	Namespace, Name                      string
	Duration, RenewDeadline, RetryPeriod time.Duration
	// Identity is by default the host's name and a random part.
	Identity string
}

// Validate reports settings under which no election could work.
func (o Options) Validate() error {
	if faults := validation.IsDNS1123Subdomain(o.Name); len(faults) > 0 {
		return fmt.Errorf("lease name %q: %s", o.Name, strings.Join(faults, "; "))
	}
	if faults := validation.IsDNS1123Label(o.Namespace); len(faults) > 0 {
		return fmt.Errorf("lease namespace %q: %s", o.Namespace, strings.Join(faults, "; "))
	}
	switch {
	case o.RetryPeriod <= 0:
		return errors.New("the retry period must be positive")
	case float64(o.RenewDeadline) <= leaderelection.JitterFactor*float64(o.RetryPeriod):
		return fmt.Errorf("the renew deadline (%v) must exceed %v times the retry period (%v)", o.RenewDeadline, leaderelection.JitterFactor, o.RetryPeriod)
	case o.Duration.Truncate(time.Second) <= o.RenewDeadline:
		return fmt.Errorf("the lease duration (%v, in whole seconds) must exceed the renew deadline (%v)", o.Duration, o.RenewDeadline)
	}
	return nil
}

// Candidate tries to acquire the Lease, and again each time that it has lost it.
type Candidate struct {
	options  Options
	leases   coordinationv1.LeasesGetter
	identity string
}

// NewCandidate returns a Candidate with a client of its own, so that no rate limit puts a renewal behind bindings.
func NewCandidate(config *rest.Config, options Options) (*Candidate, error) {
	if err := options.Validate(); err != nil {
		return nil, fmt.Errorf("leader election: %w", err)
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	// One request that hangs must leave time for another.
	config.Timeout = max(options.RenewDeadline/2, time.Second)
	config.QPS, config.RateLimiter = -1, nil
	leases, err := coordinationv1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Candidate{options: options, leases: leases, identity: cmp.Or(options.Identity, host+"_"+string(uuid.NewUUID()))}, nil
}

// Identity is the name under which the candidate holds the Lease.
func (c *Candidate) Identity() string { return c.identity }

// Campaign waits until the Lease is won or ctx ends. The term outlives ctx, so that work can be finished under it.
// The caller must end it with Resign or Abandon. heldBy is told of each other holder, from any goroutine.
func (c *Candidate) Campaign(ctx context.Context, heldBy func(identity string)) (*Term, error) {
	term := newTerm(context.WithoutCancel(ctx), c.options, &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: c.options.Namespace, Name: c.options.Name},
		Client:     c.leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: c.identity},
	})
	won := make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          observedLock{Interface: term.lock, term: term},
		LeaseDuration: c.options.Duration, RenewDeadline: c.options.RenewDeadline, RetryPeriod: c.options.RetryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(won) },
			OnNewLeader: func(identity string) {
				if identity != "" && identity != c.identity {
					heldBy(identity)
				}
			},
			OnStoppedLeading: func() { term.end(errNotRenewed) },
		},
	})
	if err != nil {
		term.end(err)
		return nil, err
	}
	term.electing.Go(func() { elector.Run(term.ctx) })
	select {
	case <-won:
		return term, nil
	case <-term.ctx.Done():
		return term, nil
	case <-ctx.Done():
		// The Lease may have been won in this very moment.
		return nil, errors.Join(ctx.Err(), term.Resign())
	}
}
