package diagnose

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/mattn/go-shellwords"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/step"
	"github.com/berth-sched/berth/internal/text/printable"
)

// A trial is one course of remedies, played and judged.
type trial struct {
	course course
	steps  []string
	diff   string

	// flaw says why it could not be played to its end.
	flaw error
	// lacking is how many pods the workload is still short of, and unsettled that it is stuck in some other way.
	lacking   int
	unsettled bool
	// helped means that the pod runs, whatever its siblings do.
	helped bool
	// harmed are the other workloads that it leaves worse off.
	harmed []kube.Ref

	// What is in the way now, if the search asked: remedies for it, and how far off the nearest node is.
	next     []remedy
	obstacle string
	distance float64
}

func (r *trial) cured() bool {
	return r.flaw == nil && r.lacking == 0 && !r.unsettled && len(r.harmed) == 0
}

// try plays a course and takes it back. With lookAhead, one that falls short says what might help next.
func (s *search) try(c course, lookAhead bool) *trial {
	defer s.cluster.Rollback(s.start)
	s.work += workPerTrial + len(s.nodes)/10
	p := &play{search: s, trial: &trial{course: c}, changes: map[kube.Ref]sim.Change{}}
	if p.flaw = p.run(c.changes()); p.flaw == nil {
		p.judge()
	}
	if p.flaw == nil && lookAhead && !p.cured() {
		p.lookAhead()
	}
	return p.trial
}

// A play is a trial while it runs.
type play struct {
	*search
	*trial
	// changes has each workload's Before from the start, and the rest from the last step that touched it.
	changes  map[kube.Ref]sim.Change
	replaced []kube.Ref
	// refusal is that of the step that is being run again.
	refusal error
}

func (p *play) run(changes []change) error {
	script, err := p.write(changes)
	if err != nil {
		return err
	}
	if len(script.manifests) > 0 {
		p.diff = script.diff()
		return p.apply(script.manifests)
	}
	waiting := map[types.UID]bool{}
	for _, ref := range script.templates {
		for _, pod := range p.waitingPods(ref) {
			waiting[pod.UID] = true
		}
	}
	for _, command := range script.commands {
		if err := p.command(command); err != nil {
			return err
		}
	}
	// Only a Deployment can be relied on to replace a pod that has never run.
	for _, ref := range script.templates {
		left := filter(p.waitingPods(ref), func(pod *v1.Pod) bool { return waiting[pod.UID] })
		if len(left) > 0 && len(left) <= mostNodes && ref.Kind != kinds.Deployment.Name {
			if err := p.command(p.deletePods(left)); err != nil {
				return err
			}
		}
	}
	if p.refused == "" {
		return nil
	}
	words, err := shellwords.Parse(p.refused)
	if err != nil {
		return err
	}
	for len(words) > 0 && slices.Contains([]string{"$", "kubectl", "k"}, words[0]) {
		words = words[1:]
	}
	for _, c := range changes {
		words = append(words, c.flags...)
	}
	p.refusal = p.command(printable.Command(slices.Concat([]string{"kubectl"}, words, p.options.KubectlFlags)...))
	return p.fatal
}

func (p *play) waitingPods(ref kube.Ref) []*v1.Pod {
	if w, ok := p.cluster.Workload(ref); ok && w.Waiting > 0 {
		return filter(w.Pods(), isWaiting)
	}
	return nil
}

// command runs a line just as it will be printed.
func (p *play) command(line string) error {
	parsed, err := step.Parse(p.ctx, line, step.Options{Namespace: p.options.Namespace})
	if err != nil {
		return err
	}
	p.steps = append(p.steps, line)
	return p.record(p.cluster.Run(p.ctx, parsed))
}

// apply does what "kubectl replace --force" would do with the manifests.
func (p *play) apply(manifests []rewrite) error {
	if p.refused != "" {
		return errNoScript
	}
	return p.record(p.cluster.Do(p.ctx, "apply", func(c step.Cluster) step.Result {
		var err error
		for _, m := range manifests {
			obj := m.after.DeepCopyObject().(kinds.Object)
			if m.before != nil {
				obj.SetNamespace(m.namespace)
				p.replaced = append(p.replaced, kube.RefOf(obj))
				err = errors.Join(err, c.Delete(obj, metav1.DeleteOptions{}))
				c.Wait(0)
			}
			err = errors.Join(err, c.Create(obj))
		}
		return refusing(err)
	}))
}

func (p *play) record(result sim.Result, err error) error {
	if err != nil {
		p.fatal = p.ctx.Err() // A course that passes a limit is only a bad course.
		return err
	}
	p.work += len(result.Decisions)
	for _, change := range result.Changes {
		if earlier, seen := p.changes[change.Ref]; seen {
			change.Before = earlier.Before
		}
		p.changes[change.Ref] = change
	}
	if len(result.Refusals) > 0 {
		return result.Refusals[0]
	}
	return nil
}

var errScalesDown = errors.New("it leaves the workload wanting fewer pods")

