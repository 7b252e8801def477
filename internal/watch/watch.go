package watch

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-sched/berth/internal/ask/explain"
	"github.com/berth-sched/berth/internal/input/fetch"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/report/page"
	"github.com/berth-sched/berth/internal/sim"
)

// A Listing is a cluster that has just been listed, and how to simulate it.
type Listing struct {
	Cluster *fetch.Cluster
	Objects []*manifest.Object
	Skipped []manifest.Skipped
	// Unlisted are the kinds that the cluster would not list.
	Unlisted   []*kinds.Kind
	Simulation sim.Options
}

// Options configure Run.
type Options struct {
	// Name is what the page calls the cluster.
	Name string
	// List connects to the cluster afresh, and lists it.
	List    func(context.Context) (*Listing, error)
	Explain explain.Options
	// Listener must be on loopback. Run closes it.
	Listener net.Listener
	// Ready is given the page's address once there is a picture.
	Ready func(address string)
	// Troubled is told why the cluster cannot be read, and given nil once it can again.
	Troubled func(error)
}

// Run serves the page until the context ends. It fails if the cluster cannot be read at first, and later waits for it.
func Run(ctx context.Context, options Options) error {
	defer options.Listener.Close()
	first, err := options.List(ctx)
	if err != nil {
		return err
	}
	w := &watcher{Options: options, changed: make(chan struct{}), simulating: make(chan struct{}, 1)}
	session := w.begin(first)
	s := newServer(w)
	options.Ready(s.address())

	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { return s.serve(ctx) })
	running.Go(func() error { return w.follow(ctx, session) })
	running.Go(func() error { return w.judge(ctx) })
	if err := running.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// A watcher holds what the pages show.
type watcher struct {
	Options
	// simulating is full while a question is answered, so that a flood of them does not take a simulation's memory each.
	simulating chan struct{}

	mu      sync.Mutex
	state   state
	changed chan struct{} // closed and replaced at each change
}

type state struct {
	page.Live
	facts *facts
	// viewers are the pages that are open.
	viewers int
}

func (w *watcher) update(change func(*state)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.state)
	close(w.changed)
	w.changed = make(chan struct{})
}

// now also returns a channel that is closed at the next change.
func (w *watcher) now() (state, <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.state, w.changed
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
