package explain

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// Placements keeps the scores of the moment when pods were placed, since each later pod changes them.
type Placements struct {
	of      []kube.Ref
	byPod   map[types.UID]placement
	byOwner map[types.UID]int
}

type placement struct {
	engine.Explanation
	victims []string
}

// NewPlacements follows the pods of these names, or the first pods of each revision of the workloads.
func NewPlacements(of ...kube.Ref) *Placements {
	return &Placements{of: of, byPod: map[types.UID]placement{}, byOwner: map[types.UID]int{}}
}

// Record is for sim.Options.BeforeBind.
func (p *Placements) Record(e *engine.Engine, pod *engine.Pod, workload kube.Ref, d engine.Decision) {
	const mostVerdicts = 20_000 // for one revision
	obj := pod.Object()
	follows := func(name string) bool {
		return slices.ContainsFunc(p.of, func(ref kube.Ref) bool { return ref.Namespace == obj.Namespace && ref.Name == name })
	}
	if !follows(workload.Name) && !follows(obj.Name) {
		return
	}
	var owner types.UID
	if ref := metav1.GetControllerOfNoCopy(obj); ref != nil && !follows(obj.Name) {
		if owner = ref.UID; p.byOwner[owner] > mostVerdicts {
			return
		}
	}
	record := placement{Explanation: e.Explain(pod), victims: podspec.Names(problem.Objects(d.Victims))}
	p.byPod[obj.UID] = record
	p.byOwner[owner] += len(record.Nodes)
}

func (p *Placements) find(pod *v1.Pod) (placement, bool) {
	if p == nil {
		return placement{}, false
	}
	record, ok := p.byPod[pod.UID]
	return record, ok
}
