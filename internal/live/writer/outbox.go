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
	outboxWorkers = 32
	// outboxCapacity bounds memory while the API server takes no writes. It is two for each pod of the largest supported cluster.
	outboxCapacity = 300_000
	// longestHold is how long a write gives way to bindings.
	longestHold = 10 * time.Second
	// longestRetry is how long a write is retried.
	longestRetry = 15 * time.Minute
)

var errOutboxFull = errors.New("too many writes are waiting")

// Key names a write. A later write with the same key replaces one that still waits.
type Key struct {
	Pod   types.UID
	Topic string
}

type pendingWrite struct {
	posted time.Time
	write  func(context.Context) error
}

// Outbox makes the writes that no pod waits for: events and statuses. Each costs the API server nearly as much as
// a binding, so they give way to bindings for a bounded time. Those that fail for a transient reason are retried.
type Outbox struct {
	order   workqueue.TypedRateLimitingInterface[Key]
	dropped func(Key, error)

	mu      sync.Mutex
	pending map[Key]*pendingWrite
	// resumed is non-nil while the outbox is held, and emptied while someone waits in Flush.
	resumed, emptied chan struct{}
}

// NewOutbox returns an Outbox, which must be Run. It calls dropped for each write that it gives up.
func NewOutbox(dropped func(Key, error)) *Outbox {
	pauses := workqueue.NewTypedItemExponentialFailureRateLimiter[Key](200*time.Millisecond, 10*time.Second)
	return &Outbox{order: workqueue.NewTypedRateLimitingQueue(pauses), dropped: dropped, pending: map[Key]*pendingWrite{}}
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
		o.order.Add(key)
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
	for range outboxWorkers {
		workers.Go(func() {
			for key, closed := o.order.Get(); !closed && ctx.Err() == nil; key, closed = o.order.Get() {
				o.send(ctx, key)
				o.order.Done(key)
			}
		})
	}
	<-ctx.Done()
	o.order.ShutDown()
	workers.Wait()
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
		o.order.AddRateLimited(key)
		return
	default:
		o.dropped(key, err)
	}
	o.order.Forget(key)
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
		case <-time.After(longestHold - time.Since(w.posted)):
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
