package fetch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A DeniedError is a kind that the user may not list, and that the reader cannot do without.
type DeniedError struct {
	Kind *kinds.Kind
	Err  error // the API server's
}

func (e *DeniedError) Error() string { return e.Err.Error() }

func (e *DeniedError) Unwrap() error { return e.Err }

// PagesIn is Pages for some namespaced kinds in one namespace, or in all if that is "". It needs only the pods,
// and notes in Unlisted any other kind that the user may not list.
func (c *Cluster) PagesIn(ctx context.Context, namespace string, wanted []*kinds.Kind) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for _, kind := range wanted {
			switch err := c.list(ctx, collection{kind.APIPath(), kind.Resource, namespace}, func(page []byte) bool { return yield(page, nil) }); {
			case err == nil:
			case errors.Is(err, errStopped):
				return
			case apierrors.IsForbidden(err) && kind != kinds.Pod:
				c.Unlisted[kind] = "you may not list " + kind.Resource
			default:
				yield(nil, fmt.Errorf("cannot list %s: %w", kind.Resource, deniedIfForbidden(kind, err)))
				return
			}
		}
	}
}

func deniedIfForbidden(kind *kinds.Kind, err error) error {
	if apierrors.IsForbidden(err) {
		return &DeniedError{kind, err}
	}
	return err
}

// Events returns those of a namespace.
func (c *Cluster) Events(ctx context.Context, namespace string) (events []v1.Event, err error) {
	var undecoded error
	err = c.list(ctx, collection{"/api/v1", "events", namespace}, func(page []byte) bool {
		var list v1.EventList
		undecoded = json.Unmarshal(page, &list)
		events = append(events, list.Items...)
		return undecoded == nil
	})
	if undecoded != nil {
		return nil, fmt.Errorf("the answer is not a list of events: %w", undecoded)
	}
	return events, err
}
