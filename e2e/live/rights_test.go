//go:build linux

package live

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-sched/berth/e2e/harness"
)

func forbid(w http.ResponseWriter) bool {
	return refuse(w, apierrors.NewForbidden(schema.GroupResource{}, "", nil))
}

func (b *berth) wantInLog(counts map[string]int) {
	b.c.Helper()
	log := b.log()
	for text, want := range counts {
		if got := strings.Count(log, text); got != want {
			b.c.Errorf("the log has %q %d times, want %d", text, got, want)
		}
	}
}

func (b *berth) awaitNotReady(saying string) {
	b.c.Helper()
	b.c.eventually(func() error {
		if status, body, err := b.port.Get(b.c.ctx, "/readyz"); status != http.StatusInternalServerError || !strings.Contains(body, saying) {
			return fmt.Errorf("/readyz answers %d %q (%w), want %q", status, body, err, saying)
		}
		return nil
	})
}

func TestAMissingRightIsSaidOnceAndAwaited(t *testing.T) {
	c := newCluster(t)
	c.addNode("only", "1")
	c.addPod("web", "1")
	isBudgets := func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/poddisruptionbudgets") }
	isBudgetWatch := func(r *http.Request) bool { return isBudgets(r) && isWatch(r) }
	p := c.startProxy()
	p.inject(func(w http.ResponseWriter, r *http.Request) bool { return isBudgets(r) && forbid(w) })
	b := c.launch("--scheduler-name=default-scheduler", "--leader-elect=false", p.flag)
	p.awaitCount(isBudgets, 2)
	b.awaitNotReady("list poddisruptionbudgets.policy")
	c.wantUntouched("web")

	p.inject(func(w http.ResponseWriter, r *http.Request) bool { return isBudgetWatch(r) && forbid(w) })
	p.awaitCount(isBudgetWatch, 2)
	b.awaitNotReady("watch poddisruptionbudgets.policy")

	p.clearFaults()
	b.awaitReady()
	c.awaitBound("web", "only")
	b.wantInLog(map[string]int{
		"resource=poddisruptionbudgets verb=list group=policy": 1, "resource=poddisruptionbudgets verb=watch group=policy": 1,
		"level=ERROR": 2, "Cannot watch": 0,
	})
}

func TestAnOptionalKindIsAWarningOnlyIfItIsServed(t *testing.T) {
	// What discovery answers for resource.k8s.io. Either way, a user whose roles do not name its kinds is refused them.
	for name, discovery := range map[string]string{"no such group": "/apis/absent.example/v1", "other resources": "/apis/policy/v1"} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.addNode("only", "1")
			c.addPod("web", "1")
			p := c.startProxy()
			p.inject(func(w http.ResponseWriter, r *http.Request) bool {
				if r.URL.Path == "/apis/resource.k8s.io/v1" {
					r.URL.Path = discovery
				}
				return (strings.HasPrefix(r.URL.Path, "/apis/resource.k8s.io/") || strings.HasSuffix(r.URL.Path, "/volumeattachments")) && forbid(w)
			})
			// Unless it is told the release, berth also warns of a cluster that it does not match.
			b := c.startBerth(p.flag, "--kubernetes-version="+harness.Release().String())
			c.awaitBound("web", "only")
			b.wantInLog(map[string]int{"resource=volumeattachments verb=list group=storage.k8s.io effect=": 1, "level=WARN": 1, "level=ERROR": 0})
		})
	}
}
