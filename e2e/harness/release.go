package harness

import (
	"cmp"
	"os"

	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/sandbox/programs"
)

// Release is that of the control planes that tests start, unless they ask for another.
func Release() release.Release { return release.Nearest(releaseNumber()) }

// ReleaseIsMatched reports whether berth claims to act as the kube-scheduler of those control planes does.
func ReleaseIsMatched() bool { return Release().Number() == releaseNumber() }

func releaseNumber() release.Number {
	number, _ := release.ParseNumber(cmp.Or(os.Getenv(VersionVariable), programs.DefaultVersion))
	return number
}
