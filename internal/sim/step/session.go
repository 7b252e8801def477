package step

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A session is one run of a step.
type session struct {
	Cluster
	Result
}

func (s *session) print(format string, args ...any) {
	s.Output = append(s.Output, fmt.Sprintf(format, args...))
}

func (s *session) warn(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}

func (s *session) refuse(err error) { s.Refusals = append(s.Refusals, err) }

// report prints what was done to obj, or records why it was not.
func (s *session) report(obj kinds.Object, done string, err error) {
	if err != nil {
		s.refuse(err)
		return
	}
	s.print("%s/%s %s", qualified(kinds.Of(obj)), obj.GetName(), done)
}

// qualified spells a kind as kubectl prints it: deployment.apps.
func qualified(kind *kinds.Kind) string {
	return strings.ToLower(kind.GroupVersionKind().GroupKind().String())
}

// edit changes a copy of live, and stores it if it differs. change returns kubectl's word for what it did.
func edit[T kinds.Object](s *session, live T, change func(T) (done string, err error)) {
	changed := live.DeepCopyObject().(T)
	done, err := change(changed)
	if err == nil && !equality.Semantic.DeepEqual(live, changed) {
		err = s.Update(changed)
	}
	s.report(live, done, err)
}

// current returns what obj has become. An object that has taken over its name does not count.
func (s *session) current(obj kinds.Object) (kinds.Object, bool) {
	now, ok := s.Get(kinds.Of(obj).Name, obj.GetNamespace(), obj.GetName())
	if !ok || now.(kinds.Object).GetUID() != obj.GetUID() {
		return nil, false
	}
	return now.(kinds.Object), true
}

// A timer is a --timeout, on the cluster's clock.
type timer struct{ limit, elapsed time.Duration }

// wait reports whether anything changed in the time that is left. A limit of 0 is none.
func (t *timer) wait(cluster Cluster) bool {
	left := t.limit - t.elapsed
	if t.limit == 0 {
		left = 0
	} else if left <= 0 {
		return false
	}
	waited, changed := cluster.Wait(left)
	t.elapsed += waited
	return changed
}

// awaitDeletion returns the objects that are still there when the time is up, or when nothing more will happen.
func (s *session) awaitDeletion(objects []kinds.Object, t *timer) []kinds.Object {
	gone := func(obj kinds.Object) bool {
		_, exists := s.current(obj)
		return !exists
	}
	for len(objects) > 0 {
		if gone(objects[0]) {
			objects = objects[1:]
		} else if !t.wait(s) {
			break
		}
	}
	return slices.DeleteFunc(slices.Clone(objects), gone)
}

// outcome says why a wait ended before the objects were gone.
func (t *timer) outcome() string {
	if t.limit == 0 {
		return "kubectl would wait for ever"
	}
	return "global timeout reached: " + t.limit.String()
}
