package digest

import (
	"testing"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
)

func TestAnOutcomeWithNoWordingIsToldByItsName(t *testing.T) {
	for outcome, want := range map[problem.Outcome]string{problem.Stalled: "stalled", "Novel": "Novel"} {
		if got := OutcomeInWords(outcome); got != want {
			t.Errorf("%s: got %q, want %q", outcome, got, want)
		}
	}
}
