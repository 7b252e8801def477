package fetch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// How long the server is asked to keep a watch open. That of the nodes is short, since a server that has hung
// looks like a quiet one until a watch fails to end.
const (
	watchPeriod     = 30 * time.Second
	nodeWatchPeriod = 3 * time.Second
	// watchGrace is how late the end may come.
	watchGrace = 10 * time.Second
)

// An Event is an object as it now is, or as it was when it was deleted.
type Event struct {
	JSON    []byte
	Deleted bool
}

// Watchable returns the kinds that Pages has listed.
func (c *Cluster) Watchable() (listed []*kinds.Kind) {
	for _, kind := range kinds.All {
		if _, known := c.versions[collectionOf(kind)]; known {
			listed = append(listed, kind)
		}
	}
	return listed
}

// Watch hands take each change of a kind since Pages listed it. It returns only with an error, after which the
// cluster has to be listed again. That is a DeniedError if the user may not watch the kind at all. Several kinds may be watched at once.
func (c *Cluster) Watch(ctx context.Context, kind *kinds.Kind, take func(Event) error) error {
	w := watcher{client: c, kind: kind, take: take, version: c.versions[collectionOf(kind)], period: watchPeriod}
	if kind == kinds.Node {
		w.period = nodeWatchPeriod
	}
	w.period = max(min(w.period, c.timeout/2), time.Second)
	for first := true; ; first = false {
		// This spares a server, or a proxy, that ends every watch at once.
		pause := time.After(time.Second / 2)
		if err := w.watchOnce(ctx); err != nil {
			if failed, ok := errors.AsType[*url.Error](err); ok {
				err = failed.Err // The address with its parameters would bury the reason.
			} else if first {
				err = deniedIfForbidden(kind, err)
			}
			return fmt.Errorf("cannot watch %s: %w", kind.Resource, err)
		}
		select {
		case <-pause:
		case <-ctx.Done():
		}
	}
}

type watcher struct {
	client  *Cluster
	kind    *kinds.Kind
	take    func(Event) error
	period  time.Duration
	version string // up to which the changes have been taken
}

var errSilent = errors.New("the API server does not answer")

// watchOnce returns nil if another watch can go on from where this one ended.
func (w *watcher) watchOnce(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, w.period+watchGrace, errSilent)
	defer cancel()
	options := metav1.ListOptions{Watch: true, ResourceVersion: w.version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(w.period / time.Second))}
	body, err := w.client.request(collectionOf(w.kind), options).Stream(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return err
	}
	defer body.Close()
	for events := json.NewDecoder(body); ; {
		var event metav1.WatchEvent
		if events.Decode(&event) != nil {
			return context.Cause(ctx) // If the connection broke, the next request tells whether the server is gone.
		}
		if err := w.handle(watch.EventType(event.Type), event.Object.Raw); err != nil {
			return err
		}
	}
}

func (w *watcher) handle(happened watch.EventType, object []byte) error {
	if happened == watch.Error {
		var status metav1.Status
		if err := json.Unmarshal(object, &status); err != nil {
			return err
		}
		return &apierrors.StatusError{ErrStatus: status}
	}
	meta, err := metadataOf(object)
	if err != nil {
		return err
	}
	if w.version = meta.ResourceVersion; happened == watch.Bookmark {
		return nil
	}
	return w.take(Event{JSON: object, Deleted: happened == watch.Deleted})
}

// CheckAccess fails unless the nodes can be listed. A server that is starting refuses everything for a moment, which
// Pages would take for a lack of rights.
func (c *Cluster) CheckAccess(ctx context.Context) error {
	if _, err := c.page(ctx, collectionOf(kinds.Node), metav1.ListOptions{Limit: 1}); err != nil {
		return fmt.Errorf("cannot list the cluster's nodes: %w", err)
	}
	return nil
}
