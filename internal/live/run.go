package live

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/live/extender"
	"github.com/berth-sched/berth/internal/live/lease"
	"github.com/berth-sched/berth/internal/live/mirror"
	"github.com/berth-sched/berth/internal/live/serve"
	"github.com/berth-sched/berth/internal/live/writer"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/scheduler/profile"
)

// SchedulerName is the name that berth answers to unless it is given others.
const SchedulerName = "berth"

// GCPercent is the collector setting that suits a process which calls Run. Nearly all of a scheduler's heap lasts,
// and it waits on the API server far more than it computes, so frequent collections cost little and save much.
const GCPercent = 25

// Options configure Run. The zero value schedules for SchedulerName, elects no leader, serves nothing and logs nothing.
type Options struct {
	Profiles []engine.Profile
	// Configuration is only shown, at /configz. By default it has just the profiles' names.
	Configuration *profile.Config
	// Kubernetes is the release to decide as. The default is the API server's, as it is from time to time.
	Kubernetes release.Number
	// Seed breaks ties between nodes.
	Seed   uint64
	Logger *slog.Logger
	// Lease, if set, is held while scheduling.
	Lease *lease.Options
	// InSandbox says that the Leases of the scheduler's names are held on its behalf, and are no sign of a rival.
	InSandbox bool
	// Serving, if set, offers health checks and metrics.
	Serving *serve.Options
	// InitialBackOff and MaxBackOff pace the retries of a pod after errors. The defaults are 1 and 10 seconds.
	InitialBackOff, MaxBackOff time.Duration
	// RetryPending is how often Pending pods are tried although nothing has changed. The default is 5 minutes.
	RetryPending time.Duration
}

func (o Options) withDefaults() Options {
	if len(o.Profiles) == 0 {
		o.Profiles = []engine.Profile{engine.DefaultProfile(SchedulerName)}
	}
	o.Configuration = cmp.Or(o.Configuration, &profile.Config{Profiles: o.Profiles, Source: &configv1.KubeSchedulerConfiguration{}})
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.InitialBackOff = cmp.Or(o.InitialBackOff, time.Second)
	o.MaxBackOff = cmp.Or(o.MaxBackOff, 10*time.Second)
	o.RetryPending = cmp.Or(o.RetryPending, 5*time.Minute)
	return o
}