func (p *play) judge() {
	if p.refused != "" {
		p.unsettled = p.refusal != nil
	} else if p.judgePatient(); p.flaw != nil {
		return
	}
	for _, ref := range slices.SortedFunc(maps.Keys(p.changes), kube.Ref.Compare) {
		if (ref != p.patient.Ref || p.refused != "") && p.worseOff(p.changes[ref]) {
			p.harmed = append(p.harmed, ref)
		}
	}
	if p.cured() || p.helped && len(p.harmed) == 0 {
		p.judgeFindings()
	}
}

func (p *play) judgePatient() {
	w, exists := p.cluster.Workload(p.patient.Ref)
	if !exists || w.Wanted < p.patient.Wanted {
		p.flaw = errScalesDown
		return
	}
	p.lacking = max(shortfall(w), p.heldBack(w))
	p.unsettled = slices.ContainsFunc(p.cluster.FindingsOf(w), func(f sim.Finding) bool {
		// A controller leaves the pods that a kubelet has rejected lying about.
		return f.Kind != sim.PodRejected || w.Kind == kinds.Pod.Name
	})
	p.helped = p.lacking < max(p.short[w.Ref], p.held[w.Ref]) && w.Running > p.patient.Running
	if p.pod != nil {
		if pod := get[*v1.Pod](p.cluster, p.pod.Namespace, p.pod.Name); pod != nil && !isRunning(pod) {
			p.helped = false
		}
	}
}

func (p *play) worseOff(change sim.Change) bool {
	now := change.Workload
	if slices.Contains(p.replaced, change.Ref) {
		now, _ = p.cluster.Workload(change.Ref)
	} else if change.Kind == kinds.Pod.Name && p.refused == "" && now.Running < change.Before {
		return true // Nothing makes a bare pod again. A drain that deletes one says so.
	}
	return shortfall(now) > p.short[change.Ref] || p.heldBack(now) > p.held[change.Ref]
}

// judgeFindings catches what moves no pod, such as a quota that now refuses another workload. It looks at
// the whole cluster, so it is left until all else is well.
func (p *play) judgeFindings() {
	for _, f := range p.cluster.Findings() {
		known := func(old sim.Finding) bool {
			return old.Kind == f.Kind && old.Workload == f.Workload && old.Count >= f.Count
		}
		if f.Kind != sim.StepRefused && (f.Workload != p.patient.Ref || p.refused != "") && !slices.ContainsFunc(p.findings, known) {
			p.harmed = append(p.harmed, f.Workload)
		}
	}
}

// lookAhead asks what is in the way now: of the workload, or else of one that the course has harmed.
func (p *play) lookAhead() {
	var t *trouble
	if p.refusal != nil {
		t = p.refusalTrouble(p.refused, p.refusal)
	}
	refs := p.harmed
	if p.refused == "" && (p.lacking > 0 || p.unsettled) {
		refs = []kube.Ref{p.patient.Ref}
	}
	for _, ref := range refs {
		if w, ok := p.cluster.Workload(ref); ok && t == nil {
			t = p.troubleOf(w)
		}
	}
	if t == nil {
		return
	}
	p.obstacle, p.distance = t.obstacle()
	p.work += len(p.nodes) / 4
	p.next = filter(t.remedies(), func(r remedy) bool {
		// Nobody expects a fix for one workload to weaken another that it has only displaced.
		if target := r.dose(0).target; t.workload.Ref != p.patient.Ref && p.refused == "" && target != (kube.Ref{}) {
			return false
		}
		return !p.course.has(r.name) && !p.namesNewcomer(r.dose(r.strongest))
	})
}

// namesNewcomer reports whether a change names a pod that this trial has made. A real cluster would name it otherwise.
func (p *play) namesNewcomer(c change) bool {
	for _, command := range c.finish {
		words, _ := shellwords.Parse(command)
		for _, d := range p.cluster.Decisions()[p.decided:] {
			if d.Workload.Kind != kinds.StatefulSet.Name && d.Outcome == sim.Scheduled && slices.Contains(words, d.Pod) {
				return true
			}
		}
	}
	return false
}

// obstacle sums up what is in the way, so that the search can tell whether a remedy has changed anything.
func (t *trouble) obstacle() (summary string, distance float64) {
	summary = fmt.Sprint(t.workload.Ref, t.outcome, shortfall(t.workload), t.pod != nil && t.outdated(t.pod))
	if t.survey == nil {
		return summary + t.message, 0
	}
	for _, b := range t.survey.general {
		summary, distance = summary+b.Detail, distance+distanceOf(&b)
	}
	if len(t.survey.misses) > 0 {
		nearest := t.survey.misses[0]
		summary, distance = summary+nearest.signature(), distance+nearest.distance
	}
	return summary + fmt.Sprint(len(t.predecessors()) > 0, len(t.survey.groups)), distance
}

// compareTrials puts first the trial that has come furthest.
func compareTrials(a, b *trial) int {
	return cmp.Or(cmp.Compare(a.lacking, b.lacking), cmp.Compare(a.distance, b.distance), cmp.Compare(a.course.cost(), b.course.cost()))
}
