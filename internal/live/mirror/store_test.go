package mirror

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/strip"
)

func TestStoreReportsWhatSchedulingWouldNotice(t *testing.T) {
	var updates []string
	s := &store{known: snapshot{}, compact: strip.ForScheduling, listed: func() {}, emit: func(changes []Change) {
		var text string
		for _, change := range changes {
			text += fmt.Sprintf("%s%s ", map[bool]string{false: "+", true: "-"}[change.Gone], change.Object.(kinds.Object).GetUID())
		}
		updates = append(updates, text)
	}}
	node := func(name string, uid types.UID, version string, created int64) *v1.Node {
		return &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: uid, ResourceVersion: version, CreationTimestamp: metav1.NewTime(time.Unix(created, 0))}}
	}
	heartbeat, cordoned := node("a", "a1", "2", 2), node("a", "a1", "3", 2)
	heartbeat.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady}}
	cordoned.Spec.Unschedulable = true

	for _, err := range []error{
		s.Replace([]any{node("a", "a1", "1", 2), node("b", "b1", "1", 1), node("c", "c1", "1", 3)}, ""),
		s.Update(heartbeat),
		s.Update(cordoned),
		s.Replace([]any{node("b", "b2", "5", 4), node("c", "c1", "1", 3)}, ""),
		s.Delete(node("c", "c1", "6", 3)),
		s.Delete(node("unknown", "u1", "7", 3)),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff([]string{"+b1 +a1 +c1 ", "+a1 ", "-a1 -b1 +b2 ", "-c1 "}, updates); diff != "" {
		t.Error(diff)
	}
}
