package plan

import (
	"testing"

	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func TestBaselineExcusesOnlyWhatWasStuck(t *testing.T) {
	stuck := simtest.Workload("Deployment", "stuck", simtest.TooBig, "", "")
	dump := simtest.Load(t, simtest.Nodes("a", 1), stuck).Dump()
	for _, test := range []struct {
		name, applied string
		news          int
	}{
		{"the same manifest", stuck, 0},
		{"one that fits", simtest.Workload("Deployment", "fine", "1", "", ""), 0},
		{"one that does not", simtest.Pod("big", simtest.TooBig, ""), 1},
		{"more that are stuck", simtest.Workload("Deployment", "stuck", simtest.TooBig, "replicas: 2", ""), 2},
		{"a new template that is stuck too", simtest.Workload("Deployment", "stuck", "8", "", ""), 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			inputs := simtest.Read(t, dump, test.applied)
			before, _, err := PlayFacts(t.Context(), simtest.Options(), inputs)
			if err != nil {
				t.Fatal(err)
			}
			c := simtest.Load(t, dump, test.applied)
			p := New(c.Cluster, nil, nil, NewBaseline(before, inputs))
			news := 0
			for _, d := range p.Waiting {
				if !d.Preexisting {
					news++
				}
			}
			simtest.Equal(t, news, test.news)
			simtest.Equal(t, p.Verdict() == trial.Yes, test.news == 0)
		})
	}
}
