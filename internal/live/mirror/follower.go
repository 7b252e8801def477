package mirror

import (
	"context"
	"log/slog"
	"math"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

const (
	pageSize    = 500
	pageTimeout = time.Minute
	// recheckMissing is how often a kind that the cluster lacks or denies is asked for again.
	recheckMissing = time.Minute
)

// reconnect is quicker than client-go's default of up to a minute, since pods wait for as long as a watch does.
func reconnect() *wait.Backoff {
	return &wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.5, Cap: 4 * time.Second, Steps: math.MaxInt32}
}

// follower lists and watches one kind.
type follower struct {
	kind
	mirror *Mirror
	log    *slog.Logger
	known  snapshot
	parts  parts
	// restart interrupts the watch. listed is signalled after the first list, and after the first that follows a restart.
	restart, listed chan struct{}
	awaited         bool
	state           availability
}

type availability int

const (
	untried availability = iota
	available
	missing
)

func (m *Mirror) newFollower(k kind) *follower {
	return &follower{
		kind: k, mirror: m, log: m.log.With("resource", k.resource), known: snapshot{},
		restart: make(chan struct{}), listed: make(chan struct{}, 1),
	}
}

func (f *follower) awaitList(ctx context.Context) {
	select {
	case <-f.listed:
	case <-ctx.Done():
	}
}

// relist returns once a list that began after the call has been delivered.
func (f *follower) relist(ctx context.Context) {
	select {
	case f.restart <- struct{}{}:
		f.awaitList(ctx)
	case <-ctx.Done():
	}
}

func (f *follower) run(ctx context.Context) {
	for ctx.Err() == nil {
		f.awaited = true
		following, interrupt := context.WithCancel(ctx)
		stopped := make(chan struct{})
		go func() {
			defer close(stopped)
			f.follow(following, &store{known: f.known, compact: f.compact, listed: f.announce, emit: func(changes []Change) {
				// Not the interruptible context: what is known must always have been sent.
				f.mirror.send(ctx, Update{Changes: changes})
			}})
		}()
		select {
		case <-f.restart:
		case <-ctx.Done():
		}
		interrupt()
		<-stopped
	}
}

func (f *follower) follow(ctx context.Context, into *store) {
	source := pagedSource{&cache.ListWatch{ListWithContextFunc: f.list, WatchFuncWithContext: f.watch}}
	// At -v=2 it would remark on the lack of streamed lists, once for each kind.
	quieter := logr.FromSlogHandler(f.log.Handler()).V(3)
	reflector := cache.NewReflectorWithOptions(source, f.example, into, cache.ReflectorOptions{Name: f.resource, Logger: &quieter, Backoff: reconnect()})
	pause := reconnect()
	for {
		began := time.Now()
		err := reflector.ListAndWatchWithContext(ctx)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > time.Minute {
			pause = reconnect()
		}
		delay := pause.Step()
		if f.isMissing(err) {
			f.goWithout(err)
			delay = recheckMissing
		} else if err != nil {
			f.log.Warn("Cannot watch; trying again", "err", err)
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return
		}
	}
}

// isMissing is false for a kind that was once readable: an API server that is starting refuses everything for a moment.
func (f *follower) isMissing(err error) bool {
	return f.without != "" && f.state != available && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err))
}

func (f *follower) goWithout(err error) {
	if f.state == untried {
		f.log.Warn("Scheduling without a resource that the cluster lacks or denies", "effect", f.without, "err", err)
		f.announce()
	}
	f.state = missing
}

func (f *follower) announce() {
	f.state = available
	if f.awaited {
		f.awaited = false
		f.listed <- struct{}{}
	}
}

func (f *follower) compact(obj object) {
	strip(obj)
	f.parts.share(obj)
}

// pagedSource opts out of streamed lists, whose retries go on sleeping after their context has ended.
type pagedSource struct{ *cache.ListWatch }

func (pagedSource) IsWatchListSemanticsUnSupported() bool { return true }

// list ignores the reflector's options, which allow a stale answer from the API server's cache in one piece.
// It reads the present state, and compacts each page before it fetches the next.
func (f *follower) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	all := &metainternal.List{}
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := f.request(options).Timeout(pageTimeout).Do(ctx).Get()
		if err != nil {
			return nil, err
		}
		items, err := meta.ExtractListWithAlloc(page)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			f.compact(item.(object))
		}
		position := page.(metav1.ListInterface)
		all.Items, all.ResourceVersion = append(all.Items, items...), position.GetResourceVersion()
		if options.Continue = position.GetContinue(); options.Continue == "" {
			return all, nil
		}
	}
}

func (f *follower) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	return f.request(options).Watch(ctx)
}

func (f *follower) request(options metav1.ListOptions) *rest.Request {
	options.FieldSelector = f.fields
	return f.api.Get().Resource(f.resource).VersionedParams(&options, scheme.ParameterCodec)
}
