package explain_test

import (
	"testing"

	"github.com/berth-sched/berth/internal/ask/explain"
	"github.com/berth-sched/berth/internal/ask/explain/candidates"
	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func TestFixesForADiskThatAnotherNodeHas(t *testing.T) {
	const disk = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
  csi: {driver: disk.example.com, volumeHandle: a}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}},
  volumeName: disk, storageClassName: ''}}`
	for _, test := range []struct {
		step, cause string
		want        []fix.Action
	}{
		{"rollout restart deploy/web", "the rollout keeps", []fix.Action{candidates.UseRecreate, candidates.RaiseMaxUnavailable}},
		{"scale deploy/web --replicas=2", "a claim each", []fix.Action{candidates.ShareNode, fix.LowerRequest}},
		{"lose nodes a1", "a1, which is down", []fix.Action{candidates.MarkOutOfService}},
	} {
		t.Run(test.step, func(t *testing.T) {
			// A node has room for only one such pod.
			c := simtest.Load(t, simtest.Nodes("a", 1), disk, deployment("3", "", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"))
			c.Apply(simtest.Nodes("a", 2))
			c.Must(test.step)
			d := explainOne(t, c, explain.Options{})
			wantCauseAndActions(t, d, test.cause, test.want)
		})
	}
}
