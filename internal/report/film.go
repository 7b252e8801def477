package report

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/ask/diagnose"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/text/printable"
)

// A Film is the cluster after the inputs and after each step, for the page. Its text is all printable.
type Film struct {
	Workloads []string  `json:"workloads"`
	Pods      []filmPod `json:"pods"`
	Frames    []frame   `json:"frames"`
	Notes     []string  `json:"notes"`
	Verdict   string    `json:"verdict"`
	Failed    bool      `json:"failed"`

	workloadAt map[kube.Ref]int
	podAt      map[types.UID]int
	nodes      map[string]nodeView // as of the last frame
}

type filmPod struct {
	Name     string `json:"n"`
	Workload int    `json:"w"`
}

// A frame holds only the nodes that differ from the frame before, so a step costs what it changed.
type frame struct {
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
	Name    string   `json:"name"`
	Zone    string   `json:"zone"`
	State   string   `json:"state,omitempty"`
	Labels  []string `json:"labels"`
	Taints  []string `json:"taints,omitempty"`
	Gauges  []gauge  `json:"gauges"`
	Pods    []int    `json:"pods"`
	Stalled []int    `json:"stalled,omitempty"` // those of Pods that do not run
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
	Story    string `json:"story"`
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

// NewFilm returns a film with no frames.
func NewFilm() *Film {
	return &Film{Workloads: []string{}, Pods: []filmPod{}, workloadAt: map[kube.Ref]int{}, podAt: map[types.UID]int{}}
}

// Shoot adds a frame of a cluster that has just settled, with the diagnoses of what is stuck in it.
func (f *Film) Shoot(c *sim.Cluster, result sim.Result, stuck []diagnose.Diagnosis) {
	counts := c.Counts()
	next := frame{
		Command: printable.Line(result.Command), Refused: len(result.Refusals) > 0,
		Output: printableLines(result.Output), Running: counts.Running, Waiting: counts.Waiting,
	}
	if took := result.End - result.Start; took > 0 {
		next.Took = span(took)
	}
	moved := movements(result)
	for _, change := range mostChangedFirst(result.Changes) {
		next.Changes = append(next.Changes, changeView{
			Workload: filmName(change.Ref), Running: runningCounts(change), Short: isShort(change.Workload),
			Story: printable.Line(story(c, change, cmp.Or(moved[change.Ref], &movement{}))),
		})
	}
	for _, d := range stuck {
		next.Problems = append(next.Problems, viewProblem(d))
	}

	before := f.nodes
	f.nodes = map[string]nodeView{}
	for _, obj := range c.List(kinds.Node, "") {
		view := f.viewNode(c, obj.(*v1.Node))
		if f.nodes[view.Name] = view; !reflect.DeepEqual(view, before[view.Name]) {
			next.Nodes = append(next.Nodes, view)
		}
		delete(before, view.Name)
	}
	next.Removed = slices.Sorted(maps.Keys(before))
	f.Frames = append(f.Frames, next)
}

func filmName(ref kube.Ref) string {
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

func viewProblem(d diagnose.Diagnosis) problemView {
	view := problemView{
		Subject: filmName(d.Ref), State: string(d.Outcome),
		Cause: printable.Line(d.Cause), Message: printable.Line(d.Message), Tried: printableLines(d.Tried),
	}
	if d.Ref == (kube.Ref{}) {
		view.Subject = printable.Line(cmp.Or(d.Step, "The inputs"))
	}
	if d.Count > 1 {
		view.State += ", " + count(d.Count, "pod") + " short"
	}
	for _, fix := range d.Fixes {
		script := fix.Diff
		for _, step := range fix.Steps {
			script += pasteable(step) + "\n"
		}
		view.Fixes = append(view.Fixes, fixView{printable.Line(fix.Summary), printable.Line(fix.GivesUp), printable.Lines(script)})
	}
	return view
}

func (f *Film) viewNode(c *sim.Cluster, node *v1.Node) nodeView {
	l, pods := loadOn(c, node)
	view := nodeView{Name: printable.Line(node.Name), Zone: printable.Line(cmp.Or(l.zone, noZone)), State: stateOf(node), Pods: []int{}}
	for _, key := range slices.Sorted(maps.Keys(node.Labels)) {
		view.Labels = append(view.Labels, printable.Line(key+"="+node.Labels[key]))
	}
	for _, taint := range node.Spec.Taints {
		view.Taints = append(view.Taints, printable.Line(taint.ToString()))
	}
	for _, name := range append(shownResources(l), v1.ResourcePods) {
		has := node.Status.Allocatable[name]
		requested := resource.NewMilliQuantity(int64(min(l.requested[name], 1e15)*1000+0.5), has.Format)
		view.Gauges = append(view.Gauges, gauge{printable.Line(string(name)), percent(min(l.share(name), 10)), requested.String(), has.String()})
	}
	for _, pod := range pods {
		at := f.indexPod(c, pod)
		if view.Pods = append(view.Pods, at); view.State == stateDown || podStatus(pod).ink != green {
			view.Stalled = append(view.Stalled, at)
		}
	}
	return view
}

func (f *Film) indexPod(c *sim.Cluster, pod *v1.Pod) int {
	if at, known := f.podAt[pod.UID]; known {
		return at
	}
	ref := c.WorkloadRef(pod)
	if _, known := f.workloadAt[ref]; !known {
		f.workloadAt[ref], f.Workloads = len(f.Workloads), append(f.Workloads, filmName(ref))
	}
	f.podAt[pod.UID], f.Pods = len(f.Pods), append(f.Pods, filmPod{printable.Line(pod.Name), f.workloadAt[ref]})
	return len(f.Pods) - 1
}
