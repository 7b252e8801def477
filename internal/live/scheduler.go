package live

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/live/extender"
	"github.com/berth-sched/berth/internal/live/mirror"
	"github.com/berth-sched/berth/internal/live/writer"
	"github.com/berth-sched/berth/internal/scheduler/cycle"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/scheduler/queue"
)

const (
	// drainTimeout leaves time to release the Lease within a pod's default grace period of 30 seconds.
	drainTimeout = 20 * time.Second
	// longestTurn is how long the loop may be busy with one turn before the process counts as stuck.
	longestTurn = 2 * time.Minute
)

// The -v levels of kube-scheduler's messages about each pod.
const (
	levelOutcome = slog.Level(-2)
	levelDetail  = slog.Level(-4)
)

// scheduler is the state of one term. All of it but busySince belongs to the goroutine that runs its loop.
type scheduler struct {
	options Options
	log     *slog.Logger
	metrics *metrics
	cluster *mirror.Mirror
	engine  *engine.Engine
	queue   *queue.Queue
	cycle   cycle.Cycle

	extenders extenders

	pods           map[types.UID]*pod
	nodes          map[string]*v1.Node
	volumes        map[string]*v1.PersistentVolume
	claims         map[cache.ObjectName]*v1.PersistentVolumeClaim
	resourceClaims resourceClaims

	// boundPods counts the pods that the cluster shows on a node.
	boundPods int
	// reserved are the pods that have a binding, and nominees those for which this term has had to preempt.
	reserved, nominees map[*pod]struct{}
	// storageChanged says that the pods that wait for their volumes are due to be checked.
	storageChanged bool
	// nominatesForVolumes tells autoscalers where such a pod is going, if the API server will clear that on binding.
	nominatesForVolumes bool
	// upgrades brings the API server's release when it has changed.
	upgrades chan release.Number

	// Set while leading.
	writer  *writer.Writer
	outbox  *writer.Outbox
	tasks   *tasks
	foreign *foreignBindings

	busySince atomic.Pointer[time.Time]
}

func newScheduler(options Options, cluster *mirror.Mirror, chain extender.Chain, m *metrics) *scheduler {
	e := engine.New(engine.Options{Profiles: callingExtenders(options.Profiles), Seed: options.Seed})
	q := queue.New(e)
	q.SetBackOff(options.InitialBackOff, options.MaxBackOff)
	m.unschedulable.Reset()
	s := &scheduler{
		options: options, log: options.Logger, metrics: m, cluster: cluster, engine: e, queue: q,
		pods: map[types.UID]*pod{}, nodes: map[string]*v1.Node{},
		volumes: map[string]*v1.PersistentVolume{}, claims: map[cache.ObjectName]*v1.PersistentVolumeClaim{},
		resourceClaims: newResourceClaims(),
		reserved:       map[*pod]struct{}{}, nominees: map[*pod]struct{}{}, upgrades: make(chan release.Number),
		extenders: extenders{chain: chain, refused: map[*pod]struct{}{}},
	}
	if len(chain) > 0 {
		q.UseLanes(s.extenders.lanesOfPod)
	}
	s.cycle = cycle.Cycle{Engine: e, Queue: q, Effects: &effects{scheduler: s}, Now: time.Now}
	return s
}

// catchUp applies changes until the mirror is in sync. It returns false if ctx ends first.
func (s *scheduler) catchUp(ctx context.Context) bool {
	for {
		select {
		case update := <-s.cluster.Updates():
			s.apply(update)
			if update.InSync {
				s.publishSizes()
				return true
			}
		case <-ctx.Done():
			return false
		}
	}
}

// standBy applies changes, and decides nothing.
func (s *scheduler) standBy(until <-chan struct{}) {
	for {
		select {
		case update := <-s.cluster.Updates():
			s.apply(update)
			s.publishSizes()
		case server := <-s.upgrades:
			s.follow(server)
		case <-until:
			return
		}
	}
}

// lead schedules until the term ends, which cuts every write short, or until stop ends, which lets them finish.
// It reports whether they all did.
func (s *scheduler) lead(term, stop context.Context, w *writer.Writer) (settled bool) {
	ctx, cancel := context.WithCancel(term)
	s.writer, s.outbox, s.tasks = w, writer.NewOutbox(s.noteDropped), newTasks(ctx)
	var sending sync.WaitGroup
	sending.Go(func() { s.outbox.Run(ctx) })
	s.metrics.outbox.Store(s.outbox)
	defer func() {
		cancel()
		s.tasks.wait()
		sending.Wait()
		s.metrics.outbox.Store(nil)
	}()

	s.log.Info("Scheduling")
	s.loop(ctx, stop)
	draining, giveUp := context.WithTimeout(ctx, drainTimeout)
	defer giveUp()
	return s.drain(draining)
}

func (s *scheduler) loop(ctx, stop context.Context) {
	retryPending := time.NewTicker(s.options.RetryPending)
	defer retryPending.Stop()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-stop.Done():
			return
		case update := <-s.cluster.Updates():
			s.apply(update)
		case finish := <-s.tasks.results:
			finish()
		case server := <-s.upgrades:
			s.follow(server)
		case <-retryPending.C:
			s.queue.WakeAll()
			s.refreshEvents()
		case <-timer.C:
		}
		if next, due := s.turn(); due {
			timer.Reset(time.Until(next))
		}
	}
}

// turn applies the changes and results that have arrived, then decides. It returns when the next turn is due even if nothing more happens.
func (s *scheduler) turn() (next time.Time, due bool) {
	now := time.Now()
	s.busySince.Store(&now)
	defer s.busySince.Store(nil)
	defer s.publishSizes()
	// Only what is there already, so that a stream of changes cannot put decisions off for ever.
	for range len(s.cluster.Updates()) {
		s.apply(<-s.cluster.Updates())
	}
	for range len(s.tasks.results) {
		(<-s.tasks.results)()
	}
	s.checkVolumes()
	s.checkClaims()
	s.queue.Advance(now)
	more := s.decideSome()
	// A turn that ran out of time leaves room in the window, but the next one will fill it.
	s.outbox.Hold(!s.tasks.hasRoom() || more && s.tasks.running > 0)
	if more {
		return now, true
	}
	return s.queue.Advance(now)
}

// drain waits for the tasks in flight, then for the events and statuses. Pods that wait for volumes or devices are left to the next leader.
func (s *scheduler) drain(ctx context.Context) (settled bool) {
	if ctx.Err() == nil {
		s.log.Info("Finishing", "bindingsAndEvictions", s.tasks.running, "eventsAndStatuses", s.outbox.Len())
	}
	for s.tasks.running > 0 {
		select {
		case update := <-s.cluster.Updates():
			s.apply(update)
		case finish := <-s.tasks.results:
			finish()
		case <-ctx.Done():
			return false
		}
	}
	s.outbox.Flush(ctx)
	return true
}

// checkProgress may be called from any goroutine.
func (s *scheduler) checkProgress() error {
	if since := s.busySince.Load(); since != nil && time.Since(*since) > longestTurn {
		return fmt.Errorf("the scheduler has been stuck since %s", since.Format(time.RFC3339))
	}
	return nil
}

func (s *scheduler) logPod(level slog.Level, message string, p *pod, attributes ...slog.Attr) {
	if ctx := context.Background(); s.log.Enabled(ctx, level) {
		s.log.LogAttrs(ctx, level, message, append([]slog.Attr{slog.String("pod", p.name())}, attributes...)...)
	}
}
