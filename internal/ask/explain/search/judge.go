package search

import (
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/candidates"
	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/explain/rules"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

var (
	errScalesDown   = errors.New("it leaves the workload wanting fewer pods")
	errCordonsAgain = errors.New("the drain cordons it again")
)

func (r *run) judge() error {
	p, before := r.search.problem, r.search.before
	var intent trial.Intent
	for _, m := range r.Manifests {
		if m.Before != nil {
			intent.Replaced = append(intent.Replaced, kube.Ref{Kind: kinds.Of(m.After).Name, Namespace: m.Namespace, Name: m.After.GetName()})
		}
	}
	if p.Step != "" {
		intent.DeletesBarePods = true
		if err := r.judgeStep(); err != nil {
			return err
		}
	} else {
		intent.Subject = p.Workload.Ref
		if err := r.judgeWorkload(); err != nil {
			return err
		}
	}
	r.AddedNodes = len(r.trial.Added())
	solved := r.Lacking == 0 && !r.stuck
	if solved || r.helped {
		if u, guessed := r.trial.NewlyUnjudged(before); guessed {
			return fmt.Errorf("it cannot be proven for %s %s: %s", u.Kind, u.Name, u.Reason)
		}
	}
	if r.Harmed = r.trial.Harmed(before, intent); len(r.Harmed) == 0 && (solved || r.helped) {
		r.Harmed = r.trial.NewlyStuck(before, intent)
	}
	// A drain says itself what it does to emptyDir volumes.
	if r.Disruption = r.trial.Disruption(); p.Step == "" {
		r.Emptied = lists.Filter(r.Restarted, func(ref kube.Ref) bool {
			w, _ := p.Cluster.Workload(ref)
			return podspec.KeepsDataInPod(podspec.Of(w.Object))
		})
	}
	r.Verdict = trial.YesIf(solved && len(r.Harmed) == 0)
	return nil
}

// judgeStep demands more of a drain than that it ends: the workload that held it up must have found other nodes.
func (r *run) judgeStep() error {
	p := r.search.problem
	isOpen := func(name string) bool {
		node := lookup.Get[*v1.Node](p.Cluster, "", name)
		return node != nil && !node.Spec.Unschedulable
	}
	for _, c := range r.Choices {
		if c.Action == rules.Uncordon && !slices.ContainsFunc(c.At(c.Strength).Prepare[0].Names, isOpen) {
			return errCordonsAgain
		}
	}
	if r.stuck = r.refusal != nil; r.stuck {
		return nil
	}
	// The drain is to blame only for a pod that would fit one of the cordoned nodes.
	if waiting := waitingPods(p.Cluster, p.Workload.Ref); len(waiting) > 0 && problem.FitOf(p.Cluster, waiting[0]).FitsCordonedNode() {
		w, _ := p.Cluster.Workload(p.Workload.Ref)
		r.Lacking, r.helped = trial.Shortfall(w), true
	}
	return nil
}

func (r *run) judgeWorkload() error {
	p, before := r.search.problem, r.search.before
	w, exists := p.Cluster.Workload(p.Workload.Ref)
	if !exists || w.Wanted < p.Workload.Wanted {
		return errScalesDown
	}
	r.Lacking = max(trial.Shortfall(w), trial.HeldBack(p.Cluster, w))
	r.Unsupported = w.Waiting > 0 && slices.ContainsFunc(w.Pods(), p.Cluster.IsUnsupported)
	r.stuck = slices.ContainsFunc(p.Cluster.FindingsOf(w), func(f sim.Finding) bool {
		// A controller never deletes the pods that a kubelet has rejected, so they outlast any fix.
		// Nor is a fix for another problem to blame for pods that are not ready.
		return (f.Kind != sim.PodRejected || w.Kind == kinds.Pod.Name) && (f.Kind != sim.NotReady || p.Outcome == problem.NotReady)
	})
	r.helped = r.Lacking < max(before.Shortfall[w.Ref], before.HeldBack[w.Ref]) && w.Running > p.Workload.Running
	if p.Pod != nil {
		if pod := lookup.Get[*v1.Pod](p.Cluster, p.Pod.Namespace, p.Pod.Name); pod != nil && !kube.IsRunning(pod) {
			r.helped = false
		}
	}
	return nil
}

// lookAhead asks what is in the way now: of the step or the workload, or else of a workload that the attempt has harmed.
func (r *run) lookAhead() {
	p := r.search.problem
	var now *problem.Problem
	if r.refusal != nil {
		now = p.OfRefusal(p.Step, r.refusal)
	}
	refs := r.Harmed
	if r.Lacking > 0 || p.Step == "" && r.stuck {
		refs = []kube.Ref{p.Workload.Ref}
	}
	for _, ref := range refs {
		if w, ok := p.Cluster.Workload(ref); ok && now == nil {
			now = p.OfWorkload(w)
		}
	}
	if now == nil {
		return
	}
	if r.signature = now.Signature(); now.Fit != nil {
		r.distance = now.Fit.Distance()
	}
	r.search.work += len(p.Nodes.All) / 4
	displaced := p.Step == "" && now.Workload.Ref != p.Workload.Ref
	r.next = lists.Filter(candidates.For(now), func(c fix.Candidate) bool {
		// Nobody expects a fix for one workload to edit another that it has only displaced.
		if displaced && c.At(0).Target != (kube.Ref{}) {
			return false
		}
		return !r.Choices.has(c.ID) && !r.namesNewPod(c.At(c.Strongest))
	})
}

// namesNewPod reports whether a change names a pod that this trial has created, and that a real cluster would give another name.
func (r *run) namesNewPod(c fix.Change) bool {
	for _, command := range c.Finish {
		for _, result := range r.trial.Results() {
			for _, d := range result.Decisions {
				if d.Workload.Kind != kinds.StatefulSet.Name && d.Outcome == sim.Scheduled && slices.Contains(command.Names, d.Pod) {
					return true
				}
			}
		}
	}
	return false
}
