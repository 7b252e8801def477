package writer

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestHeldOutbox(t *testing.T) {
	const bound = 3 * workersPerQueue
	for _, c := range []struct {
		name                string
		then                func(context.Context, *Outbox)
		failures, successes int32
	}{
		{"writes nothing at first", func(context.Context, *Outbox) { time.Sleep(longestHold - time.Second) }, 0, 0},
		{"lets a failure pass earlier successes", func(context.Context, *Outbox) { time.Sleep(longestHold) }, 1, 0},
		{"holds nothing for ever", func(context.Context, *Outbox) { time.Sleep(longestRoutineHold) }, 1, bound},
		{"writes all when the burst ends", func(_ context.Context, o *Outbox) { o.Hold(false) }, 1, bound},
		{"writes all when flushed", func(ctx context.Context, o *Outbox) { o.Flush(ctx) }, 1, bound},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				o := NewOutbox(func(key Key, err error) { t.Errorf("dropped %v: %v", key, err) })
				go o.Run(t.Context())
				o.Hold(true)
				var failures, successes atomic.Int32
				for i := range bound {
					o.Post(Scheduled(numberedPod(i), "node").Key(), counting(&successes))
				}
				o.Post(FailedScheduling(numberedPod(bound), "no room").Key(), counting(&failures))

				c.then(t.Context(), o)
				synctest.Wait()
				if failures.Load() != c.failures || successes.Load() != c.successes {
					t.Errorf("wrote %d FailedScheduling and %d Scheduled events, want %d and %d",
						failures.Load(), successes.Load(), c.failures, c.successes)
				}
			})
		})
	}
}

func numberedPod(i int) *v1.Pod {
	return &v1.Pod{ObjectMeta: metav1.ObjectMeta{UID: types.UID(strconv.Itoa(i))}}
}

func counting(writes *atomic.Int32) func(context.Context) error {
	return func(context.Context) error {
		writes.Add(1)
		return nil
	}
}
