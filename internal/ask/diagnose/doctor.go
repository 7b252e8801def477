package diagnose

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/text/suggest"
)

// Options configure a Doctor.
type Options struct {
	// Namespace is the one that the cluster's steps were read with.
	Namespace string
	// KubectlFlags go into every kubectl command, so that a pasted fix reaches the cluster that it was found for.
	KubectlFlags []string
	// Placements, if the simulation was given its Record, has the scores of when pods were placed.
	Placements *Placements
	// Progress, if set, is called before each workload or domain of a long job.
	Progress func(done, total int)
}

// A Doctor diagnoses one settled state of a cluster, which nobody else may change meanwhile.
type Doctor struct {
	cluster *sim.Cluster
	options Options

	nodes    []*v1.Node // by name
	findings []sim.Finding
	// short counts the pods that each workload lacks, and held those that wait or were refused. They
	// differ for a StatefulSet that has yet to make some. A fix may add to neither.
	short, held map[kube.Ref]int
	stuck       []sim.Workload

	vocabulary vocabulary // of the nodes, once it has been needed
}

// New returns a Doctor for the cluster as it is now.
func New(cluster *sim.Cluster, options Options) *Doctor {
	d := &Doctor{cluster: cluster, options: options, nodes: list[*v1.Node](cluster, ""), findings: cluster.Findings()}
	d.short, d.held = map[kube.Ref]int{}, map[kube.Ref]int{}
	found := map[kube.Ref]bool{}
	for _, f := range d.findings {
		found[f.Workload] = true
	}
	for _, w := range cluster.Workloads() {
		if n := shortfall(w); n > 0 {
			d.short[w.Ref] = n
		}
		if w.Waiting > 0 || found[w.Ref] {
			d.stuck, d.held[w.Ref] = append(d.stuck, w), d.heldBack(w)
		}
	}
	return d
}

func shortfall(w sim.Workload) int { return max(w.Wanted-w.Running, w.Waiting) }

// heldBack counts a workload's pods that wait, or that admission refuses.
func (d *Doctor) heldBack(w sim.Workload) int {
	held := w.Waiting
	for _, f := range d.cluster.FindingsOf(w) {
		if f.Kind == sim.NotCreated {
			held += f.Count
		}
	}
	return held
}

// All is the limit with which Stuck looks for fixes for everything.
const All = math.MaxInt

// Stuck diagnoses each refused step, and one pod of each workload that is stuck. It looks for fixes
// for the first limit of them.
func (d *Doctor) Stuck(ctx context.Context, limit int) ([]Diagnosis, error) {
	var troubles []func() *trouble
	for _, f := range d.findings {
		if f.Kind == sim.StepRefused {
			troubles = append(troubles, func() *trouble { return d.refusalTrouble(f.Command, f.Err) })
		}
	}
	for _, w := range d.stuck {
		troubles = append(troubles, func() *trouble { return d.troubleOf(d.refresh(w)) })
	}
	diagnoses := []Diagnosis{}
	for i, find := range troubles {
		d.progress(i, len(troubles))
		if t := find(); t != nil {
			diagnosis, err := d.diagnose(ctx, t, len(diagnoses) < limit)
			if err != nil {
				return nil, err
			}
			diagnoses = append(diagnoses, diagnosis)
		}
	}
	return diagnoses, nil
}

func (d *Doctor) progress(done, total int) {
	if d.options.Progress != nil {
		d.options.Progress(done, total)
	}
}

// refresh looks a workload up again, since a rollback renews the cluster's records.
func (d *Doctor) refresh(w sim.Workload) sim.Workload {
	if now, ok := d.cluster.Workload(w.Ref); ok {
		return now
	}
	return w
}

// resolve takes a name without a kind for a pod's, or failing that for a workload's.
func (d *Doctor) resolve(ref kube.Ref) (kube.Ref, sim.Workload, bool) {
	if ref.Kind != "" {
		w, found := d.cluster.Workload(ref)
		return ref, w, found
	}
	for _, kind := range slices.Backward(kinds.All) {
		ref.Kind = kind.Name
		if w, found := d.cluster.Workload(ref); found {
			return ref, w, true
		}
	}
	ref.Kind = kinds.Pod.Name
	return ref, sim.Workload{}, false
}

// Explain diagnoses a pod, or the pod that says most about a workload.
func (d *Doctor) Explain(ctx context.Context, ref kube.Ref) (Diagnosis, error) {
	ref, w, found := d.resolve(ref)
	if !found {
		if gone, ok := d.departed(ref); ok {
			return gone, nil
		}
		return Diagnosis{}, notFound(d.cluster, ref)
	}
	var pod *v1.Pod
	if ref.Kind == kinds.Pod.Name {
		pod = get[*v1.Pod](d.cluster, ref.Namespace, ref.Name)
	}
	var t *trouble
	if pod != nil {
		t = d.podTrouble(w, pod)
	} else {
		t = d.troubleOf(w)
	}
	if t == nil {
		t = d.drainTroubleOf(w, pod)
	}
	if t == nil {
		return d.explainPlaced(w, pod), nil
	}
	return d.diagnose(ctx, t, true)
}

