package size

import (
	"cmp"
	"fmt"

	"github.com/berth-sched/berth/internal/ask/explain/cause"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

// An excuse is something that stays wrong whatever nodes there are, and so does not count against a set.
type excuse struct {
	ref    kube.Ref
	reason string
	// by is the most that a workload may be short.
	by int
	// sure means that a pod cannot be made or placed. Otherwise it has its room and fails there, or is not judged.
	sure bool

	stage  stage
	domain string
}

func (e excuse) covers(w shortfall) bool {
	// How many pods a DaemonSet has, and how many a loss takes, depends on the set.
	return e.by > 0 && (w.by <= e.by || e.stage.loss && w.keepsMajority() || w.Kind == kinds.DaemonSet.Name)
}

func (w shortfall) keepsMajority() bool { return 2*w.by < w.Wanted }

func (p *play) excuse(at stage, e excuse) {
	if p.excuses[at] == nil {
		p.excuses[at] = map[kube.Ref]excuse{}
	}
	e.stage, e.domain = at, p.lost
	p.excuses[at][e.ref] = e
}

func stepRef(result sim.Result) kube.Ref {
	return kube.Ref{Kind: trial.StepKind, Name: cmp.Or(result.Command, "apply")}
}

func (p *play) excuseFor(finder problem.Finder, w shortfall, nearest string) excuse {
	e := excuse{ref: w.Ref, by: w.by, sure: true, reason: "it is gone, and has no controller to make another"}
	if w.Waiting == 0 && w.Kind == kinds.Pod.Name && (w.Object == nil || p.lost != "") {
		return e
	}
	stuck := finder.OfWorkload(w.Workload)
	if stuck == nil {
		e.reason = "its pods are not replaced"
		return e
	}
	gated := stuck.Outcome == problem.Outcome(sim.Gated)
	failsInItself := stuck.Outcome == problem.NotReady || stuck.Outcome == problem.NotStarted && p.cluster.IsStuckInItself(stuck.Pod)
	e.sure = !gated && stuck.Outcome != problem.Unsupported && !failsInItself
	// What keeps a pod from every node alike is told best as explain tells it.
	anyNode := stuck.Outcome != problem.Pending || stuck.Fit == nil || len(p.cluster.Engine().Survey(p.cluster.Handle(stuck.Pod.Namespace, stuck.Pod.Name)).Blockers) > 0
	pods := phrase.Agree(w.by, "its pod", "its pods")
	if w.Running > 0 {
		pods = fmt.Sprintf("%d of its %d pods", w.by, w.by+w.Running)
	}
	types := "no type"
	if p.hasNodePools() && len(p.Cluster.NodeTypes) > 0 {
		types = "no type that a NodePool allows"
	}
	if e.reason = types + " can hold " + pods + "; " + nearest; anyNode || nearest == "" || p.lost != "" {
		e.reason = cause.Of(stuck).Clause
	}
	return e
}
