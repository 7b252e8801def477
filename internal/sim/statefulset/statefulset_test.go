package statefulset_test

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func TestStatefulSetOrder(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.Workload("StatefulSet", "db", "1500m", "replicas: 5", ""))
	simtest.Equal(t, c.PodNames(), []string{"db-0", "db-1", "db-2"})
	c.WantFindings("Stalled: 2 pods not created, because pods start in order: it waits for db-2, which is Pending")

	// The pod that is stuck is not replaced when the template is mended.
	c.Apply(simtest.Workload("StatefulSet", "db", "100m", "replicas: 3", ""))
	c.WantFindings("Stalled: replaced only if you delete it")
	simtest.Equal(t, simtest.Timeline(c.Must("delete pod db-2"), sim.Scheduled, simtest.ByPod), []string{"db-2@0", "db-1@0", "db-0@0"})
	c.WantStates("StatefulSet/db 3/3")
}

func TestStatefulSetPartition(t *testing.T) {
	const spec = "replicas: 4, ordinals: {start: 5}, updateStrategy: {rollingUpdate: {partition: 2}}"
	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.Workload("StatefulSet", "db", "100m", spec, ""))
	simtest.Equal(t, simtest.Timeline(c.Apply(simtest.Workload("StatefulSet", "db", "200m", spec, "")), sim.Scheduled, simtest.ByPod), []string{"db-8@0", "db-7@0"})
	c.Must("delete pod db-5")
	simtest.Equal(t, c.Get(kinds.Pod, "default", "db-5").(*v1.Pod).Spec.Containers[0].Resources.Requests.Cpu().String(), "100m")
	c.WantFindings()
}

func TestParallelStatefulSet(t *testing.T) {
	const spec = "replicas: 4, podManagementPolicy: Parallel"
	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.Workload("StatefulSet", "db", "1500m", spec, ""))
	c.WantStates("StatefulSet/db 2/4+2")
	c.Apply(simtest.Workload("StatefulSet", "db", "500m", spec, ""))
	c.WantStates("StatefulSet/db 4/4")
}

func TestClaimsFollowTheRetentionPolicy(t *testing.T) {
	for policy, want := range map[string][2]int{"": {3, 3}, "whenScaled: Delete": {1, 1}, "whenDeleted: Delete": {3, 0}} {
		c := simtest.Load(t, simtest.Nodes("a", 1), simtest.StorageClass("WaitForFirstConsumer"),
			simtest.Workload("StatefulSet", "db", "0", "replicas: 3, persistentVolumeClaimRetentionPolicy: {"+policy+"}, "+simtest.ClaimTemplate, ""))
		for i, line := range []string{"scale sts/db --replicas=1", "delete sts/db"} {
			c.Must(line)
			simtest.Equal(t, [2]int{len(c.List(kinds.PersistentVolumeClaim, "")), len(c.List(kinds.PersistentVolume, ""))}, [2]int{want[i], want[i]})
		}
	}
}
