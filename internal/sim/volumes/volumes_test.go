package volumes_test

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func TestVolumesTieAPodToItsZone(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.StorageClass("WaitForFirstConsumer"), simtest.Workload("StatefulSet", "db", "0", simtest.ClaimTemplate, ""))
	c.Apply(simtest.Nodes("b", 1))
	c.Must("drain a1")
	c.WantStates("StatefulSet/db 0/1+1")
	c.Must("delete pvc data-db-0")
	simtest.Equal(t, c.Workloads()[0].RunningOn(), map[string]int{"b1": 1})
}

func TestImmediateClaimsAreSpreadOverZones(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.Nodes("b", 1), simtest.StorageClass("Immediate"), simtest.Workload("StatefulSet", "db", "0", "replicas: 4, "+simtest.ClaimTemplate, ""))
	simtest.Equal(t, c.Workloads()[0].RunningOn(), map[string]int{"a1": 2, "b1": 2})
	simtest.Equal(t, c.Warnings(), []string{"StorageClass disk binds at once, so its provisioner chooses the zone; the plan assumed a for claim default/data-db-0 (and 3 more)"})
}

func TestEphemeralClaimsComeAndGoWithTheirPod(t *testing.T) {
	const volume = "volumes: [{name: tmp, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}]"
	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.StorageClass("WaitForFirstConsumer"), simtest.Pod("p", "0", volume))
	c.WantStates("Pod/p 1/1")
	simtest.Equal(t, kube.IsBound(c.Get(kinds.PersistentVolumeClaim, "default", "p-tmp").(*v1.PersistentVolumeClaim)), true)
	c.Must("delete pod p")
	simtest.Equal(t, len(c.List(kinds.PersistentVolumeClaim, ""))+len(c.List(kinds.PersistentVolume, "")), 0)
}
