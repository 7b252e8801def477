package harness

import (
	"cmp"
	"os"

	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/sandbox/programs"
)

// Release is that of the control planes that tests start, unless they ask for another.
func Release() release.Release {
	number, _ := release.ParseNumber(cmp.Or(os.Getenv(VersionVariable), programs.DefaultVersion))
	return release.Nearest(number)
}
