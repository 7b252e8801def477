package plan

import (
	"testing"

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
			baseline, err := NewBaseline(t.Context(), simtest.Options(), simtest.Read(t, dump, test.applied))
			if err != nil {
				t.Fatal(err)
			}
			c := simtest.Load(t, dump, test.applied)
			excused, _ := baseline.Excuses(c.Cluster)
			news := 0
			for _, d := range c.Waiting() {
				if !excused(d) {
					news++
				}
			}
			simtest.Equal(t, news, test.news)
		})
	}
}
