package devices

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kube/release"
)

const (
	driver = "gpu.example.com"
	own    = `device.attributes["` + driver + `"]`
)

func newInventory() *Inventory {
	inv := NewInventory(Options{Release: release.Newest, NodeChanged: func(string) {}, AllChanged: func() {}})
	inv.SetClass("gpu", &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}})
	return inv
}

// addNode gives a node devices that each have a serial number, and are on one board in pairs.
func (inv *Inventory) addNode(name string, count int, changes ...func(*resourcev1.ResourceSliceSpec)) *corev1.Node {
	spec := resourcev1.ResourceSliceSpec{Driver: driver, NodeName: &name, Pool: resourcev1.ResourcePool{Name: name, ResourceSliceCount: 1}}
	for i := range count {
		spec.Devices = append(spec.Devices, resourcev1.Device{Name: fmt.Sprint("gpu-", i), Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{
			"model": {StringValue: new("small")}, "serial": {StringValue: new(fmt.Sprint(name, i))}, "board": {StringValue: new(fmt.Sprint(name, i/2))},
		}})
	}
	for _, change := range changes {
		change(&spec)
	}
	inv.SetSlice(name, &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func (inv *Inventory) take(node string, devices ...string) {
	for _, d := range devices {
		inv.SetAllocation(types.NamespacedName{Name: "holds-" + d}, nil, &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{
			Results: []resourcev1.DeviceRequestAllocationResult{{Driver: driver, Pool: node, Device: d}},
		}})
	}
}

func (inv *Inventory) demand(claims ...*resourcev1.ResourceClaim) *Demand {
	return inv.Demand(&corev1.Pod{}, claims, nil)
}

func claimOf(count int64, selectors ...string) *resourcev1.ResourceClaim {
	r := &resourcev1.ExactDeviceRequest{DeviceClassName: "gpu", AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: count}
	for _, s := range selectors {
		r.Selectors = append(r.Selectors, resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: s}})
	}
	return claimFor(resourcev1.DeviceRequest{Name: "gpu", Exactly: r})
}

func onBoards(distinct bool, claim *resourcev1.ResourceClaim) *resourcev1.ResourceClaim {
	board := new(resourcev1.FullyQualifiedName(driver + "/board"))
	if claim.Spec.Devices.Constraints = []resourcev1.DeviceConstraint{{MatchAttribute: board}}; distinct {
		claim.Spec.Devices.Constraints[0] = resourcev1.DeviceConstraint{DistinctAttribute: board}
	}
	return claim
}

// A value that is missed would let one device's answer stand for another's.
func TestWhatASelectorReads(t *testing.T) {
	for expression, want := range map[string]string{
		`device.driver == "x"`:                                                 "",
		own + `.model == "a" || ` + own + `["board"] == "b"`:                   "model board",
		`has(` + own + `.model) && "serial" in ` + own:                         "model serial",
		own + `.?model.orValue("") == ""`:                                      "model",
		`device.capacity["` + driver + `"].memory.isLessThan(quantity("1Gi"))`: "memory",
		`cel.bind(gpu, ` + own + `, gpu.model == "a")`:                         "all",
		own + `.exists(name, name == "model")`:                                 "all",
		own + `["mo" + "del"] == "a"`:                                          "all",
		`device.attributes[device.driver].model == "a"`:                        "all",
		`[device][0].attributes["x"].model == "a"`:                             "all",
	} {
		s := newInventory().selector(expression)
		var got []string
		for _, p := range s.reads {
			got = append(got, p.id)
		}
		if s.readsAll {
			got = []string{"all"}
		}
		if s.Error != nil || strings.Join(got, " ") != want {
			t.Errorf("%s reads %q, want %q; error: %v", expression, got, want, s.Error)
		}
	}
}

func TestLikeNodesAreSearchedOnce(t *testing.T) {
	inv := newInventory()
	d := inv.demand(onBoards(false, claimOf(2, own+`.model == "small"`)))
	for i := range 10 {
		if got := d.On(inv.addNode(fmt.Sprint("node", i), 4)).Verdict; got != Fits {
			t.Fatalf("node %d has the verdict %v", i, got)
		}
	}
	if len(d.own.outcomes) != 1 {
		t.Errorf("%d searches for nodes that differ only in their names and serial numbers", len(d.own.outcomes))
	}
}

