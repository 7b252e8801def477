package watch

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/strip"
)

// facts are a cluster's objects, from one listing on. Any goroutine may use them.
type facts struct {
	// listing has no objects.
	listing Listing
	// arrived is signalled when there are changes to take.
	arrived chan struct{}

	mu      sync.Mutex
	objects map[kube.Ref]*manifest.Object
	pods    int
	// changes has the latest of each object since it was last taken, which is nil for one that is deleted.
	changes map[kube.Ref]*manifest.Object
	// deletedPods are those among the changes, as they last were.
	deletedPods map[types.UID]*v1.Pod
	unwatched   []manifest.Skipped
}

func newFacts(listing Listing) *facts {
	f := &facts{
		arrived: make(chan struct{}, 1), objects: map[kube.Ref]*manifest.Object{}, changes: map[kube.Ref]*manifest.Object{}, deletedPods: map[types.UID]*v1.Pod{},
	}
	for _, o := range listing.Objects {
		f.objects[kube.RefOf(o.Object)] = o
		if o.Kind == kinds.Pod {
			f.pods++
		}
	}
	listing.Objects = nil
	f.listing = listing
	return f
}

// set takes an object from a watch, and makes it what a listing would have.
func (f *facts) set(o *manifest.Object, deleted bool) {
	ref := kube.RefOf(o.Object)
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.signal()
	pod, isPod := o.Object.(*v1.Pod)
	if isPod && f.objects[ref] != nil {
		f.pods--
	}
	if deleted {
		delete(f.objects, ref)
		if f.changes[ref] = nil; isPod {
			f.deletedPods[pod.UID] = pod
		}
		return
	}
	if isPod {
		if f.pods++; f.pods > manifest.KeepWholePods {
			strip.Bulk(pod)
		}
	} else if o.Kind == kinds.Node {
		o.Listed = f.listing.Cluster.Listed
	}
	f.objects[ref], f.changes[ref] = o, o
}

// noteUnwatched leaves a kind as it was listed, and so not judged.
func (f *facts) noteUnwatched(kind *kinds.Kind) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unwatched = append(f.unwatched, manifest.Unlisted(kind, "you may not watch "+kind.Resource+", so berth knows them only as they were when it connected"))
	f.signal()
}

func (f *facts) signal() {
	select {
	case f.arrived <- struct{}{}:
	default:
	}
}

func (f *facts) takeChanges() (map[kube.Ref]*manifest.Object, map[types.UID]*v1.Pod) {
	f.mu.Lock()
	defer f.mu.Unlock()
	changes, deletedPods := f.changes, f.deletedPods
	f.changes, f.deletedPods = map[kube.Ref]*manifest.Object{}, map[types.UID]*v1.Pod{}
	return changes, deletedPods
}

// snapshot returns the objects of each kind in the order of a list, and what is not read.
func (f *facts) snapshot() ([]*manifest.Object, []manifest.Skipped) {
	f.mu.Lock()
	objects, skipped := slices.Collect(maps.Values(f.objects)), slices.Concat(f.listing.Skipped, f.unwatched)
	f.mu.Unlock()

	places := map[*kinds.Kind]int{}
	for i, kind := range kinds.All {
		places[kind] = i
	}
	slices.SortFunc(objects, func(a, b *manifest.Object) int {
		if a.Kind != b.Kind {
			return cmp.Compare(places[a.Kind], places[b.Kind])
		}
		return cmp.Or(cmp.Compare(a.Object.GetNamespace(), b.Object.GetNamespace()), cmp.Compare(a.Object.GetName(), b.Object.GetName()))
	})
	return objects, skipped
}
