package watch

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth-sched/berth/internal/input/fetch"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/report/page"
	"github.com/berth-sched/berth/internal/sim"
)

const (
	// framePause lets the changes of one kubectl command gather, and bounds the rate at which a page is drawn.
	framePause = 200 * time.Millisecond
	// The pause between lists that fail doubles from the first of these to the second.
	firstRetry, lastRetry = time.Second / 2, 3 * time.Second
	// That between sessions which end before steadySession doubles up to lastRelist.
	steadySession, lastRelist = 10 * time.Second, time.Minute
)

// A session lasts from a listing until one of its watches fails.
type session struct {
	facts  *facts
	mirror *sim.Mirror
}

// begin shows a listing.
func (w *watcher) begin(listing *Listing) session {
	s := session{newFacts(*listing), sim.NewMirror(listing.Simulation.Engine)}
	for _, o := range listing.Objects {
		s.mirror.Put(o.Object)
	}
	listing.Objects = nil
	w.show(s)
	return s
}

// show draws the picture with the changes that have arrived.
func (w *watcher) show(s session) {
	changes, deletedPods := s.facts.takeChanges()
	for ref, o := range changes {
		if o == nil {
			s.mirror.Remove(ref)
		} else {
			s.mirror.Put(o.Object)
		}
	}
	last, _ := w.now()
	next := last.With(cmp.Or(last.Picture, &page.Picture{}).Next(s.mirror), deletedPods, time.Now())
	w.update(func(now *state) {
		if now.facts != s.facts && now.Trouble != "" {
			now.Judgement = nil // It is from before the cluster was away.
		}
		now.Picture, now.Feed, now.Trouble, now.facts = next.Picture, next.Feed, "", s.facts
	})
}

// follow keeps the picture up to date until the context ends, or the user turns out to lack the right to watch.
func (w *watcher) follow(ctx context.Context, s session) error {
	pause := firstRetry
	for first := true; ; first = false {
		began := time.Now()
		err := w.run(ctx, s)
		if _, denied := errors.AsType[*fetch.DeniedError](err); denied && first {
			return err
		}
		// That the server's history has moved on, or a custom kind has gone, takes a new list and is no trouble.
		if !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) && !apierrors.IsNotFound(err) {
			w.setTrouble(ctx, err)
		}
		// A list is costly, so one whose watches fail at once is followed by an ever longer pause.
		if pause = min(2*pause, lastRelist); time.Since(began) > steadySession {
			pause = firstRetry
		}
		listing, err := w.listAgain(ctx, pause)
		if err != nil {
			return err
		}
		s = w.begin(listing)
	}
}

// listAgain fails only when the context ends.
func (w *watcher) listAgain(ctx context.Context, pause time.Duration) (*Listing, error) {
	for ; sleep(ctx, pause) == nil; pause = min(2*pause, lastRetry) {
		listing, err := w.List(ctx)
		if w.setTrouble(ctx, err); err == nil {
			return listing, nil
		}
	}
	return nil, ctx.Err()
}

// setTrouble tells the terminal when trouble begins and ends. The page stays troubled until it has a new picture.
func (w *watcher) setTrouble(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	if now, _ := w.now(); (now.Trouble == "") != (err == nil) {
		w.Troubled(err)
	}
	if err != nil {
		w.update(func(now *state) { now.Trouble = err.Error() })
	}
}

// run returns the error that ends a session.
func (w *watcher) run(ctx context.Context, s session) error {
	watches, ctx := errgroup.WithContext(ctx)
	for _, kind := range s.facts.listing.Cluster.Watchable() {
		watches.Go(func() error { return s.watch(ctx, kind) })
	}
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-s.facts.arrived:
			began := time.Now()
			w.show(s)
			_ = sleep(ctx, max(framePause, 2*time.Since(began)))
		}
	}
	return watches.Wait()
}

func (s session) watch(ctx context.Context, kind *kinds.Kind) error {
	reader, cluster := manifest.NewFactReader(), s.facts.listing.Cluster
	err := cluster.Watch(ctx, kind, func(event fetch.Event) error {
		o, err := reader.Read(event.JSON)
		if err == nil {
			s.facts.set(o, event.Deleted)
		}
		return err
	})
	if _, denied := errors.AsType[*fetch.DeniedError](err); denied && kind.UnknownWithout != "" {
		s.facts.noteUnwatched(kind)
		return nil
	}
	return err
}
