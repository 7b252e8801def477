package mirror

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

func TestSharingChangesNoValue(t *testing.T) {
	pod := func(key string) *v1.Pod {
		return &v1.Pod{Spec: v1.PodSpec{SchedulerName: key, Tolerations: []v1.Toleration{{Key: key}}}}
	}
	node := &v1.Node{}
	node.Labels = map[string]string{v1.LabelHostname: "a", v1.LabelTopologyZone: "east"}
	// The shorter encoding between the two is written over the first one's.
	first, other, second := pod("dedicated"), pod("gpu"), pod("dedicated")

	var shared interner
	for _, obj := range []kinds.Object{node, first, other, second} {
		want := obj.DeepCopyObject()
		shared.share(obj)
		if diff := cmp.Diff(want, obj); diff != "" {
			t.Error(diff)
		}
	}
	if &first.Spec.Tolerations[0] != &second.Spec.Tolerations[0] {
		t.Error("replicas have a copy each of their tolerations")
	}
}
