package live

import (
	"context"
	"sync"
	"time"
)

const (
	// window is how many writes are in flight before the loop stops deciding. It is enough to keep an API server busy.
	window = 64
	// A task that takes longer than slowTask, such as a binding behind a broken webhook, gives its place in the window
	// to the next pod. No more than mostTasks run in all.
	slowTask  = 2 * time.Second
	mostTasks = 1024
)

// tasks runs the loop's calls to the API server, each in a goroutine.
type tasks struct {
	ctx context.Context
	// results are for the loop to run.
	results    chan func()
	goroutines sync.WaitGroup
	// running counts the tasks whose results the loop has not yet run, and inWindow those of them that are not slow.
	running, inWindow int
	// aside counts those of them that wait for an extender. They take no room from the others.
	aside int
}

func newTasks(ctx context.Context) *tasks {
	return &tasks{ctx: ctx, results: make(chan func(), mostTasks)}
}

func (t *tasks) hasRoom() bool { return t.inWindow < window && t.running-t.aside < mostTasks }

// start calls work in a goroutine, and then finish in the loop.
func (t *tasks) start(work func(context.Context) error, finish func(error)) {
	t.running++
	t.inWindow++
	leaveWindow := sync.OnceFunc(func() { t.inWindow-- })
	timer := t.after(slowTask, leaveWindow)
	t.goroutines.Go(func() {
		err := work(t.ctx)
		timer.Stop()
		t.post(func() {
			t.running--
			leaveWindow()
			finish(err)
		})
	})
}

// startAside is start outside the window.
func (t *tasks) startAside(work func(context.Context) error, finish func(error)) {
	t.running++
	t.aside++
	t.goroutines.Go(func() {
		err := work(t.ctx)
		t.post(func() {
			t.running--
			t.aside--
			finish(err)
		})
	})
}

// after calls f in the loop once the time has passed. It may do so even though the timer was stopped a moment later.
func (t *tasks) after(d time.Duration, f func()) *time.Timer {
	return time.AfterFunc(d, func() { t.post(f) })
}

// post has the loop call f. It is for other goroutines: the loop would be waiting for itself.
func (t *tasks) post(f func()) {
	// An error that only says that the term is over must not be taken for a result.
	if t.ctx.Err() != nil {
		return
	}
	select {
	case t.results <- f:
	case <-t.ctx.Done():
	}
}

func (t *tasks) wait() { t.goroutines.Wait() }
