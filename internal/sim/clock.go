package sim

import (
	"cmp"
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// defaultEpoch is when a simulation starts if no object of a real cluster says otherwise.
var defaultEpoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// horizon is the longest wait that is played. Anything longer never ends, and cannot overflow.
const horizon = 100 * 365 * 24 * time.Hour

// The clock moves only when a timer fires.
type clock struct {
	epoch   time.Time
	elapsed time.Duration
}

func (k clock) now() metav1.Time { return metav1.Time{Time: k.epoch.Add(k.elapsed)} }

// Elapsed returns the virtual time since the inputs were applied.
func (c *Cluster) Elapsed() time.Duration { return c.clock.elapsed }

// seconds converts a count that an object gives, which may be negative or huge.
func seconds[T int32 | int64](n T) time.Duration {
	return time.Duration(min(max(int64(n), 0), int64(horizon/time.Second))) * time.Second
}

type timer struct {
	due    time.Duration
	serial int
	fire   func() // nil once it has fired or been cancelled
}

func (t *timer) pending() bool { return t != nil && t.fire != nil }

// timers holds the pending timers, by due time and then in the order in which they were set.
type timers struct {
	queue  orderedSet[*timer]
	serial int
}

// after calls fire once the clock has advanced by delay.
func (c *Cluster) after(delay time.Duration, fire func()) *timer {
	if delay >= horizon || c.clock.elapsed > math.MaxInt64-horizon {
		return nil
	}
	ts := &c.timers
	if ts.serial == 0 {
		ts.queue = newOrderedSet(func(a, b *timer) int {
			return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.serial, b.serial))
		})
	}
	ts.serial++
	t := &timer{due: c.clock.elapsed + max(delay, 0), serial: ts.serial, fire: fire}
	ts.queue.include(t, true)
	return t
}

func (ts *timers) cancel(t *timer) {
	if t.pending() {
		t.fire = nil
		ts.queue.include(t, false)
	}
}

func (ts *timers) cancelAll() {
	for t := ts.next(); t != nil; t = ts.next() {
		ts.cancel(t)
	}
}

func (ts *timers) next() *timer {
	if ts.serial == 0 {
		return nil
	}
	t, _ := ts.queue.Min()
	return t
}

// advance moves the clock to the next timer, if that is due by the deadline, and fires all that
// are due then.
func (c *Cluster) advance(deadline time.Duration) bool {
	t := c.timers.next()
	if t == nil || t.due > deadline {
		return false
	}
	c.clock.elapsed = t.due
	for ; t != nil && t.due == c.clock.elapsed; t = c.timers.next() {
		fire := t.fire
		c.timers.cancel(t)
		c.countEvent()
		fire()
	}
	return true
}
