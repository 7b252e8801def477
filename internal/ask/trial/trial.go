// Package trial tries steps on a settled cluster, judges what came of them, and rolls them back.
// The questions change a cluster only through it, and so leave the cluster as they found it.
package trial

import (
	"context"

	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/step"
)

// A Verdict is the answer to a question.
type Verdict string

// The verdicts.
const (
	Yes Verdict = "yes"
	// No is for a failure that berth is sure of.
	No Verdict = "no"
	// Unknown means that there is none, but that something which could change the answer was not judged.
	Unknown Verdict = "unknown"
)

// YesIf returns Yes if a condition holds, and No if it does not.
func YesIf(holds bool) Verdict {
	if holds {
		return Yes
	}
	return No
}

// VerdictOf returns No for a sure failure, and otherwise Yes only if all was judged.
func VerdictOf(failed, unjudged bool) Verdict {
	if unjudged && !failed {
		return Unknown
	}
	return YesIf(!failed)
}

// A Trial is steps that are played on a cluster and then taken back.
type Trial struct {
	cluster *sim.Cluster
	start   sim.Checkpoint
	results []sim.Result
	// addedBefore counts the nodes that pools had added when it began.
	addedBefore int
}

// Begin starts a trial. Its caller must end it with Rollback.
func Begin(c *sim.Cluster) *Trial {
	return &Trial{cluster: c, start: c.Checkpoint(), addedBefore: len(c.AddedNodes())}
}

// Rollback returns the cluster to where the trial began.
func (t *Trial) Rollback() {
	t.cluster.Rollback(t.start)
	t.results = nil
}

// Run plays a command line as --then does, with a default namespace, and lets the cluster settle.
// What kubectl would fail with is in the result's Refusals. After an error, only Rollback is of use.
func (t *Trial) Run(ctx context.Context, line, namespace string) (sim.Result, error) {
	parsed, err := step.Parse(ctx, line, step.Options{Namespace: namespace})
	if err != nil {
		return sim.Result{}, err
	}
	return t.keep(t.cluster.Run(ctx, parsed))
}

// Do is Run for a step that is written in Go. The error of act is the step's refusal.
func (t *Trial) Do(ctx context.Context, name string, act func(step.Cluster) error) (sim.Result, error) {
	return t.keep(t.cluster.Do(ctx, name, func(c step.Cluster) (result step.Result) {
		if err := act(c); err != nil {
			result.Refusals = []error{err}
		}
		return result
	}))
}

func (t *Trial) keep(result sim.Result, err error) (sim.Result, error) {
	if err == nil {
		t.results = append(t.results, result)
	}
	return result, err
}

// Results returns those of the steps so far.
func (t *Trial) Results() []sim.Result { return t.results }
