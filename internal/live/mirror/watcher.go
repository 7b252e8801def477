package mirror

import (
	"context"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/strip"
)

const pageTimeout = time.Minute

// reconnect is quicker than client-go's default of up to a minute, since no pod is scheduled while its watch is down.
func reconnect() *wait.Backoff {
	return &wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.5, Cap: 4 * time.Second, Steps: math.MaxInt32}
}

// A watcher lists and watches one kind.
type watcher struct {
	kind   *kinds.Kind
	mirror *Mirror
	log    *slog.Logger
	store  *store
	shared interner
	// announce puts a change of access in the stream.
	announce func(Access)
	// restart interrupts the watch. listed is signalled after the first list, and after the first that follows a restart.
	restart, listed chan struct{}
	awaited         bool

	// verb is that of the latest request.
	verb                    string
	everListed, everWatched bool
	// refusedSince is zero unless a request has been refused since the last watch began.
	refusedSince time.Time
	// refusal is the one that has been logged and still stands. Other goroutines read it.
	refusal atomic.Pointer[refusal]
}

func (m *Mirror) newWatcher(k *kinds.Kind) *watcher {
	w := &watcher{
		kind: k, mirror: m, log: m.log.With("resource", k.Resource),
		restart: make(chan struct{}), listed: make(chan struct{}, 1),
	}
	w.store = &store{known: snapshot{}, compact: w.compact, listed: w.markListed}
	return w
}

func (w *watcher) awaitList(ctx context.Context) {
	select {
	case <-w.listed:
	case <-ctx.Done():
	}
}

// relist returns once a list that began after the call has been delivered.
func (w *watcher) relist(ctx context.Context) {
	select {
	case w.restart <- struct{}{}:
		w.awaitList(ctx)
	case <-ctx.Done():
	}
}

func (w *watcher) run(ctx context.Context) {
	// A restart must not cancel this: every change to the store has to reach the scheduler.
	w.store.emit = func(changes []Change) { w.mirror.send(ctx, Update{Changes: changes}) }
	w.announce = func(access Access) { w.mirror.send(ctx, Update{Access: &access}) }
	for ctx.Err() == nil {
		w.awaited = true
		watching, interrupt := context.WithCancel(ctx)
		stopped := make(chan struct{})
		go func() {
			defer close(stopped)
			w.listAndWatch(watching)
		}()
		select {
		case <-w.restart:
		case <-ctx.Done():
		}
		interrupt()
		<-stopped
	}
}

func (w *watcher) listAndWatch(ctx context.Context) {
	source := pagedSource{&cache.ListWatch{ListWithContextFunc: w.list, WatchFuncWithContext: w.watch}}
	// At -v=2 the reflector would log the lack of streamed lists, once for each kind.
	quieter := logr.FromSlogHandler(w.log.Handler()).V(3)
	reflector := cache.NewReflectorWithOptions(source, w.kind.New(), w.store, cache.ReflectorOptions{Name: w.kind.Resource, Logger: &quieter, Backoff: reconnect()})
	pause := reconnect()
	for {
		began := time.Now()
		w.verb = verbList
		err := reflector.ListAndWatchWithContext(ctx)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > time.Minute {
			pause = reconnect()
		}
		delay := pause.Step()
		if w.isRefusal(err) {
			w.noteRefusal(ctx, err)
			if w.optional() && !w.everListed {
				w.endWait()
				delay = recheckMissing
			}
		} else if err != nil {
			w.log.Warn("Cannot watch; trying again", "err", err)
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return
		}
	}
}

func (w *watcher) markListed() {
	w.everListed = true
	w.noteAllowed(verbList)
	w.endWait()
}

func (w *watcher) endWait() {
	if w.awaited {
		w.awaited = false
		w.listed <- struct{}{}
	}
}

func (w *watcher) compact(obj kinds.Object) {
	if keepWhole := w.mirror.KeepWhole; keepWhole != nil && keepWhole(obj) {
		obj.SetManagedFields(nil)
	} else {
		strip.ForScheduling(obj)
	}
	w.shared.share(obj)
}

// pagedSource opts out of streamed lists, whose retries go on sleeping after their context has ended.
type pagedSource struct{ *cache.ListWatch }

func (pagedSource) IsWatchListSemanticsUnSupported() bool { return true }

// list ignores the reflector's options, which allow a stale answer from the API server's cache in one piece.
// It reads the present state, and compacts each page before it fetches the next.
func (w *watcher) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := w.request(options).Timeout(pageTimeout).Do(ctx).Get()
		if err != nil {
			return nil, err
		}
		return page, meta.EachListItem(page, func(item runtime.Object) error {
			w.compact(item.(kinds.Object))
			return nil
		})
	})
	pages.FullListIfExpired = false // That would be the whole list in one piece.
	all, _, err := pages.ListWithAlloc(ctx, metav1.ListOptions{})
	return all, err
}

func (w *watcher) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch, w.verb = true, verbWatch
	events, err := w.request(options).Watch(ctx)
	if err == nil {
		w.noteAllowed(verbWatch)
	}
	return events, err
}

func (w *watcher) request(options metav1.ListOptions) *rest.Request {
	if w.kind == kinds.Pod {
		options.FieldSelector = "status.phase!=Succeeded,status.phase!=Failed"
	}
	// With the path given, one group's client serves for all.
	return w.mirror.client.CoreV1().RESTClient().Get().AbsPath(w.kind.APIPath()).Resource(w.kind.Resource).VersionedParams(&options, scheme.ParameterCodec)
}
