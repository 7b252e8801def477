package report

import (
	"testing"

	"github.com/berth-sched/berth/internal/sim"
)

func TestAFindingWithNoWordingIsToldByItsKind(t *testing.T) {
	for kind, want := range map[sim.FindingKind]string{sim.Stalled: "stalled", "Novel": "Novel"} {
		if got := findingState(sim.Finding{Kind: kind}); got != want {
			t.Errorf("%s: got %q, want %q", kind, got, want)
		}
	}
}