// Run schedules the cluster's pods until ctx ends. It then finishes the bindings in flight, releases the Lease and
// returns nil. It outlasts any outage of the API server. A config with no QPS is not rate-limited.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	r, err := newReplica(config, options.withDefaults())
	if err != nil {
		return err
	}
	// client-go logs through the context.
	group, ctx := errgroup.WithContext(logr.NewContext(ctx, logr.FromSlogHandler(r.log.Handler())))
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	if options.Serving != nil {
		server, err := serve.Listen(*options.Serving, r.endpoints(ctx), r.log)
		if err != nil {
			return err
		}
		group.Go(func() error { return server.Serve(serving) })
	}
	group.Go(func() error {
		defer stopServing()
		for ctx.Err() == nil {
			if err := r.runTerm(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

// replica is what lasts from one term of leadership to the next.
type replica struct {
	options   Options
	log       *slog.Logger
	config    *rest.Config
	client    kubernetes.Interface
	candidate *lease.Candidate
	metrics   *metrics
	extenders extender.Chain
	// cluster is the latest term's.
	cluster atomic.Pointer[mirror.Mirror]
	// current is nil until the caches are in sync.
	current atomic.Pointer[scheduler]
	leading atomic.Bool
}

func newReplica(config *rest.Config, options Options) (*replica, error) {
	r := &replica{options: options, log: options.Logger, metrics: newMetrics(options.Profiles)}
	r.config = clientConfig(config, r.metrics)
	var err error
	if r.client, err = kubernetes.NewForConfig(r.config); err != nil {
		return nil, err
	}
	// All profiles have the same extenders.
	if r.extenders, err = extender.NewChain(options.Profiles[0].Extenders, r.log); err != nil {
		return nil, err
	}
	if options.Lease != nil {
		r.metrics.leading.WithLabelValues(options.Lease.Name).Set(0)
		r.candidate, err = lease.NewCandidate(r.config, *options.Lease)
	}
	return r, err
}

// runTerm fills a new scheduler's caches, wins the Lease if there is one, and schedules until that is lost or stop ends.
func (r *replica) runTerm(stop context.Context) error {
	var watches sync.WaitGroup
	defer watches.Wait()
	running, finish := context.WithCancel(context.WithoutCancel(stop))
	defer finish()
	cluster := mirror.New(r.client, r.log)
	cluster.KeepWhole = r.extenders.Reads
	r.cluster.Store(cluster)
	watches.Go(func() { cluster.Run(running) })

	r.log.Info("Reading the cluster", "server", r.config.Host)
	s := newScheduler(r.options, cluster, r.extenders, r.metrics)
	if !s.catchUp(stop) {
		return nil
	}
	server, err := serverRelease(stop, r.client)
	if err != nil && stop.Err() == nil {
		r.log.Warn("The API server does not tell its release", "err", err)
	}
	s.follow(server)
	watches.Go(func() { watchRelease(running, r.client, server, s.upgrades) })
	r.log.Info("Caches are in sync", "nodes", len(s.nodes), "pods", len(s.pods))
	r.current.Store(s)
	defer r.current.Store(nil)
	if r.candidate != nil {
		return r.leadIfElected(stop, s)
	}
	w, err := writer.New(r.config)
	if err == nil {
		r.lead(running, stop, s, w)
	}
	return err
}

func (r *replica) lead(term, stop context.Context, s *scheduler, w *writer.Writer) (settled bool) {
	r.leading.Store(true)
	defer r.leading.Store(false)
	var checking sync.WaitGroup
	defer checking.Wait()
	ctx, cancel := context.WithCancel(term)
	defer cancel()
	if !r.options.InSandbox {
		checking.Go(func() { r.checkOtherLeases(ctx) })
	}
	s.watchForRivals()
	return s.lead(term, stop, w)
}

func (r *replica) leadIfElected(stop context.Context, s *scheduler) error {
	term, err := r.campaign(stop, s)
	if term == nil {
		return err
	}
	defer term.Abandon()
	w, err := writer.New(guardedBy(term, r.config))
	if err != nil {
		return err
	}
	leading := r.metrics.leading.WithLabelValues(r.options.Lease.Name)
	leading.Set(1)
	defer leading.Set(0)

	// The last leader's final bindings may not have come down the watch yet.
	s.cluster.RelistPods()
	starting, cancel := context.WithCancel(term.Context())
	defer cancel()
	defer context.AfterFunc(stop, cancel)()
	settled := !s.catchUp(starting) || r.lead(term.Context(), stop, s, w)

	if lost := context.Cause(term.Context()); lost != nil {
		r.log.Error("Stopped scheduling", "err", lost)
	} else if !settled {
		r.log.Warn("Leaving the Lease to expire, since some bindings may still land")
	} else if err := term.Resign(); err != nil {
		r.log.Warn("Cannot release the Lease; it will expire", "err", err)
	}
	return nil
}

// campaign keeps the scheduler's caches current while it waits for the Lease. It returns no term if stop ends first.
func (r *replica) campaign(stop context.Context, s *scheduler) (term *lease.Term, err error) {
	r.log.Info("Standing for election", "identity", r.candidate.Identity())
	decided := make(chan struct{})
	go func() {
		defer close(decided)
		term, err = r.candidate.Campaign(stop, r.noteLeader)
	}()
	s.standBy(decided)
	if err != nil && stop.Err() == nil {
		return nil, fmt.Errorf("leader election: %w", err)
	}
	return term, nil
}
