package page

import (
	"cmp"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/report/digest"
	"github.com/berth-sched/berth/internal/scheduler/devices"
	"github.com/berth-sched/berth/internal/sim"
)

// A shownNode is a view with the objects that it was made of. Objects never change, so the same ones give the same view.
type shownNode struct {
	node    *v1.Node
	pods    []*v1.Pod
	devices []devices.Count
	view    *nodeView
}

type nodeView struct {
	Name   string           `json:"id"`
	Zone   string           `json:"zone"`
	State  digest.NodeState `json:"state,omitempty"`
	Labels []string         `json:"labels,omitempty"`
	Taints []string         `json:"taints,omitempty"`
	// OwnTaints leaves out those that only repeat a cordon, or that the node is down.
	OwnTaints []string `json:"ownTaints,omitempty"`
	Devices   []string `json:"devices,omitempty"`
	Gauges    []gauge  `json:"gauges"`
}

// A gauge has its amounts in one unit.
type gauge struct {
	Resource  v1.ResourceName `json:"resource"`
	Percent   int             `json:"percent"`
	Requested string          `json:"requested"`
	Has       string          `json:"has"`
	Free      string          `json:"free"`
	// Room is Free as a number, to sort by.
	Room float64 `json:"room"`
	// Pieces means that "1 of 4" says more than a percentage.
	Pieces bool `json:"pieces,omitempty"`
}

func (was shownNode) next(c sim.State, node *v1.Node) shownNode {
	now := shownNode{node, c.PodsOn(node.Name), c.Engine().CountDevices(devices.Reached, node), was.view}
	if now.node == was.node && slices.Equal(now.pods, was.pods) && slices.Equal(now.devices, was.devices) {
		return was
	}
	if view := viewNode(node, digest.LoadOn(c, node), now.devices); !reflect.DeepEqual(view, was.view) {
		now.view = view
	}
	return now
}

func viewNode(node *v1.Node, l *digest.Load, counts []devices.Count) *nodeView {
	view := &nodeView{Name: node.Name, Zone: cmp.Or(l.Zone, digest.NoZone), State: digest.StateOf(node)}
	for _, key := range slices.Sorted(maps.Keys(node.Labels)) {
		view.Labels = append(view.Labels, key+"="+node.Labels[key])
	}
	for _, taint := range node.Spec.Taints {
		view.Taints = append(view.Taints, taint.ToString())
		if taint.Key != v1.TaintNodeUnschedulable && taint.Key != v1.TaintNodeNotReady && taint.Key != v1.TaintNodeUnreachable {
			view.OwnTaints = append(view.OwnTaints, taint.ToString())
		}
	}
	for _, count := range counts {
		view.Devices = append(view.Devices, digest.Devices([]devices.Count{count}))
	}
	for _, name := range slices.Concat([]v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory}, l.OtherResources(), []v1.ResourceName{v1.ResourcePods}) {
		view.Gauges = append(view.Gauges, newGauge(name, l))
	}
	return view
}

func newGauge(name v1.ResourceName, l *digest.Load) gauge {
	const mostShare = 10 // A node may have none of what its pods request.
	requested, has := l.Requested[name], l.Allocatable[name]
	u, free := unitFor(name, has), max(has-requested, 0)
	return gauge{
		Resource: name, Percent: digest.Percent(min(l.Share(name), mostShare)), Requested: u.format(requested), Has: u.format(has), Free: u.format(free),
		Room: free, Pieces: name != v1.ResourceCPU && u.suffix == "",
	}
}

type unit struct {
	size     float64
	suffix   string
	decimals float64
}

// unitFor gives bytes the largest unit of which the node has one.
func unitFor(name v1.ResourceName, has float64) unit {
	u := unit{size: 1, decimals: 3}
	if name == v1.ResourceMemory || name == v1.ResourceEphemeralStorage || kube.IsHugePages(name) {
		for _, suffix := range []string{"Ki", "Mi", "Gi", "Ti", "Pi"} {
			if has >= u.size*1024 {
				u = unit{u.size * 1024, suffix, 2}
			}
		}
	}
	return u
}

func (u unit) format(amount float64) string {
	steps := math.Pow(10, u.decimals)
	rounded := math.Round(amount/u.size*steps) / steps
	if rounded == 0 && amount >= 1 {
		return "<" + strconv.FormatFloat(1/steps, 'f', -1, 64) + u.suffix
	}
	if rounded == 0 {
		return "0"
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64) + u.suffix
}
