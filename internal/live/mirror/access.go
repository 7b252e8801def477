package mirror

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

const (
	// startingServer is how long a kind that was watched before may be refused unremarked: an API server that is
	// starting refuses everything for a moment.
	startingServer = 5 * time.Second
	// recheckMissing is how often an optional kind that could never be listed is asked for again.
	recheckMissing = time.Minute

	// levelExpected is -v=2.
	levelExpected = slog.Level(-2)
)

// The verbs that the mirror needs for each kind.
const (
	verbList  = "list"
	verbWatch = "watch"
)

// A Right is a verb on a kind, in all namespaces.
type Right struct {
	Verb string
	Kind *kinds.Kind
}

// String has the words of kubectl auth can-i.
func (r Right) String() string {
	return fmt.Sprint(r.Verb, " ", r.Kind.GroupVersionResource().GroupResource())
}

// An Access says whether the API server denies a right.
type Access struct {
	Right
	Denied bool
}

// MissingRights returns those that the API server denies, on the kinds that scheduling cannot do without.
func (m *Mirror) MissingRights() (rights []Right) {
	for _, w := range m.watchers {
		if r := w.refusal.Load(); r != nil && !w.optional() {
			rights = append(rights, Right{r.verb, w.kind})
		}
	}
	slices.SortFunc(rights, func(a, b Right) int { return strings.Compare(a.String(), b.String()) })
	return rights
}

// A refusal is why a kind cannot be read.
type refusal struct {
	verb string
	// unserved means that the cluster lacks the kind. Otherwise it denies the verb.
	unserved bool
}

func (w *watcher) optional() bool { return w.kind.SchedulingWithout != "" }

func (w *watcher) isRefusal(err error) bool {
	return apierrors.IsForbidden(err) || w.optional() && apierrors.IsNotFound(err)
}

// noteRefusal logs a refusal of the last request, unless it is the one that stands.
func (w *watcher) noteRefusal(ctx context.Context, err error) {
	if w.refusedSince.IsZero() {
		w.refusedSince = time.Now()
	}
	if w.everWatched && time.Since(w.refusedSince) < startingServer {
		return
	}
	now := refusal{verb: w.verb, unserved: w.optional() && (apierrors.IsNotFound(err) || w.isUnserved(ctx))}
	if last := w.refusal.Load(); last != nil && *last == now || ctx.Err() != nil {
		return
	}
	group := w.kind.GroupVersionResource().Group
	switch {
	case !w.optional():
		w.log.Error("A right is missing; not ready until it is granted", "verb", now.verb, "group", group, "err", err)
	case !now.unserved:
		w.log.Warn("A right is missing; scheduling without it", "verb", now.verb, "group", group, "effect", w.kind.SchedulingWithout, "err", err)
	case w.kind.Recent:
		w.log.Log(ctx, levelExpected, "The cluster does not serve this resource", "group", group)
	default:
		w.log.Warn("Scheduling without a resource that the cluster does not serve", "group", group, "effect", w.kind.SchedulingWithout)
	}
	w.refusal.Store(&now)
	w.announce(Access{Right{now.verb, w.kind}, !now.unserved})
}

// isUnserved asks discovery. An API server checks rights before it looks for the resource, and its stock roles leave
// out what it does not serve, so it answers Forbidden for that too.
func (w *watcher) isUnserved(ctx context.Context) bool {
	var served metav1.APIResourceList
	if err := w.mirror.client.Discovery().RESTClient().Get().AbsPath(w.kind.APIPath()).Timeout(pageTimeout).Do(ctx).Into(&served); err != nil {
		return apierrors.IsNotFound(err)
	}
	return !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == w.kind.Resource })
}

// noteAllowed ends a refusal of the verb.
func (w *watcher) noteAllowed(verb string) {
	if verb == verbWatch {
		w.everWatched, w.refusedSince = true, time.Time{}
	}
	if last := w.refusal.Load(); last != nil && last.verb == verb {
		w.log.Info("The resource can now be read", "verb", verb)
		w.refusal.Store(nil)
		w.announce(Access{Right{verb, w.kind}, false})
	}
}
