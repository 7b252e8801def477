package rules

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func TestABlockerWithNoWordingIsToldByItsDetail(t *testing.T) {
	novel := engine.Blocker{Kind: "Novel", Detail: "the widget is missing"}
	fit := problem.NewFit(engine.Explanation{Nodes: []engine.Verdict{
		{Node: "a1", Blockers: []engine.Blocker{{Kind: engine.Cordoned}}},
		{Node: "a2", Blockers: []engine.Blocker{novel}},
		{Node: "a3", Blockers: []engine.Blocker{novel}},
		{Node: "a4", Blockers: []engine.Blocker{{Kind: engine.FeatureMissing, Detail: "does not declare it"}}},
	}}, &v1.Pod{})
	p := &problem.Problem{Fit: fit}
	var clauses []string
	for _, o := range Obstacles(fit) {
		clauses = append(clauses, o.Clause(p))
	}
	simtest.Equal(t, clauses, []string{"on a2 and a3 the widget is missing", "a4 does not declare it", "a1 is cordoned"})
	simtest.Equal(t, GeneralClause(p, &novel), novel.Detail)
	simtest.Equal(t, len(Candidates(p, &novel, fit.Misses)), 0)
}

func TestNoTwoRulesClaimOneKind(t *testing.T) {
	for _, r := range all {
		for _, kind := range r.kinds {
			if ruleOf(kind) != r {
				t.Errorf("an earlier rule claims %s too", kind)
			}
		}
	}
}
