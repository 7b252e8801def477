package lease

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

var (
	errNotRenewed = errors.New("the Lease was not renewed in time")
	errGivenUp    = errors.New("the Lease was given up")
)

// Term is one continuous period of holding the Lease.
//
// client-go's elector alone goes on leading until its renew deadline even after it has read another holder's name,
// and does not notice that its process was paused. A Term ends at once in both cases.
type Term struct {
	ctx      context.Context
	end      context.CancelCauseFunc
	lock     resourcelock.Interface
	electing sync.WaitGroup
	// validity is how long after a renewal began no other candidate can have taken the Lease.
	validity time.Duration

	mu      sync.Mutex
	renewed time.Time
}

func newTerm(ctx context.Context, options Options, lock resourcelock.Interface) *Term {
	t := &Term{lock: lock, validity: min(options.RenewDeadline+options.RetryPeriod, options.Duration.Truncate(time.Second))}
	t.ctx, t.end = context.WithCancelCause(ctx)
	return t
}

// Context ends with the term. Its cause says why.
func (t *Term) Context() context.Context { return t.ctx }

// Check returns nil if the Lease is certainly still held. Call it just before each write.
func (t *Term) Check() error {
	if time.Since(t.lastRenewal()) > t.validity {
		t.end(errNotRenewed)
	}
	return context.Cause(t.ctx)
}

// Abandon stops renewing the Lease, and leaves it to expire.
func (t *Term) Abandon() {
	t.end(errGivenUp)
	t.electing.Wait()
}

// Resign frees the Lease, if this term still holds it, so that another replica need not wait for it to expire.
func (t *Term) Resign() error {
	t.Abandon()
	if t.lastRenewal().IsZero() {
		return nil
	}
	ctx := context.WithoutCancel(t.ctx)
	for {
		record, _, err := t.lock.Get(ctx)
		if err != nil || record.HolderIdentity != t.lock.Identity() {
			return err
		}
		now := metav1.Now()
		err = t.lock.Update(ctx, resourcelock.LeaderElectionRecord{
			LeaseDurationSeconds: 1, AcquireTime: now, RenewTime: now, LeaderTransitions: record.LeaderTransitions,
		})
		// A renewal that was cut short may land in between.
		if !apierrors.IsConflict(err) {
			return err
		}
	}
}

func (t *Term) lastRenewal() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.renewed
}

func (t *Term) renew(write func() error) error {
	began := time.Now()
	if err := write(); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.renewed = began
	return nil
}

// observedLock tells a term what the elector reads and writes.
type observedLock struct {
	resourcelock.Interface
	term *Term
}

func (l observedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil && record.HolderIdentity != l.Identity() && !l.term.lastRenewal().IsZero() {
		l.term.end(fmt.Errorf("the Lease now belongs to %q", record.HolderIdentity))
	}
	return record, raw, err
}

func (l observedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.term.renew(func() error { return l.Interface.Create(ctx, record) })
}

func (l observedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.term.renew(func() error { return l.Interface.Update(ctx, record) })
}
