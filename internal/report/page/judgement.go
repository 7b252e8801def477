package page

import (
	"fmt"
	"slices"

	"github.com/berth-sched/berth/internal/ask/explain"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/plan"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/report/digest"
)

// A Judgement is what a plan makes of a cluster.
type Judgement struct {
	Problems []problemView  `json:"problems,omitempty"`
	Unjudged []unjudgedView `json:"unjudged,omitempty"`
	// Added says who added each node that a pool has.
	Added map[string]string `json:"added,omitempty"`
	Notes []string          `json:"notes,omitempty"`

	answer trial.Verdict
}

type problemView struct {
	// ID is the same in each step that has the problem with the same example.
	ID      string        `json:"id"`
	Subject string        `json:"subject"`
	State   string        `json:"state"`
	Answer  trial.Verdict `json:"answer"`
	// Old means that the cluster has it without the manifests and steps.
	Old      bool     `json:"old,omitempty"`
	Cause    string   `json:"cause,omitempty"`
	Messages []string `json:"messages,omitempty"`
	// Pod and Workload are the example's. Pods are all that wait, and Workloads all that are stuck.
	Pod       string   `json:"pod,omitempty"`
	Workload  string   `json:"workload,omitempty"`
	Pods      []string `json:"pods,omitempty"`
	Workloads []string `json:"workloads,omitempty"`
	// Step is the one that was refused, if that is the problem.
	Step string `json:"step,omitempty"`
	// Fixable means that berth explain seeks fixes for it.
	Fixable bool `json:"fixable,omitempty"`
	// Diagnosis is nil beyond the number of problems that get one.
	Diagnosis *Diagnosis `json:"diagnosis,omitempty"`
}

type unjudgedView struct {
	Subject string `json:"subject"`
	Reason  string `json:"reason"`
	Old     bool   `json:"old,omitempty"`
}

// Judge takes a plan, and the diagnoses of the first of its problems.
func Judge(p *plan.Plan, diagnosed []explain.ProblemGroup) *Judgement {
	j := &Judgement{answer: p.Verdict(), Notes: notesOf(p)}
	for i := range p.Problems {
		view := viewProblem(&p.Problems[i])
		if i < len(diagnosed) {
			view.Diagnosis = viewGroup(diagnosed[i])
		}
		j.Problems = append(j.Problems, view)
	}
	for _, w := range p.Waiting {
		view := &j.Problems[w.Problem-1]
		view.Pods = append(view.Pods, w.Namespace+"/"+w.Pod)
	}
	if p.ForbidsPreemption {
		j.Problems = slices.Insert(j.Problems, len(p.NewProblems()), viewPreemptions(p)...)
	}
	for _, u := range digest.NewFirst(p.Unjudged) {
		j.Unjudged = append(j.Unjudged, unjudgedView{digest.UnjudgedName(u), u.Reason, u.Preexisting})
	}
	j.Added = map[string]string{}
	for _, purchase := range digest.Purchases(p.AddedNodes) {
		text := fmt.Sprintf("Added by %s: %s", digest.PoolOf(purchase.AddedNode), purchase.TypeName())
		if price := purchase.Price(); price != "" {
			text += ", at " + price + " an hour"
		}
		for _, name := range purchase.Names {
			j.Added[name] = text
		}
	}
	return j
}

// CannotJudge stands for a simulation that failed.
func CannotJudge(err error) *Judgement {
	return &Judgement{answer: trial.Unknown, Unjudged: []unjudgedView{{Subject: "The cluster", Reason: err.Error()}}}
}

func viewProblem(p *plan.Problem) problemView {
	m := p.Example
	view := problemView{Answer: trial.VerdictOf(!p.Unsure, true), Old: p.Preexisting, Cause: p.Cause, Messages: m.Messages, Fixable: p.MayHaveFix()}
	view.Subject, view.State = digest.Headline(p, digest.Name)
	if p.Outcome == problem.StepRefused {
		view.Step = fmt.Sprint(m.Finding.Step)
		view.ID = "step/" + view.Step
		return view
	}
	view.Workload = workloadID(m.Ref)
	view.ID = view.Workload + "/" + string(p.Outcome)
	if p.Preexisting {
		view.ID += "/old"
	}
	if m.Pod != "" {
		view.Pod = m.Namespace + "/" + m.Pod
	}
	for _, ref := range p.Workloads() {
		view.Workloads = append(view.Workloads, workloadID(ref))
	}
	return view
}

func viewPreemptions(p *plan.Plan) (views []problemView) {
	for _, lost := range p.Preemptions() {
		id := workloadID(lost.Victim)
		views = append(views, problemView{
			ID: id + "/Preempted", Subject: digest.Name(lost.Victim), State: digest.PreemptedState(lost, digest.Name), Answer: trial.No,
		})
	}
	return views
}

func growthNote(g trial.Growth) string {
	return "berth expects the pools to add " + digest.MoreNodes(g) + ". " + digest.Estimate(g.AddedNodes)
}

func notesOf(p *plan.Plan) (notes []string) {
	if _, notPlayed := digest.SkippedKinds(p); len(notPlayed) > 0 {
		notes = append(notes, digest.NotPlayedNote(notPlayed))
	}
	if len(p.AddedNodes) > 0 {
		notes = append(notes, growthNote(p.Growth))
	}
	for _, m := range p.Mistakes {
		notes = append(notes, "Likely mistake: "+digest.Mistake(m))
	}
	return append(append(notes, p.Cluster.Warnings()...), digest.DecidedAs(p.Cluster.Kubernetes().String()))
}
