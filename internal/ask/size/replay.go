package size

import (
	"context"
	"math"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/nodetype"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim"
)

// A replay places the pods of one plan again, in the same order, on other nodes. It uses the engine alone, and so takes
// a tenth of the time of a plan. It proves nothing, since it has no controllers, volumes or preemption: it only picks the sets to plan.
type replay struct {
	engine *engine.Engine
	groups []*group
	// turns are in the order in which their pods were placed.
	turns []turn
	// nodes has the names of those that the engine has, by group.
	nodes [][]string
	// daemons has the pods that are on each node before any other pod comes.
	daemons map[string][]*engine.Pod
	first   []turn
}

// A turn is one pod, or else the pods of a DaemonSet, with one for each group that gets one.
type turn struct {
	pod     *engine.Pod
	daemons []*v1.Pod
}

// newReplay returns nil where a replay would tell little: it cannot drain or lose nodes, or follow devices and given volumes.
func (p *play) newReplay(ctx context.Context) (*replay, error) {
	c := p.cluster
	if p.running || p.Survive != "" || slices.ContainsFunc(p.Objects, isVolume) || len(lookup.List[*v1.Node](c, "")) != p.totalOf(p.set).Nodes {
		return nil, nil
	}
	decisions := slices.Clone(c.Decisions())
	t := trial.Begin(c)
	defer t.Rollback()
	samples, err := p.addSamples(ctx, func(*group) bool { return true })
	if err != nil {
		return nil, err
	}
	daemons := map[kube.Ref][]*v1.Pod{}
	for i, sample := range samples {
		if sample == nil {
			return nil, nil
		}
		for _, pod := range c.PodsOn(sample.Name) {
			ref := c.WorkloadRef(pod)
			if daemons[ref] == nil {
				daemons[ref] = make([]*v1.Pod, len(samples))
			}
			daemons[ref][i] = pod
		}
	}

	r := &replay{engine: engine.New(p.Cluster.Engine), groups: p.groups, nodes: make([][]string, len(p.groups)), daemons: map[string][]*engine.Pod{}}
	r.engine.SuspendPreemption()
	// These decide how pods are spread by default, and which namespaces a selector matches.
	for _, kind := range []*kinds.Kind{kinds.Namespace, kinds.Service, kinds.ReplicaSet, kinds.StatefulSet, kinds.ReplicationController} {
		for _, obj := range c.List(kind, "") {
			r.engine.Set(obj)
		}
	}
	placed := map[*v1.Pod]bool{}
	for _, d := range decisions {
		pod := lookup.Get[*v1.Pod](c, d.Namespace, d.Pod)
		switch {
		case d.Outcome != sim.Scheduled || pod == nil || placed[pod] || !kube.IsActive(pod):
		case d.Workload.Kind == kinds.DaemonSet.Name:
			if pods := daemons[d.Workload]; pods != nil && len(r.turns) == 0 {
				r.first = append(r.first, turn{daemons: pods})
			} else if pods != nil {
				r.turns = append(r.turns, turn{daemons: pods})
			}
			delete(daemons, d.Workload)
		case c.Engine().NeedsDevices(pod):
			return nil, nil
		default:
			r.turns, placed[pod] = append(r.turns, turn{pod: r.engine.AddPod(movedTo(pod, pod.Name, ""))}), true
		}
	}
	return r, nil
}

// movedTo returns a pod with another name and node, and without its volumes.
func movedTo(pod *v1.Pod, name, node string) *v1.Pod {
	moved := *pod
	moved.Name, moved.UID, moved.Spec.NodeName, moved.Spec.Volumes, moved.Status = name, types.UID(pod.Namespace+"/"+name), node, nil, v1.PodStatus{}
	return &moved
}

func (r *replay) addDaemon(pod *v1.Pod, node string) *engine.Pod {
	moved := movedTo(pod, pod.Name+"-"+node, node)
	if moved.Spec.Affinity != nil {
		moved.Spec.Affinity = &v1.Affinity{PodAffinity: pod.Spec.Affinity.PodAffinity, PodAntiAffinity: pod.Spec.Affinity.PodAntiAffinity}
	}
	return r.engine.AddPod(moved)
}

func (r *replay) useNodes(x set) {
	for i, g := range r.groups {
		for len(r.nodes[i]) > x[i] {
			last := len(r.nodes[i]) - 1
			name := r.nodes[i][last]
			for _, pod := range r.daemons[name] {
				r.engine.RemovePod(pod)
			}
			delete(r.daemons, name)
			r.engine.Remove(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
			r.nodes[i] = r.nodes[i][:last]
		}
		for len(r.nodes[i]) < x[i] {
			name := strconv.Itoa(i) + "-" + strconv.Itoa(len(r.nodes[i]))
			node := nodetype.Like(g.model, name)
			node.Spec.Unschedulable = !g.takesPods
			r.engine.Set(node)
			r.nodes[i] = append(r.nodes[i], name)
			for _, t := range r.first {
				if t.daemons[i] != nil {
					r.daemons[name] = append(r.daemons[name], r.addDaemon(t.daemons[i], name))
				}
			}
		}
	}
}

// run places the pods on a set under one seed.
func (r *replay) run(x set, seed uint64) (result sample) {
	r.useNodes(x)
	r.engine.SetSeed(seed)
	var late []*engine.Pod
	for _, t := range r.turns {
		if t.pod != nil {
			d := r.engine.Schedule(t.pod)
			if result.note(d); d.Outcome == engine.Fits {
				r.engine.ReserveNode(t.pod, d.Node)
			}
		}
		for i, pod := range t.daemons {
			for _, node := range r.nodes[i] {
				if pod != nil {
					late = append(late, r.addDaemon(pod, node))
					if r.engine.Schedule(late[len(late)-1]).Outcome != engine.Fits {
						result.note(engine.Decision{Outcome: engine.Unschedulable})
					}
				}
			}
		}
	}
	for _, pod := range late {
		r.engine.RemovePod(pod)
	}
	for _, t := range r.turns {
		if t.pod != nil {
			r.engine.Release(t.pod)
		}
	}
	return result
}

// A sample is how a set did under one seed.
type sample struct {
	// short counts the pods that found no node.
	short int
	// risk counts the pods that found no node, and a fraction for each that found only a few. It tells apart sets that all hold.
	risk float64
}

func (s *sample) note(d engine.Decision) {
	const plenty, perNode = 16, 0.5
	if d.Outcome != engine.Fits {
		s.short++
	}
	if d.Feasible < plenty {
		s.risk += math.Pow(perNode, float64(d.Feasible))
	}
}

func isVolume(o *manifest.Object) bool { return o.Kind == kinds.PersistentVolume }