// The allocator would try every combination of these.
func TestTooFewAreCountedAndNotSearched(t *testing.T) {
	for name, claims := range map[string][]*resourcev1.ResourceClaim{
		"one request": {claimOf(25)},
		"many claims": slices.Repeat([]*resourcev1.ResourceClaim{claimOf(1)}, 25),
	} {
		inv := newInventory()
		d := inv.demand(claims...)
		if got := d.On(inv.addNode("node", 24)).Verdict; got != NoFit || d.own.longSearches > 0 {
			t.Errorf("%s: the verdict is %v after work of %d", name, got, d.own.longSearches)
		}
	}
}

func TestALongSearchIsGivenUp(t *testing.T) {
	inv := newInventory()
	d := inv.demand(onBoards(true, claimOf(20)))
	for boards := 12; boards < 20; boards++ {
		node := inv.addNode(fmt.Sprint("node", boards), 2*boards)
		if got := d.Shortfalls(node); d.On(node).Verdict != GaveUp || len(got) != 1 || got[0].Cause != SearchTooLong {
			t.Errorf("%d boards have the verdict %v, for %+v", boards, d.On(node).Verdict, got)
		}
	}
	if d.own.longSearches > allLongSearches+longSearch {
		t.Errorf("the searches took work of %d", d.own.longSearches)
	}
	if got := d.On(inv.addNode("enough", 20, func(s *resourcev1.ResourceSliceSpec) {
		for _, device := range s.Devices {
			device.Attributes["board"] = device.Attributes["serial"]
		}
	})).Verdict; got != Fits {
		t.Errorf("a node where the search is short has the verdict %v", got)
	}
}

func TestShortfalls(t *testing.T) {
	type change = func(*resourcev1.ResourceSliceSpec)
	for _, c := range []struct {
		name    string
		claims  []*resourcev1.ResourceClaim
		change  change
		taken   []string
		want    Cause
		holders int
	}{
		{name: "no devices", change: func(s *resourcev1.ResourceSliceSpec) { s.Devices = nil }, want: NoDriver},
		{name: "a slice is missing", change: func(s *resourcev1.ResourceSliceSpec) { s.Pool.ResourceSliceCount = 2 }, want: PoolUnusable},
		{name: "another model", claims: []*resourcev1.ResourceClaim{claimOf(1, own+`.model == "large"`)}, want: NoMatch},
		{name: "more than there are", claims: []*resourcev1.ResourceClaim{claimOf(5)}, want: TooFew},
		{name: "held", taken: []string{"gpu-0", "gpu-1", "gpu-3"}, want: Held, holders: 3},
		{name: "tainted", taken: []string{"gpu-0", "gpu-1"}, want: Tainted, change: func(s *resourcev1.ResourceSliceSpec) {
			s.Devices[3].Taints = []resourcev1.DeviceTaint{{Key: "hot", Effect: resourcev1.DeviceTaintEffectNoSchedule}}
		}},
		{name: "free on two boards", claims: []*resourcev1.ResourceClaim{onBoards(false, claimOf(2))}, taken: []string{"gpu-0", "gpu-2"}, want: ConstraintUnmet, holders: 2},
		{name: "no board is large enough", claims: []*resourcev1.ResourceClaim{onBoards(false, claimOf(3))}, taken: []string{"gpu-0"}, want: ConstraintUnmet},
		{name: "each alone", claims: []*resourcev1.ResourceClaim{claimOf(3), claimOf(2)}, want: RequestsCompete},
		{name: "no such attribute", claims: []*resourcev1.ResourceClaim{claimOf(1, own+`.cooling == "air"`)}, want: SelectorFails},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.claims == nil {
				c.claims = []*resourcev1.ResourceClaim{claimOf(2)}
			}
			if c.change == nil {
				c.change = func(*resourcev1.ResourceSliceSpec) {}
			}
			inv := newInventory()
			node := inv.addNode("node", 4, c.change)
			inv.take("node", c.taken...)
			if got := inv.demand(c.claims...).Shortfalls(node); len(got) != 1 || got[0].Cause != c.want || len(got[0].Holders) != c.holders {
				t.Errorf("got %+v, want the cause %v with %d holders", got, c.want, c.holders)
			}
		})
	}
}

