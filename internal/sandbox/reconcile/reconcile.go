// Package reconcile is the loop of a Kubernetes controller: a queue of keys, and workers that act on them.
package reconcile

import (
	"context"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// A Func brings what a key names up to date. It is called again after an error, and after the time that it returns
// if that is positive. No two calls for one key overlap.
type Func func(ctx context.Context, key string) (again time.Duration, err error)

// A Loop calls a Func for the keys that are added to it.
type Loop struct {
	act    Func
	queue  workqueue.TypedRateLimitingInterface[string]
	logger *slog.Logger
}

// New returns a loop that collects keys until it is Run.
func New(act Func, logger *slog.Logger) *Loop {
	backOff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](10*time.Millisecond, 5*time.Second)
	return &Loop{act: act, queue: workqueue.NewTypedRateLimitingQueue(backOff), logger: logger}
}

// Add asks for a call.
func (l *Loop) Add(key string) { l.queue.Add(key) }

// Run works until the context ends.
func (l *Loop) Run(ctx context.Context, workers int) {
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for key, closed := l.queue.Get(); !closed && ctx.Err() == nil; key, closed = l.queue.Get() {
				l.call(ctx, key)
			}
		})
	}
	<-ctx.Done()
	l.queue.ShutDown()
	running.Wait()
}

func (l *Loop) call(ctx context.Context, key string) {
	defer l.queue.Done(key)
	again, err := l.act(ctx, key)
	if again > 0 {
		l.queue.AddAfter(key, again)
	}
	if err == nil {
		l.queue.Forget(key)
		return
	}
	// A conflict only means that the cache is behind.
	if !apierrors.IsConflict(err) && ctx.Err() == nil {
		l.logger.Warn("will retry", "key", key, "error", err)
	}
	l.queue.AddRateLimited(key)
}

// OnChange calls changed with each object that an informer sees added, updated or deleted.
func OnChange[T any](informer cache.SharedInformer, changed func(T)) error {
	notify := func(obj any) {
		if missed, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = missed.Obj
		}
		if typed, ok := obj.(T); ok {
			changed(typed)
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    notify,
		UpdateFunc: func(_, obj any) { notify(obj) },
		DeleteFunc: notify,
	})
	return err
}
