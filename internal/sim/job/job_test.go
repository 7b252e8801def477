package job_test

import (
	"testing"

	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func TestJobs(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.Workload("Job", "sum", "0", "parallelism: 5, completions: 3, completionMode: Indexed, backoffLimit: 3", ""))
	c.WantStates("Job/sum 3/3")
	c.Must(`patch job sum -p '{"spec":{"suspend":true}}'`)
	c.WantStates("Job/sum 0/0")
	c.Must(`patch job sum -p '{"spec":{"suspend":false}}'`)

	result := c.Must("delete pod -l batch.kubernetes.io/job-completion-index=1")
	simtest.Equal(t, simtest.Timeline(result, sim.Scheduled, func(d sim.Decision) string { return d.Pod[:len("sum-1-")] }), []string{"sum-1-@10"})
	c.Must("delete pod --all")
	c.WantStates("Job/sum 0/0")
	c.WantFindings("JobFailed: backoff limit")
}
