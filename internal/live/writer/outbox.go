package writer

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
)

const (
	workersPerQueue = 32
	// outboxCapacity bounds memory while the API server takes no writes. It is two for each pod of the largest supported cluster.
	outboxCapacity = 300_000
	// longestHold is how long a write gives way to bindings. Autoscalers and people wait to hear why a pod is Pending.
	longestHold = 10 * time.Second
	// longestRoutineHold is longer, but leaves no more events than a scheduler that is told to stop has the time to write.
	longestRoutineHold = 20 * time.Second
	// longestRetry is how long a write is retried.
	longestRetry = 15 * time.Minute
)

var errOutboxFull = errors.New("too many writes are waiting")

// Key names a write. A later write with the same key replaces one that still waits.
type Key struct {
	Pod   types.UID
	Topic string
	// Routine marks a write that only says that all went well.
	Routine bool
}

// A writeQueue has workers of its own, so that its writes never wait behind those that are held for longer.
type writeQueue struct {
	workqueue.TypedRateLimitingInterface[Key]
	longestHold time.Duration
}

func newWriteQueue(longestHold time.Duration) writeQueue {
	pauses := workqueue.NewTypedItemExponentialFailureRateLimiter[Key](200*time.Millisecond, 10*time.Second)
	return writeQueue{workqueue.NewTypedRateLimitingQueue(pauses), longestHold}
}

type pendingWrite struct {
	posted time.Time
	write  func(context.Context) error
}

// Outbox makes the writes that no pod waits for: events and statuses. Each costs the API server nearly as much as
// a binding, so they give way to bindings for a bounded time. Those that fail for a transient reason are retried.
type Outbox struct {
	urgent, routine writeQueue
	dropped         func(Key, error)

	mu      sync.Mutex
	pending map[Key]*pendingWrite
	// resumed is non-nil while the outbox is held, and emptied while someone waits in Flush.
	resumed, emptied chan struct{}
}

// NewOutbox returns an Outbox, which must be Run. It calls dropped for each write that it gives up.
func NewOutbox(dropped func(Key, error)) *Outbox {
	return &Outbox{
		urgent: newWriteQueue(longestHold), routine: newWriteQueue(longestRoutineHold),
		dropped: dropped, pending: map[Key]*pendingWrite{},
	}
}

func (o *Outbox) queueOf(key Key) writeQueue {
	if key.Routine {
		return o.routine
	}
	return o.urgent
}

// Post queues a write, and never blocks.
func (o *Outbox) Post(key Key, write func(context.Context) error) {
	o.mu.Lock()
	posted := time.Now()
	old, replaces := o.pending[key]
	if replaces {
		posted = old.posted
	}
	accepted := replaces || len(o.pending) < outboxCapacity
	if accepted {
		o.pending[key] = &pendingWrite{posted: posted, write: write}
		o.queueOf(key).Add(key)
	}
	o.mu.Unlock()
	if !accepted {
		o.dropped(key, errOutboxFull)
	}
}

// Hold says whether bindings are waiting for the API server.
func (o *Outbox) Hold(held bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case held && o.resumed == nil:
		o.resumed = make(chan struct{})
	case !held && o.resumed != nil:
		close(o.resumed)
		o.resumed = nil
	}
}

// Len is the number of writes that are not yet done.
func (o *Outbox) Len() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.pending)
}

// Flush ends any hold, and waits until every write is done or ctx ends.
func (o *Outbox) Flush(ctx context.Context) {
	o.Hold(false)
	emptied := make(chan struct{})
	o.mu.Lock()
	o.emptied = emptied
	o.announceIfEmpty()
	o.mu.Unlock()
	select {
	case <-emptied:
	case <-ctx.Done():
	}
}

// Run makes the writes until ctx ends.
func (o *Outbox) Run(ctx context.Context) {
	var workers sync.WaitGroup
	for range workersPerQueue {
		workers.Go(func() { o.work(ctx, o.urgent) })
		workers.Go(func() { o.work(ctx, o.routine) })
	}
	<-ctx.Done()
	o.urgent.ShutDown()
	o.routine.ShutDown()
	workers.Wait()
}

func (o *Outbox) work(ctx context.Context, queue writeQueue) {
	for key, closed := queue.Get(); !closed && ctx.Err() == nil; key, closed = queue.Get() {
		o.send(ctx, key)
		queue.Done(key)
	}
}

func (o *Outbox) send(ctx context.Context, key Key) {
	w := o.awaitTurn(ctx, key)
	if w == nil {
		return
	}
	switch err := w.write(ctx); {
	case ctx.Err() != nil:
		return
	case err == nil || errors.Is(err, ErrPodGone):
	case worthRetrying(err) && time.Since(w.posted) < longestRetry:
		o.queueOf(key).AddRateLimited(key)
		return
	default:
		o.dropped(key, err)
	}
	o.queueOf(key).Forget(key)
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.pending[key] == w {
		delete(o.pending, key)
		o.announceIfEmpty()
	}
}

// worthRetrying includes refusals of the credentials, which an API server gives to everyone while it starts.
func worthRetrying(err error) bool {
	return transient(err) || apierrors.IsConflict(err) || apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err)
}

func (o *Outbox) awaitTurn(ctx context.Context, key Key) *pendingWrite {
	o.mu.Lock()
	defer o.mu.Unlock()
	if w, resumed := o.pending[key], o.resumed; w != nil && resumed != nil {
		o.mu.Unlock()
		select {
		case <-resumed:
		case <-time.After(o.queueOf(key).longestHold - time.Since(w.posted)):
		case <-ctx.Done():
		}
		o.mu.Lock()
	}
	return o.pending[key]
}

func (o *Outbox) announceIfEmpty() {
	if o.emptied != nil && len(o.pending) == 0 {
		close(o.emptied)
		o.emptied = nil
	}
}