func TestPartitionsInTheSliceOfTheirCounters(t *testing.T) {
	inv := newInventory()
	inv.SetRelease(release.Nearest(release.Number{Major: 1, Minor: 34}))
	node := inv.addNode("node", 3, func(s *resourcev1.ResourceSliceSpec) {
		s.SharedCounters = []resourcev1.CounterSet{{Name: "board", Counters: map[string]resourcev1.Counter{"parts": {Value: resource.MustParse("2")}}}}
		for i := range s.Devices {
			s.Devices[i].ConsumesCounters = []resourcev1.DeviceCounterConsumption{{CounterSet: "board", Counters: map[string]resourcev1.Counter{"parts": {Value: resource.MustParse("1")}}}}
		}
	})
	for count, want := range map[int64]Verdict{2: Fits, 3: NoFit} {
		if got := inv.demand(claimOf(count)).On(node).Verdict; got != want {
			t.Errorf("%d partitions have the verdict %v, want %v", count, got, want)
		}
	}
}

func TestCount(t *testing.T) {
	inv := newInventory()
	node := inv.addNode("node", 4, func(s *resourcev1.ResourceSliceSpec) {
		s.Devices[3].Taints = []resourcev1.DeviceTaint{{Key: "hot", Effect: resourcev1.DeviceTaintEffectNoExecute}}
	})
	other := inv.addNode("shared", 2, func(s *resourcev1.ResourceSliceSpec) { s.NodeName, s.AllNodes = nil, new(true) })
	inv.take("node", "gpu-0")
	for scope, want := range map[Scope]Count{Reached: {driver, 6, 1, 4}, Own: {driver, 4, 1, 2}} {
		if got := inv.Count(scope, []*corev1.Node{node, other}); !slices.Equal(got, []Count{want}) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestTheNewerClassProvidesAResource(t *testing.T) {
	all := classes{}
	for name, created := range map[string]int64{"a-old": 1, "b-new": 2, "c-new": 2} {
		all[name] = &resourcev1.DeviceClass{
			ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(time.Unix(created, 0))},
			Spec:       resourcev1.DeviceClassSpec{ExtendedResourceName: new("example.com/gpu")},
		}
	}
	if got := providersAmong(all, release.Newest)["example.com/gpu"].Name; got != "b-new" {
		t.Errorf("class %s provides it", got)
	}
	older := release.Number{Major: 1, Minor: 34}
	if own, _ := release.Choose(release.Number{}, older); len(providersAmong(all, own)) != 1 || len(providersAmong(all, release.Nearest(older))) != 0 {
		t.Error("in 1.34 a class should provide only the resource that it names, and only in a cluster of that release")
	}
}

func TestInitContainersBorrowDevices(t *testing.T) {
	const gpu = "example.com/gpu"
	asking := func(name, count string) corev1.Container {
		return corev1.Container{Name: name, Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{gpu: resource.MustParse(count)}}}
	}
	requests, mappings := requestsFor(&corev1.Pod{Spec: corev1.PodSpec{
		InitContainers: []corev1.Container{asking("large", "5"), asking("small", "1")}, Containers: []corev1.Container{asking("app", "2")},
	}}, gpu, "gpu")
	counts, got := map[string]int64{}, map[string]int64{}
	for _, r := range requests {
		counts[r.Name], got["the pod"] = r.Exactly.Count, got["the pod"]+r.Exactly.Count
	}
	for _, m := range mappings {
		got[m.ContainerName] += counts[m.RequestName]
	}
	if diff := cmp.Diff(map[string]int64{"the pod": 5, "large": 5, "small": 2, "app": 2}, got); diff != "" {
		t.Errorf("devices (-want +got):\n%s", diff)
	}
}
