package search

import (
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/step"
)

// An Attempt is one combination, played and judged.
type Attempt struct {
	Choices Combination
	// Commands are those that were played. An attempt that needs manifests edited or added has Manifests instead,
	// and its Commands follow those.
	Commands  []fix.Command
	Manifests []fix.Manifest

	// Owners say where the changes belong, if a tool or an operator would undo them.
	Owners []string

	// CreatesPod means that a bare pod which admission had refused was then created again.
	CreatesPod bool

	// Verdict is Yes if the workload has all of its pods, or the refused step goes through, and nothing else is harmed.
	Verdict trial.Verdict
	// Err says why it could not be played to its end.
	Err error
	// Lacking is how many pods the workload is still short of.
	Lacking int
	// Unsupported means that berth cannot judge one of those pods, which might run after all.
	Unsupported bool
	// AddedNodes counts those that pools add because of it.
	AddedNodes int
	// Harmed are the other workloads that it leaves worse off.
	Harmed []kube.Ref
	// Disruption is what it does to workloads on the way.
	trial.Disruption
	// Emptied are those of the restarted workloads that keep data in an emptyDir or ephemeral volume.
	Emptied []kube.Ref

	// stuck means that the workload has a finding, or that the step is refused again.
	stuck bool
	// helped means that the pod runs or the drain ends, even if some of the workload's pods wait.
	helped bool

	// What is in the way afterwards, if the search asked: the candidates for it, and how far off the nearest node is.
	next      []fix.Candidate
	signature problem.Signature
	distance  float64
}

// cost puts a fix that can be pasted before an equal one that needs a manifest edited, and one that
// keeps everything running before one that does not.
func (a *Attempt) cost() fix.Cost {
	const forManifest, forDisruption = 4, 14
	cost := a.Choices.cost()
	if len(a.Manifests) > 0 {
		cost += forManifest
	}
	if a.disrupts() {
		cost += forDisruption
	}
	return cost
}

func (a *Attempt) disrupts() bool {
	return len(a.Stopped)+len(a.Emptied)+len(a.LostMajority)+len(a.BrokenBudgets) > 0
}

// rank is the cost, except that a Late choice comes after any cost, and what destroys data after that.
func (a *Attempt) rank() fix.Cost {
	const tier = mostChoices * fix.CostData
	switch {
	case a.Choices.destroys():
		return a.cost() + 2*tier
	case slices.ContainsFunc(a.Choices, func(c Choice) bool { return c.Late }):
		return a.cost() + tier
	}
	return a.cost()
}

// A run is an attempt while its trial lasts.
type run struct {
	*Attempt
	search *search
	trial  *trial.Trial
	// refusal is what the refused step ends with when it is run again.
	refusal error
}

// try plays a combination and rolls it back. With lookAhead, one that falls short notes what might help next.
func (s *search) try(c Combination, lookAhead bool) *Attempt {
	r := &run{Attempt: &Attempt{Choices: c, Verdict: trial.No}, search: s, trial: trial.Begin(s.problem.Cluster)}
	defer r.trial.Rollback()
	if r.Err = r.play(c.Changes()); r.Err == nil {
		r.Err = r.createBarePod()
	}
	if r.Err == nil {
		r.Err = r.judge()
	}
	if r.Err == nil && s.afterJudging != nil {
		r.Err = s.afterJudging(r)
	}
	if r.Err == nil && lookAhead && r.Verdict != trial.Yes {
		r.lookAhead()
	}
	s.work += workPerTrial + len(s.problem.Nodes.All)/10
	for _, result := range r.trial.Results() {
		s.work += len(result.Decisions)
	}
	return r.Attempt
}

func (r *run) play(changes []fix.Change) error {
	p := r.search.problem
	script, err := fix.Write(p.Cluster, changes)
	if err != nil {
		return err
	}
	if r.Manifests, r.Owners = script.Manifests, script.Owners; len(r.Manifests) > 0 {
		return r.replace(script.Then)
	}
	waiting := map[types.UID]bool{}
	for _, ref := range script.Templates {
		for _, pod := range waitingPods(p.Cluster, ref) {
			waiting[pod.UID] = true
		}
	}
	for _, command := range script.Commands {
		if err := r.command(command); err != nil {
			return err
		}
	}
	// Only a Deployment can be relied on to replace a pod that has never run.
	for _, ref := range script.Templates {
		left := lists.Filter(waitingPods(p.Cluster, ref), func(pod *v1.Pod) bool { return waiting[pod.UID] })
		if len(left) > 0 && len(left) <= fix.MostNames && ref.Kind != kinds.Deployment.Name {
			if err := r.command(fix.OnPods("delete", left)); err != nil {
				return err
			}
		}
	}
	if p.Step == "" {
		return nil
	}
	var flags []string
	for _, c := range changes {
		flags = append(flags, c.Flags...)
	}
	again, err := fix.Again(p.Step, flags)
	if err != nil {
		return err
	}
	r.refusal = r.command(again)
	return r.search.ctx.Err()
}

// createBarePod does what no controller would for one that was refused or deleted. If it is refused again, the judge sees that.
func (r *run) createBarePod() error {
	p := r.search.problem
	var pod kinds.Object
	switch w, _ := p.Cluster.Workload(p.Workload.Ref); {
	case w.IsRefusedPod():
		pod = w.Object.DeepCopyObject().(kinds.Object)
	case slices.ContainsFunc(r.Choices.Changes(), func(c fix.Change) bool { return c.DeletesBarePod }):
		pod = podspec.AsWritten(p.Pod)
		pod.SetNamespace(p.Pod.Namespace)
	default:
		return nil
	}
	r.CreatesPod = true
	_, err := r.trial.Do(r.search.ctx, "create", func(c step.Cluster) error { return c.Create(pod) })
	return err
}

func waitingPods(c *sim.Cluster, ref kube.Ref) []*v1.Pod {
	if w, ok := c.Workload(ref); ok && w.Waiting > 0 {
		return lists.Filter(w.Pods(), kube.IsWaiting)
	}
	return nil
}

// command plays a command from the very line that will be printed.
func (r *run) command(c fix.Command) error {
	c.Connection = r.search.KubectlFlags
	r.Commands = append(r.Commands, c)
	return firstFailure(r.trial.Run(r.search.ctx, c.String(), r.search.Namespace))
}

// replace does what "kubectl replace --force" would do with the manifests.
func (r *run) replace(then []fix.Command) error {
	if r.search.problem.Step != "" {
		return fix.ErrNoScript
	}
	err := firstFailure(r.trial.Do(r.search.ctx, "apply", func(c step.Cluster) (err error) {
		for _, m := range r.Manifests {
			obj := m.After.DeepCopyObject().(kinds.Object)
			if m.Before != nil {
				obj.SetNamespace(m.Namespace)
				if failure := c.Delete(obj, metav1.DeleteOptions{}); !apierrors.IsNotFound(failure) {
					err = errors.Join(err, failure)
				}
				c.Wait(0)
			}
			err = errors.Join(err, c.Create(obj))
		}
		return err
	}))
	for _, command := range then {
		if err == nil {
			err = r.command(command)
		}
	}
	return err
}

func firstFailure(result sim.Result, err error) error {
	if err == nil && len(result.Refusals) > 0 {
		return result.Refusals[0]
	}
	return err
}
