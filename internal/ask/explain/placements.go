package explain

import (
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
	of      kube.Ref
	byPod   map[types.UID]placement
	byOwner map[types.UID]int
}

type placement struct {
	engine.Explanation
	victims []string
}

// NewPlacements follows the pod of this name, or the first pods of each revision of the workload.
func NewPlacements(of kube.Ref) *Placements {
	return &Placements{of: of, byPod: map[types.UID]placement{}, byOwner: map[types.UID]int{}}
}

// Record is to be called before each pod is bound, as sim.Options.BeforeBind is.
func (p *Placements) Record(e *engine.Engine, pod *engine.Pod, workload kube.Ref, d engine.Decision) {
	const mostVerdicts = 20_000 // for one revision
	obj := pod.Object()
	if obj.Namespace != p.of.Namespace || workload.Name != p.of.Name && obj.Name != p.of.Name {
		return
	}
	var owner types.UID
	if ref := metav1.GetControllerOfNoCopy(obj); ref != nil && obj.Name != p.of.Name {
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
