package sandbox

import (
	"slices"
	"testing"
)

func TestTheSupervisorLeavesTheSchedulerItsOwnLease(t *testing.T) {
	const elects = "leaderElection: {leaderElect: true}\n"
	for _, test := range []struct {
		settings settings
		want     []string
	}{
		{settings{Scheduler: SchedulerStock}, []string{"kube-scheduler", "berth"}},
		{settings{Scheduler: SchedulerStock, SchedulerConfig: "parallelism: 2"}, []string{"kube-scheduler"}},
		{settings{Scheduler: SchedulerStock, SchedulerConfig: elects + defaultSchedulerConfig}, []string{"berth"}},
		{settings{Scheduler: SchedulerBerth, SchedulerConfig: elects + "profiles: [{schedulerName: b}, {schedulerName: a}]"}, []string{"berth-b"}},
		{settings{Scheduler: SchedulerBerth, ExtraArgs: map[string][]string{"berth": {"--leader-elect=true"}}}, nil},
	} {
		if got := test.settings.schedulerLeases(); !slices.Equal(got, test.want) {
			t.Errorf("%+v: %v, want %v", test.settings, got, test.want)
		}
	}
}