func (d *Doctor) diagnose(ctx context.Context, t *trouble, withFixes bool) (Diagnosis, error) {
	result := about(t.workload.Ref, t.pod)
	result.Outcome, result.Message, result.Step, result.Count = t.outcome, t.message, t.command, d.short[t.workload.Ref]
	if t.survey != nil {
		result.Nodes, result.Groups = t.survey.nodes(), t.survey.printedGroups()
	}
	for _, origin := range t.origins() {
		result.Origins = append(result.Origins, origin.Detail)
	}
	cause := t.cause()
	if withFixes {
		s := newSearch(ctx, t)
		if err := s.run(); err != nil {
			return Diagnosis{}, err
		}
		result.Fixes, result.Tried = s.fixes(), s.failures()
		cause += s.advice()
	}
	result.Cause = sentence(cause)
	return result, ctx.Err()
}

// about starts the diagnosis of a workload's pod, which may be nil.
func about(ref kube.Ref, pod *v1.Pod) Diagnosis {
	result := Diagnosis{Ref: ref, Namespace: ref.Namespace, Nodes: []Node{}, Fixes: []Fix{}}
	if ref.Kind != kinds.Pod.Name {
		result.Workload = ref.String()
	}
	if pod != nil {
		result.Pod, result.Node = pod.Namespace+"/"+pod.Name, pod.Spec.NodeName
	}
	return result
}

// departed tells what became of a pod that was evicted and is gone.
func (d *Doctor) departed(ref kube.Ref) (Diagnosis, bool) {
	for _, e := range slices.Backward(d.cluster.Decisions()) {
		if ref.Kind == kinds.Pod.Name && e.Pod == ref.Name && e.Namespace == ref.Namespace && e.Outcome == sim.Evicted {
			result := about(ref, nil)
			result.Pod, result.Workload, result.Outcome = ref.Namespace+"/"+ref.Name, e.Workload.String(), Evicted
			result.Node, result.Message = e.Node, e.Message
			result.Cause = fmt.Sprintf("The pod was evicted from %s (%s), and is gone.", e.Node, e.Reason)
			return result, true
		}
	}
	return Diagnosis{}, false
}

// notFound suggests what may have been meant: the name in another namespace or of another kind, or a name like it.
func notFound(c *sim.Cluster, ref kube.Ref) error {
	spell := func(r kube.Ref) string {
		name := strings.ToLower(r.Kind) + "/" + r.Name
		if r.Namespace != ref.Namespace {
			name += " -n " + r.Namespace
		}
		return name
	}
	candidates := map[string]kube.Ref{}
	consider := func(r kube.Ref) {
		if _, taken := candidates[r.Name]; !taken || r.Namespace == ref.Namespace {
			candidates[r.Name] = r
		}
	}
	if ref.Kind == kinds.Pod.Name {
		for _, pod := range c.List(kinds.Pod, "") {
			consider(kube.RefOf(pod))
		}
	}
	for _, w := range c.Workloads() {
		consider(w.Ref)
	}
	hint := ""
	if name, ok := suggest.Nearest(ref.Name, slices.Sorted(maps.Keys(candidates))); ok {
		hint = fmt.Sprintf(" (did you mean %s?)", spell(candidates[name]))
	}
	return fmt.Errorf("there is no %s in namespace %s%s", title(ref), ref.Namespace, hint)
}

// get returns an object of the kind that its type says, or nil.
func get[T kinds.Object](c *sim.Cluster, namespace, name string) T {
	var none T
	obj, _ := c.Get(kinds.Of(none), namespace, name).(T)
	return obj
}

// list returns the objects of a namespace, or of all if it is "", by name.
func list[T kinds.Object](c *sim.Cluster, namespace string) (objects []T) {
	var none T
	for _, obj := range c.List(kinds.Of(none), namespace) {
		objects = append(objects, obj.(T))
	}
	return objects
}

// node returns a node that the cluster had before any fix was tried, or nil.
func (d *Doctor) node(name string) *v1.Node {
	if i, ok := slices.BinarySearchFunc(d.nodes, name, func(n *v1.Node, name string) int { return strings.Compare(n.Name, name) }); ok {
		return d.nodes[i]
	}
	return nil
}

func (d *Doctor) workloadOf(pod *v1.Pod) sim.Workload {
	w, _ := d.cluster.Workload(kube.RefOf(pod))
	return w
}
