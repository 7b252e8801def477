package decode

import (
	"reflect"
	"testing"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// The same text means something else under another type, and in an object from a cluster.
func TestEarlierObjectsChangeNoResult(t *testing.T) {
	maps := []string{`{"cpu":"1"}`, `{"cpu":"web"}`, `{"cpu":null}`, `{"cpu":"1","cpu":"2"}`, `{"cpu":1}`, `{}`, `null`, `[]`}
	used := NewDecoder()
	for range 2 {
		for _, m := range maps {
			for _, fromCluster := range []bool{false, true} {
				text := []byte(`{"metadata":{"labels":` + m + `},"spec":{"overhead":` + m + `,"containers":[{"resources":{"limits":` + m + `}}]}}`)
				got, gotProblems := used.Decode(text, kinds.Pod, fromCluster)
				want, wantProblems := NewDecoder().Decode(text, kinds.Pod, fromCluster)
				if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(gotProblems, wantProblems) {
					t.Errorf("%s, from a cluster %t:\ngot  %v %v\nwant %v %v", m, fromCluster, got, gotProblems, want, wantProblems)
				}
			}
		}
	}
}
