package page

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/ask/explain"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/report/digest"
	"github.com/berth-sched/berth/internal/report/layout"
	"github.com/berth-sched/berth/internal/scheduler/devices"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/text/printable"
)

// A Timeline is the cluster after the inputs and after each step: the data of the page. Its text is all printable.
type Timeline struct {
	Workloads []string      `json:"workloads"`
	Pods      []podView     `json:"pods"`
	Steps     []stepView    `json:"steps"`
	Notes     []string      `json:"notes"`
	Verdict   string        `json:"verdict"`
	Answer    trial.Verdict `json:"answer"`

	workloadAt map[kube.Ref]int
	podAt      map[types.UID]int
	nodes      map[string]shownNode // after the last step
}

// A shownNode is a view with the objects that it was made of. Objects never change, so the same ones give the same view.
type shownNode struct {
	node    *v1.Node
	pods    []*v1.Pod
	devices []devices.Count
	view    nodeView
}

type podView struct {
	Name     string `json:"n"`
	Workload int    `json:"w"`
}

// A stepView holds only the nodes that differ from the step before, so its size follows what the step changed.
type stepView struct {
	Command  string        `json:"command"`
	Took     string        `json:"took"`
	Refused  bool          `json:"refused"`
	Output   []string      `json:"output"`
	Changes  []changeView  `json:"changes"`
	Problems []problemView `json:"problems"`
	Running  int           `json:"running"`
	Waiting  int           `json:"waiting"`
	Nodes    []nodeView    `json:"nodes"`
	Removed  []string      `json:"removed"`
}

type nodeView struct {
	Name    string           `json:"name"`
	Zone    string           `json:"zone"`
	State   digest.NodeState `json:"state,omitempty"`
	Labels  []string         `json:"labels"`
	Taints  []string         `json:"taints,omitempty"`
	Devices []string         `json:"devices,omitempty"`
	Gauges  []gauge          `json:"gauges"`
	Pods    []int            `json:"pods"`
	Stalled []int            `json:"stalled,omitempty"` // those of Pods that do not run
}

type gauge struct {
	Resource  string `json:"resource"`
	Percent   int    `json:"percent"`
	Requested string `json:"requested"`
	Has       string `json:"has"`
}

type changeView struct {
	Workload string `json:"workload"`
	Running  string `json:"running"`
	Events   string `json:"events"`
	Short    bool   `json:"short"`
}

type problemView struct {
	Subject string    `json:"subject"`
	State   string    `json:"state"`
	Cause   string    `json:"cause"`
	Message string    `json:"message"`
	Fixes   []fixView `json:"fixes"`
	Tried   []string  `json:"tried"`
}

type fixView struct {
	Summary string `json:"summary"`
	GivesUp string `json:"givesUp"`
	Script  string `json:"script"`
}

// NewTimeline returns a timeline with no steps.
func NewTimeline() *Timeline {
	return &Timeline{Workloads: []string{}, Pods: []podView{}, workloadAt: map[kube.Ref]int{}, podAt: map[types.UID]int{}}
}

// Record adds a step after which the cluster has just settled, with what is stuck in it.
func (t *Timeline) Record(c *sim.Cluster, result sim.Result, stuck []explain.ProblemGroup) {
	counts := c.Counts()
	next := stepView{
		Command: printable.Line(result.Command), Refused: len(result.Refusals) > 0,
		Output: printableLines(result.OutputWithoutEvictions()), Running: counts.Running, Waiting: counts.Waiting,
	}
	if took := result.End - result.Start; took > 0 {
		next.Took = layout.Duration(took)
	}
	for _, change := range digest.Changes(c, result, digest.MostChangedFirst(result.Changes)) {
		next.Changes = append(next.Changes, changeView{workloadName(change.Ref), change.Running, printable.Line(change.Events), change.Short})
	}
	for _, g := range stuck {
		next.Problems = append(next.Problems, viewProblem(g))
	}

	before := t.nodes
	t.nodes = map[string]shownNode{}
	for _, obj := range c.List(kinds.Node, "") {
		name := printable.Line(obj.GetName())
		was := before[name]
		now := shownNode{obj.(*v1.Node), c.PodsOn(obj.GetName()), c.Engine().CountDevices(devices.Reached, obj.(*v1.Node)), was.view}
		if now.node != was.node || !slices.Equal(now.pods, was.pods) || !slices.Equal(now.devices, was.devices) {
			if now.view = t.viewNode(c, now.node); !reflect.DeepEqual(now.view, was.view) {
				next.Nodes = append(next.Nodes, now.view)
			}
		}
		t.nodes[name] = now
		delete(before, name)
	}
	next.Removed = slices.Sorted(maps.Keys(before))
	t.Steps = append(t.Steps, next)
}

