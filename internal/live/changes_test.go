package live

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/live/mirror"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/testing/randomcluster"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first random cluster")
	clusters  = flag.Int("clusters", 30, "how many random clusters to try")
)

// A fixedCluster is an API server whose objects never change.
type fixedCluster struct {
	objects []kinds.Object

	mu     sync.Mutex
	listed []*kinds.Kind
}

func (c *fixedCluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if r.URL.Query().Has("watch") {
		<-r.Context().Done()
		return
	}
	kind := kinds.Lookup(path.Base(r.URL.Path))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listed = append(c.listed, kind)
	list := struct {
		metav1.TypeMeta
		Items []kinds.Object `json:"items"`
	}{TypeMeta: metav1.TypeMeta{APIVersion: kind.APIVersion, Kind: kind.Name + "List"}}
	list.Items = slices.DeleteFunc(slices.Clone(c.objects), func(obj kinds.Object) bool { return kinds.Of(obj) != kind })
	if err := json.NewEncoder(w).Encode(list); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

// read returns a scheduler whose caches have been filled from the cluster.
func (c *fixedCluster) read(t *testing.T, options Options) *scheduler {
	server := httptest.NewServer(c)
	defer server.Close()
	r, err := newReplica(&rest.Config{Host: server.URL}, options.withDefaults())
	if err != nil {
		t.Fatal(err)
	}
	var watches sync.WaitGroup
	defer watches.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	cluster := mirror.New(r.client, r.log)
	watches.Go(func() { cluster.Run(ctx) })
	s := newScheduler(r.options, cluster, r.extenders, r.metrics)
	s.catchUp(ctx)
	return s
}

func TestTheKindsThatRulesWatchAreFollowed(t *testing.T) {
	cluster := &fixedCluster{}
	cluster.read(t, Options{})
	followed := slices.DeleteFunc(slices.Clone(kinds.All), func(k *kinds.Kind) bool { return !slices.Contains(cluster.listed, k) })
	if !slices.Equal(followed, engine.Kinds()) {
		t.Errorf("the mirror follows\n%v, and the engine reads\n%v", followed, engine.Kinds())
	}
}

// A recorder keeps the objects that a random cluster ends with, and a pending copy of every pod that was decided on.
type recorder struct {
	*randomcluster.Berth
	objects map[string]kinds.Object
}

func idOf(obj kinds.Object) string {
	return path.Join(kinds.Of(obj).Name, obj.GetNamespace(), obj.GetName())
}

func (r recorder) Set(obj randomcluster.Object) {
	r.objects[idOf(obj)] = obj
	r.Berth.Set(obj)
}

func (r recorder) Remove(obj randomcluster.Object) {
	delete(r.objects, idOf(obj))
	r.Berth.Remove(obj)
}

func (r recorder) Decide(pod *v1.Pod) engine.Decision {
	pending := pod.DeepCopy()
	pending.Name, pending.UID, pending.Spec.NodeName, pending.Status = pod.Name+"-copy", pod.UID+"-copy", "", v1.PodStatus{}
	r.objects[idOf(pending)] = pending
	return r.Berth.Decide(pod)
}

func verdicts(e *engine.Engine, p *engine.Pod) []string {
	d := e.Schedule(p)
	lines := []string{fmt.Sprintf("%s on %q: %s", d.Outcome, d.Node, d.Message())}
	for _, victim := range d.Victims {
		lines = append(lines, "victim "+victim.Object().Name)
	}
	for _, v := range e.Explain(p).Nodes {
		lines = append(lines, fmt.Sprintf("%s scores %d", v.Node, v.Total))
		for _, b := range v.Blockers {
			lines = append(lines, v.Node+" "+b.Detail)
		}
	}
	return lines
}

// The mirror drops what it takes to be of no use to scheduling. This fails if a rule reads any of that.
func TestMirroredObjectsGiveTheSameDecisions(t *testing.T) {
	const mostNodes = 20
	for seed := *firstSeed; seed < *firstSeed+uint64(*clusters); seed++ {
		c, err := randomcluster.NewCase(seed, false)
		if err != nil {
			t.Fatal(err)
		}
		c.Nodes, c.Decisions = min(c.Nodes, mostNodes), c.Decisions/2
		r := recorder{randomcluster.NewBerth(engine.Options{Profiles: c.Profiles}), map[string]kinds.Object{}}
		c.Play(r)
		cluster, whole := &fixedCluster{}, randomcluster.NewBerth(engine.Options{Profiles: c.Profiles})
		for _, id := range slices.Sorted(maps.Keys(r.objects)) {
			cluster.objects = append(cluster.objects, r.objects[id])
			whole.Set(r.objects[id])
		}
		s := cluster.read(t, Options{Profiles: c.Profiles})
		for _, obj := range cluster.objects {
			pod, isPod := obj.(*v1.Pod)
			if !isPod || pod.Spec.NodeName != "" {
				continue
			}
			if want, got := verdicts(whole.Engine, whole.Handle(pod)), verdicts(s.engine, s.pods[pod.UID].handle); !slices.Equal(want, got) {
				t.Fatalf("pod %s (-whole +mirrored):\n%s\n%s; replay: go test ./internal/live -run %s -seed %d -clusters 1", pod.Name, cmp.Diff(want, got), c, t.Name(), seed)
			}
		}
	}
}
