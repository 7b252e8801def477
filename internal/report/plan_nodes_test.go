package report

import (
	"testing"

	"github.com/berth-sched/berth/internal/report/layout"
)

func TestOnlyAFullNodeHasAFullBar(t *testing.T) {
	for share, want := range map[float64]layout.Cell{
		0.001: layout.Green("█░░░░░░░░░   0%"), 0.999: layout.Yellow("█████████░  99%"), 1.5: layout.Red("██████████ 150%"),
	} {
		if got := bar(share, true); got != want {
			t.Errorf("%v: got %q, want %q", share, got, want)
		}
	}
}
