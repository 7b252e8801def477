package conformance

import (
	"flag"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/berth-sched/berth/conformance/judge"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/testing/randomcluster"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first random cluster")
	clusters  = flag.Int("clusters", 150, "how many random clusters to try, each for about 120 decisions")
	large     = flag.Bool("large", false, "include clusters of thousands of nodes")
)

func TestSameDecisions(t *testing.T) {
	forEachJudge(t, func(t *testing.T, r release.Release, ask judgeFunc) {
		seen, unproven, undeciding := coverage{}, schedulerChanges(r), deviceFeaturesOf(r)
		for seed := *firstSeed; seed < *firstSeed+uint64(*clusters); seed++ {
			c := newCase(t, seed)
			exchanges := playCase(t, c, r, ask, seen)
			if c.Nodes >= 1000 {
				seen["clusters of 1,000 nodes or more"]++
			} else {
				unproven = withoutProven(unproven, r, exchanges)
			}
			if c.Nodes < 60 && c.Devices {
				undeciding = withoutDeciding(undeciding, r, exchanges)
			}
		}
		t.Log(seen)
		// A replay of a few clusters cannot be expected to reach everything.
		if *clusters < 100 {
			return
		}
		if missed := seen.missed(r); len(missed) > 0 {
			t.Errorf("the random clusters never showed: %s", strings.Join(missed, "; "))
		}
		if len(unproven) > 0 {
			t.Errorf("no decision depends on %v", unproven)
		}
		if len(undeciding) > 0 {
			t.Errorf("no decision depends on %s", strings.Join(undeciding, "; "))
		}
	})
}

// schedulerChanges returns what the release's row of the table says of kube-scheduler.
func schedulerChanges(r release.Release) []release.Behaviour {
	return slices.DeleteFunc(r.Changes(), func(b release.Behaviour) bool { return !b.IsSchedulers() })
}

// withoutProven drops each behaviour that the exchanges depend on: with it the other way, berth disagrees with them.
func withoutProven(behaviours []release.Behaviour, r release.Release, exchanges []exchange) []release.Behaviour {
	return slices.DeleteFunc(slices.Clone(behaviours), func(b release.Behaviour) bool {
		other := r.With(b)
		if r.Has(b) {
			other = r.Without(b)
		}
		return replay(other, exchanges, coverage{}) != nil
	})
}

func newCase(t *testing.T, seed uint64) randomcluster.Case {
	c, err := randomcluster.NewCase(seed, *large)
	must(t, err)
	return c
}

// playCase has berth and the judge play a cluster, and fails at the first difference.
func playCase(t *testing.T, c randomcluster.Case, r release.Release, ask judgeFunc, seen coverage) []exchange {
	if c.ConfigName == "volume-curve.yaml" && !r.Has(release.StorageCapacityScore) {
		return nil // Its kube-scheduler refuses the setting.
	}
	p := &pair{t: t, ask: ask, comparison: comparison{release: r, seen: seen}, failed: func(err error) {
		t.Fatalf("%v\n%s; replay: go test -C conformance -run SameDecisions/%s -build -seed %d -clusters 1 -large=%t", err, c, r, c.Seed, *large)
	}}
	p.send(judge.Request{Verb: judge.Start, Configuration: string(c.Config)})
	c.Release = r
	c.Play(p)
	return p.exchanges
}

// A pair is berth and a judge, as the one subject of a random cluster.
type pair struct {
	comparison
	t         *testing.T
	ask       judgeFunc
	failed    func(error)
	exchanges []exchange
}

func (p *pair) send(request judge.Request) {
	x := exchange{request, p.ask(request)}
	p.exchanges = append(p.exchanges, x)
	if p.follow(x); p.err != nil {
		p.failed(p.err)
	}
}

func encode(tb testing.TB, obj kinds.Object) []byte {
	text, err := runtime.Encode(scheme.Codecs.LegacyCodec(kinds.Of(obj).GroupVersionKind().GroupVersion()), obj)
	must(tb, err)
	return text
}

func (p *pair) Set(obj randomcluster.Object) {
	p.send(judge.Request{Verb: judge.Set, Object: encode(p.t, obj)})
}

func (p *pair) Remove(obj randomcluster.Object) {
	p.send(judge.Request{Verb: judge.Remove, Object: encode(p.t, obj)})
}

func (p *pair) Decide(pod *corev1.Pod) engine.Decision {
	p.send(judge.Request{Verb: judge.Decide, Pod: string(pod.UID)})
	return p.decision
}

func (p *pair) Reserve(pod *corev1.Pod, node string) randomcluster.Reservation {
	p.send(judge.Request{Verb: judge.Reserve, Pod: string(pod.UID), Node: node})
	return p.reserved
}

func (p *pair) Release(pod *corev1.Pod, node string) {
	p.send(judge.Request{Verb: judge.Release, Pod: string(pod.UID), Node: node})
}
