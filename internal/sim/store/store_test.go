package store

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

func newStore() *Store {
	return New(engine.New(engine.Options{Profiles: []engine.Profile{engine.DefaultProfile(v1.DefaultSchedulerName)}}), Limits{MaxEvents: 1000})
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func TestARollbackRestoresTimers(t *testing.T) {
	s := newStore()
	var fired []string
	timers := NewTimers(s, func(name string) { fired = append(fired, fmt.Sprint(name, "@", s.Elapsed())) })
	runOut := func() []string {
		fired = nil
		for s.Advance(math.MaxInt64) {
			equal(t, s.Err(), nil)
		}
		return fired
	}
	timers.Set("first", time.Second)
	timers.Set("second", time.Second)
	timers.Set("moved", 2*time.Second)
	timers.Set("cancelled", 3*time.Second)
	timers.Set("never", Forever)

	checkpoint := s.Checkpoint()
	timers.Cancel("cancelled")
	timers.Set("moved", time.Minute)
	timers.Set("added", 0)
	equal(t, runOut(), []string{"added@0s", "first@1s", "second@1s", "moved@1m0s"})

	s.Rollback(checkpoint)
	equal(t, []bool{timers.Pending("cancelled"), timers.Pending("added")}, []bool{true, false})
	equal(t, runOut(), []string{"first@1s", "second@1s", "moved@2s", "cancelled@3s"})
}

func TestARollbackCallsIndexesAndNotWatches(t *testing.T) {
	s := newStore()
	var calls []string
	queue := NewQueue(s, strings.Compare)
	Index(s, func(obj *v1.Node, in bool) { calls = append(calls, fmt.Sprint("index ", obj.Labels["v"], " ", in)) })
	Watch(s, func(obj *v1.Node, removed bool) {
		calls = append(calls, fmt.Sprint("watch ", obj.Labels["v"], " ", removed))
		queue.Add(obj.Name)
	})
	version := func(v string) *v1.Node {
		return &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{"v": v}}}
	}
	s.Put(version("1"))
	equal(t, queue.Take(), []string{"a"})

	checkpoint := s.Checkpoint()
	calls = nil
	s.Put(version("2"))
	s.Delete(Lookup[*v1.Node](s, "", "a"))
	equal(t, calls, []string{"index 1 false", "index 2 true", "watch 2 false", "index 2 false", "watch 2 true"})

	calls = nil
	s.Rollback(checkpoint)
	equal(t, calls, []string{"index 2 true", "index 2 false", "index 1 true"})
	equal(t, queue.Len(), 0)
	equal(t, s.Node("a").Object, version("1"))
}

func TestACacheLastsUntilItsOwnerChanges(t *testing.T) {
	s := newStore()
	cache := NewOwnerCache[bool](s)
	set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web", UID: "1"}}
	s.Put(set)
	o := s.OwnerOf(set)

	checkpoint := s.Checkpoint()
	for _, change := range []struct {
		do   func()
		kept bool
	}{
		{func() { s.PutScaled(Copy(set)) }, true},
		{func() { s.Put(Copy(set)) }, false},
		{func() { s.Rollback(checkpoint) }, false},
	} {
		cache[o] = true
		change.do()
		equal(t, cache[o], change.kept)
	}
}
