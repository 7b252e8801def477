package store

import (
	"cmp"
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// defaultEpoch is when a simulation starts if no object of a real cluster says otherwise.
var defaultEpoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// Forever is the shortest wait that never ends. It is small enough that adding it cannot overflow.
const Forever = 100 * 365 * 24 * time.Hour

// The clock moves only when a timer fires.
type clock struct {
	epoch     time.Time
	elapsed   time.Duration
	timersSet int
}

// SetEpoch says when the simulation starts.
func (s *Store) SetEpoch(epoch time.Time) { s.clock.epoch = epoch }

// Epoch returns when the simulation started.
func (s *Store) Epoch() time.Time { return s.clock.epoch }

// Elapsed returns the virtual time since then.
func (s *Store) Elapsed() time.Duration { return s.clock.elapsed }

// Now returns the virtual time.
func (s *Store) Now() metav1.Time { return metav1.Time{Time: s.clock.epoch.Add(s.clock.elapsed)} }

// Seconds converts a count that an object gives, which may be negative or huge.
func Seconds[T int32 | int64](n T) time.Duration {
	return time.Duration(min(max(int64(n), 0), int64(Forever/time.Second))) * time.Second
}

// A timer is an entry of the store's schedule. It never changes: the journal records when it is
// added and when it is taken out.
type timer struct {
	due     time.Duration
	serial  int
	subject interface{ fire() }
}

// compareTimers orders by due time, and then as the timers were set.
func compareTimers(a, b *timer) int {
	return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.serial, b.serial))
}

// Timers are one reason for which an actor waits, with at most one timer for each key, such as a pod.
type Timers[K comparable] struct {
	s       *Store
	expired func(K)
	pending map[K]*timer
}

// NewTimers returns timers that call expired with their key when they are due.
func NewTimers[K comparable](s *Store, expired func(K)) *Timers[K] {
	return &Timers[K]{s, expired, map[K]*timer{}}
}

// Set starts the timer of a key, in place of a pending one.
func (ts *Timers[K]) Set(k K, delay time.Duration) {
	ts.Cancel(k)
	clock := &ts.s.clock
	if delay >= Forever || clock.elapsed > math.MaxInt64-Forever {
		return
	}
	clock.timersSet++
	ts.change(k, &timer{clock.elapsed + max(delay, 0), clock.timersSet, timerSubject[K]{ts, k}}, true)
}

// Pending reports whether a key has a timer.
func (ts *Timers[K]) Pending(k K) bool { return ts.pending[k] != nil }

// Cancel stops the timer of a key, if it has one.
func (ts *Timers[K]) Cancel(k K) {
	if t := ts.pending[k]; t != nil {
		ts.change(k, t, false)
	}
}

func (ts *Timers[K]) change(k K, t *timer, in bool) {
	if ts.s.journal.open {
		ts.s.journal.add(func() { ts.link(k, t, !in) })
	}
	ts.link(k, t, in)
}

func (ts *Timers[K]) link(k K, t *timer, in bool) {
	ts.s.timers.Include(t, in)
	if in {
		ts.pending[k] = t
	} else {
		delete(ts.pending, k)
	}
}

type timerSubject[K comparable] struct {
	timers *Timers[K]
	key    K
}

func (t timerSubject[K]) fire() {
	t.timers.Cancel(t.key)
	t.timers.expired(t.key)
}

// Advance moves the clock to the next timer, if that is due by the deadline, and fires all that are due then.
func (s *Store) Advance(deadline time.Duration) bool {
	t, ok := s.timers.Min()
	if !ok || t.due > deadline {
		return false
	}
	s.clock.elapsed = t.due
	for ; ok && t.due == s.clock.elapsed; t, ok = s.timers.Min() {
		s.countEvent()
		t.subject.fire()
	}
	return true
}