func workloadName(ref kube.Ref) string {
	if ref.Namespace == v1.NamespaceDefault {
		return printable.Line(ref.String())
	}
	return printable.Line(ref.String() + " in " + ref.Namespace)
}

func printableLines(lines []string) []string {
	safe := make([]string, len(lines))
	for i, line := range lines {
		safe[i] = printable.Line(line)
	}
	return safe
}

func viewProblem(g explain.ProblemGroup) problemView {
	d := g.Example
	view := problemView{
		Subject: workloadName(d.Ref), State: string(d.Outcome),
		Cause: printable.Line(strings.Join(append([]string{d.Cause}, d.Details...), " ")), Message: printable.Line(d.Message), Tried: printableLines(d.Tried),
	}
	if d.Ref == (kube.Ref{}) {
		view.Subject = printable.Line(cmp.Or(d.Step, "The inputs"))
	}
	if len(g.Members) > 1 {
		view.Cause = view.Subject + ", for example: " + view.Cause
		view.Subject = digest.Members(g.Members, workloadName)
	}
	if g.Pods > 1 {
		view.State += ", " + layout.Count(g.Pods, "pod") + " short"
	}
	for _, offered := range g.Fixes {
		summary := digest.FixSummary(g, offered)
		if offered.Warning != "" {
			summary += " Warning: " + offered.Warning
		}
		summary = strings.TrimSpace(summary + " " + offered.Owner)
		view.Fixes = append(view.Fixes, fixView{printable.Line(summary), printable.Line(offered.GivesUp), printable.Lines(digest.Script(offered.Fix))})
	}
	return view
}

func (t *Timeline) viewNode(c *sim.Cluster, node *v1.Node) nodeView {
	l, pods := digest.LoadOn(c, node)
	view := nodeView{Name: printable.Line(node.Name), Zone: printable.Line(cmp.Or(l.Zone, digest.NoZone)), State: digest.StateOf(node), Pods: []int{}}
	for _, key := range slices.Sorted(maps.Keys(node.Labels)) {
		view.Labels = append(view.Labels, printable.Line(key+"="+node.Labels[key]))
	}
	for _, taint := range node.Spec.Taints {
		view.Taints = append(view.Taints, printable.Line(taint.ToString()))
	}
	for _, count := range c.Engine().CountDevices(devices.Reached, node) {
		view.Devices = append(view.Devices, printable.Line(digest.Devices([]devices.Count{count})))
	}
	for _, name := range append(digest.ShownResources(l), v1.ResourcePods) {
		has, listed := node.Status.Allocatable[name]
		if !listed && l.Allocatable[name] > 0 { // It is a driver's devices.
			has = *resource.NewQuantity(int64(l.Allocatable[name]), resource.DecimalSI)
		}
		requested := resource.NewMilliQuantity(int64(min(l.Requested[name], 1e15)*1000+0.5), has.Format)
		view.Gauges = append(view.Gauges, gauge{printable.Line(string(name)), digest.Percent(min(l.Share(name), 10)), requested.String(), has.String()})
	}
	for _, pod := range pods {
		at := t.indexPod(c, pod)
		if view.Pods = append(view.Pods, at); view.State == digest.Down || digest.StatusOf(pod) != digest.PodRunning {
			view.Stalled = append(view.Stalled, at)
		}
	}
	return view
}

func (t *Timeline) indexPod(c *sim.Cluster, pod *v1.Pod) int {
	if at, known := t.podAt[pod.UID]; known {
		return at
	}
	ref := c.WorkloadRef(pod)
	if _, known := t.workloadAt[ref]; !known {
		t.workloadAt[ref], t.Workloads = len(t.Workloads), append(t.Workloads, workloadName(ref))
	}
	t.podAt[pod.UID], t.Pods = len(t.Pods), append(t.Pods, podView{printable.Line(pod.Name), t.workloadAt[ref]})
	return len(t.Pods) - 1
}
