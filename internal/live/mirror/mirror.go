// Package mirror watches the kinds that the engine's rules read, and reports them as one stream of changes.
package mirror

import (
	"context"
	"log/slog"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// Change says that an object now is as given, or has gone. The object is stripped, and must not be modified.
// An kinds.Object that was replaced by another of its name is reported as gone first.
type Change struct {
	Object runtime.Object
	Gone   bool
}

// Update is a set of changes to apply as a whole: half of a fresh list is a state that the cluster never had.
type Update struct {
	Changes []Change
	// InSync marks the point in the stream at which the lists asked for by Run or RelistPods have all been delivered.
	InSync bool
	// Access, if set, says that a kind has come to be denied, or that it no longer is and its objects have been delivered.
	Access *Access
}

// Mirror watches one cluster.
type Mirror struct {
	// KeepWhole, if it is set before Run, picks objects that lose nothing but their managed fields.
	KeepWhole func(kinds.Object) bool

	client  kubernetes.Interface
	log     *slog.Logger
	updates chan Update
	relist  chan struct{}

	watchers []*watcher
	pods     *watcher
}

// New returns a Mirror that does nothing until it is Run.
func New(client kubernetes.Interface, log *slog.Logger) *Mirror {
	m := &Mirror{client: client, log: log, updates: make(chan Update, 1024), relist: make(chan struct{}, 1)}
	for _, kind := range engine.Kinds() {
		w := m.newWatcher(kind)
		m.watchers = append(m.watchers, w)
		if kind == kinds.Pod {
			m.pods = w
		}
	}
	return m
}

// Updates is the stream. The watches wait while it is not read.
func (m *Mirror) Updates() <-chan Update { return m.updates }

// Pods returns the pods that have not finished, in no order. They must not be modified. Any goroutine may call it.
func (m *Mirror) Pods() []*v1.Pod {
	s := m.pods.store
	s.mu.Lock()
	defer s.mu.Unlock()
	pods := make([]*v1.Pod, 0, len(s.known))
	for _, obj := range s.known {
		pods = append(pods, obj.(*v1.Pod))
	}
	return pods
}

// RelistPods asks for the pods to be read afresh, because a watch cannot say how far behind it is.
func (m *Mirror) RelistPods() {
	select {
	case m.relist <- struct{}{}:
	default:
	}
}

// Run watches the cluster until ctx ends.
func (m *Mirror) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	var required, optional []*watcher
	for _, w := range m.watchers {
		if w.optional() {
			optional = append(optional, w)
		} else {
			required = append(required, w)
		}
	}
	// Optional kinds go second. By then the cluster's roles are in force, so a refusal is not a temporary one.
	for _, watchers := range [][]*watcher{required, optional} {
		for _, w := range watchers {
			running.Go(func() { w.run(ctx) })
		}
		for _, w := range watchers {
			w.awaitList(ctx)
		}
	}
	for m.send(ctx, Update{InSync: true}) {
		select {
		case <-ctx.Done():
			return
		case <-m.relist:
			m.pods.relist(ctx)
		}
	}
}

func (m *Mirror) send(ctx context.Context, update Update) bool {
	if ctx.Err() != nil {
		return false
	}
	select {
	case m.updates <- update:
		return true
	case <-ctx.Done():
		return false
	}
}
