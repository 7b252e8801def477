package explain

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/cause"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/explain/search"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// A Diagnosis is all that berth can say about one pod, or about a workload or step that is stuck without one.
type Diagnosis struct {
	Pod       string          `json:"pod,omitempty"`      // namespace/name
	Workload  string          `json:"workload,omitempty"` // Kind/name; empty for a bare pod
	Namespace string          `json:"namespace,omitempty"`
	Step      string          `json:"step,omitempty"` // the one that was refused
	Outcome   problem.Outcome `json:"outcome"`
	Node      string          `json:"node,omitempty"`
	// Count is how many of the workload's pods are stuck or missing.
	Count int `json:"count,omitempty"`
	// Cause is one short sentence, and Details are the further ones behind it. Message is what Kubernetes itself says.
	Cause   string   `json:"cause"`
	Details []string `json:"details,omitempty"`
	Message string   `json:"message,omitempty"`
	// Reason is the cause as a value. It is zero for a pod that is not stuck.
	Reason cause.Cause `json:"-"`
	// Origins says where the pod got rules that its manifest does not show.
	Origins []string `json:"origins,omitempty"`
	// Nodes is in order of name. Groups has those that do not fit, the nearest misses first.
	Nodes  []Node  `json:"nodes"`
	Groups []Group `json:"-"`
	// Pools says why each adds no node for the pod.
	Pools []PoolRefusal `json:"pools,omitempty"`
	// Choice is set for a pod that the scheduler placed.
	Choice *Choice `json:"choice,omitempty"`
	// Fixes has the least invasive first. Tried is set if there is none that helps every pod.
	Fixes []Fix    `json:"fixes"`
	Tried []string `json:"tried,omitempty"`

	// Ref is the workload, of kind Pod for a bare pod, and zero for a step that concerns none.
	Ref kube.Ref `json:"-"`
	// Group numbers its ProblemGroup, from 1. Abridged means that its nodes and fixes were not worked out.
	Group    int  `json:"group,omitempty"`
	Abridged bool `json:"abridged,omitempty"`

	// found is what Fixes were made of.
	found search.Result
}

// IsUnsure reports whether a pod that waits might run in a real cluster.
func (d *Diagnosis) IsUnsure() bool {
	return d.Outcome == problem.Unsupported || slices.ContainsFunc(d.Pools, func(r PoolRefusal) bool { return r.Unsure })
}

// A Node is what the rules say about the pod on one node.
type Node struct {
	Name     string    `json:"name"`
	Fits     bool      `json:"fits"`
	Blockers []Blocker `json:"blockers,omitempty"`
	// Scores are weighted, by plugin. They and Total are set if the node fits.
	Scores map[string]int64 `json:"scores,omitempty"`
	Total  *int64           `json:"total,omitempty"`
}

// A Blocker is one thing that keeps the pod off a node.
type Blocker struct {
	Rule   string `json:"rule"` // kube-scheduler's plugin
	Detail string `json:"detail"`
}

// A Group is the nodes that have the same blockers, the nearest miss first.
type Group struct {
	Nodes []string
	// Blockers are those of the first node. Varies means that the others' differ in names or numbers.
	Blockers []Blocker
	Varies   bool
}

// about starts the diagnosis of a workload and one of its pods, which may be nil.
func about(ref kube.Ref, pod *v1.Pod) Diagnosis {
	result := Diagnosis{Ref: ref, Namespace: ref.Namespace, Nodes: []Node{}, Fixes: []Fix{}}
	if ref.Kind != kinds.Pod.Name {
		result.Workload = ref.String()
	}
	if pod != nil {
		result.Pod, result.Node = pod.Namespace+"/"+pod.Name, pod.Spec.NodeName
	}
	return result
}

// addNodes fills in what the rules say about each node.
func (d *Diagnosis) addNodes(fit *problem.Fit) {
	d.Nodes = make([]Node, len(fit.Verdicts))
	// Nodes that share their blockers in the engine share them here too.
	known := map[*engine.Blocker][]Blocker{nil: blockersOf(fit.General)}
	for i := range fit.Verdicts {
		v := &fit.Verdicts[i]
		var first *engine.Blocker
		if len(v.Blockers) > 0 {
			first = &v.Blockers[0]
		}
		blockers, ok := known[first]
		if !ok {
			blockers = slices.Clone(known[nil])
			for _, b := range blockersOf(v.Blockers) {
				if !slices.Contains(blockers, b) {
					blockers = append(blockers, b)
				}
			}
			known[first] = blockers
		}
		d.Nodes[i] = Node{Name: v.Node, Fits: v.Fits && len(blockers) == 0, Blockers: blockers}
		if d.Nodes[i].Fits {
			d.Nodes[i].Scores, d.Nodes[i].Total = v.Scores, new(v.Total)
		}
	}
	for _, members := range fit.Groups {
		g := Group{Nodes: problem.NodeNames(members), Blockers: blockersOf(members[0].Blockers)}
		g.Varies = slices.ContainsFunc(problem.OnePerClass(members), func(m *problem.Miss) bool { return !slices.Equal(blockersOf(m.Blockers), g.Blockers) })
		d.Groups = append(d.Groups, g)
	}
}

func blockersOf(blockers []engine.Blocker) (list []Blocker) {
	for _, b := range blockers {
		list = append(list, Blocker{Rule: b.Rule, Detail: b.Detail})
	}
	return list
}
