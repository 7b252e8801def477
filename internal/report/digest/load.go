package digest

import (
	"maps"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/devices"
	"github.com/berth-sched/berth/internal/sim"
)

// NoZone stands for the zone of a node that has none.
const NoZone = "no zone"

// Amounts are quantities of resources, roughly: they are only ever shown rounded.
type Amounts map[v1.ResourceName]float64

func (a Amounts) add(list v1.ResourceList) {
	for name, quantity := range list {
		a[name] += quantity.AsApproximateFloat64()
	}
}

// A Load is what the pods on some nodes request, beside what those nodes have.
type Load struct {
	Name, Zone             string
	Nodes, Pods            int
	Requested, Allocatable Amounts
	drivers                map[v1.ResourceName]bool // the resources that are a driver's devices
	States                 map[NodeState]int        // how many of the nodes are in each
}

// NewLoad returns the load of no nodes.
func NewLoad(name string) *Load {
	return &Load{Name: name, Requested: Amounts{}, Allocatable: Amounts{}, drivers: map[v1.ResourceName]bool{}, States: map[NodeState]int{}}
}

// Share is the part of a resource that is requested.
func (l *Load) Share(name v1.ResourceName) float64 {
	if l.Requested[name] == 0 {
		return 0
	}
	return l.Requested[name] / l.Allocatable[name]
}

// Fullness is the largest share among cpu, memory and pod slots.
func (l *Load) Fullness() float64 {
	return max(l.Share(v1.ResourceCPU), l.Share(v1.ResourceMemory), l.Share(v1.ResourcePods))
}

// Include adds the load of other nodes.
func (l *Load) Include(other *Load) {
	l.Nodes, l.Pods = l.Nodes+other.Nodes, l.Pods+other.Pods
	for name, amount := range other.Requested {
		l.Requested[name] += amount
	}
	for name, amount := range other.Allocatable {
		l.Allocatable[name] += amount
	}
	maps.Copy(l.drivers, other.drivers)
	for state, nodes := range other.States {
		l.States[state] += nodes
	}
}

// LoadOn returns the load of one node.
func LoadOn(c sim.State, node *v1.Node) *Load {
	l := NewLoad(node.Name)
	pods := slices.DeleteFunc(c.PodsOn(node.Name), kube.IsFinished)
	l.Nodes, l.Pods, l.Zone = 1, len(pods), kube.ZoneOf(node)
	l.Allocatable.add(node.Status.Allocatable)
	l.Requested.add(c.Engine().RequestedOn(node.Name))
	maps.DeleteFunc(l.Requested, func(name v1.ResourceName, _ float64) bool {
		return l.Allocatable[name] == 0 && c.Engine().ProvidesWithDevices(name)
	})
	l.addDevices(c.Engine().CountDevices(devices.Reached, node))
	l.Requested[v1.ResourcePods] = float64(l.Pods)
	if state := StateOf(node); state != "" {
		l.States[state]++
	}
	return l
}

// A NodeState is why a node may take no pods.
type NodeState string

// The states.
const (
	Down     NodeState = "down"
	Cordoned NodeState = "cordoned"
	Tainted  NodeState = "tainted"
)

// StateOf returns "" for a node that is open to every pod.
func StateOf(node *v1.Node) NodeState {
	switch {
	case kube.IsDown(node):
		return Down
	case node.Spec.Unschedulable:
		return Cordoned
	case slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool { return taint.Effect != v1.TaintEffectPreferNoSchedule }):
		return Tainted
	}
	return ""
}

// Epsilon absorbs the rounding of a sum of shares, so that a full node is 100%.
const Epsilon = 1e-9

// Percent rounds a share down.
func Percent(share float64) int { return int(math.Floor(share*100 + Epsilon)) }

// OtherResources are those besides cpu, memory and pod slots that are requested, or that are counted in pieces, as GPUs are.
// They are in order of name, but a driver's devices come last.
func (l *Load) OtherResources() []v1.ResourceName {
	var resources, drivers []v1.ResourceName
	for _, name := range slices.Sorted(maps.Keys(l.Allocatable)) {
		switch {
		case l.Allocatable[name] == 0 || name == v1.ResourceCPU || name == v1.ResourceMemory || name == v1.ResourcePods:
		case l.drivers[name]:
			drivers = append(drivers, name)
		case l.Requested[name] > 0 || kube.IsExtended(name):
			resources = append(resources, name)
		}
	}
	return append(resources, drivers...)
}

// IsInUse reports whether a resource is requested, or is a driver's devices.
func (l *Load) IsInUse(name v1.ResourceName) bool { return l.Requested[name] > 0 || l.drivers[name] }
