package diagnose

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// A survey is what the engine says about one pod on every node, arranged by how near each comes.
type survey struct {
	// general stands in the way whatever the node.
	general  []engine.Blocker
	verdicts []engine.Verdict
	// misses are the nodes that do not fit, nearest first, and groups the same by their blockers.
	misses []*miss
	groups [][]*miss
}

// A miss is a node that does not take the pod.
type miss struct {
	node     string
	blockers []engine.Blocker
	distance float64
	// barred means that the pod is meant for another node, as a DaemonSet's is.
	barred bool
}

func (d *Doctor) surveyOf(pod *v1.Pod) *survey {
	x := d.cluster.Engine().Explain(d.cluster.Handle(pod.Namespace, pod.Name))
	if name := pod.Spec.NodeName; name != "" && !isRunning(pod) {
		confine(x.Nodes, name)
	}
	return newSurvey(x, pod)
}

// confine gives the verdicts of a pod that names its node, and so meets only that node's kubelet.
func confine(verdicts []engine.Verdict, name string) {
	for i, v := range verdicts {
		blockers := []engine.Blocker{{Rule: engine.NodeName, Kind: engine.OtherNodeNamed, Detail: "the pod names the node " + name}}
		if v.Node == name {
			blockers = filter(v.Blockers, func(b engine.Blocker) bool {
				return b.Rule == engine.NodeResourcesFit || b.Rule == engine.NodeAffinity || b.Rule == engine.NodePorts ||
					b.Taint != nil && b.Taint.Effect == v1.TaintEffectNoExecute
			})
		}
		verdicts[i] = engine.Verdict{Node: v.Node, Fits: len(blockers) == 0, Blockers: blockers}
	}
}

func newSurvey(x engine.Explanation, pod *v1.Pod) *survey {
	s := &survey{general: x.Blockers, verdicts: x.Nodes}
	owner := metav1.GetControllerOfNoCopy(pod)
	daemon := owner != nil && owner.Kind == kinds.DaemonSet.Name
	for _, v := range x.Nodes {
		if v.Fits || len(v.Blockers) == 0 {
			continue
		}
		m := &miss{node: v.Node, blockers: v.Blockers}
		if m.has(engine.Cordoned) {
			// A cordon and the taint that it brings are one obstacle.
			m.blockers = filter(m.blockers, func(b engine.Blocker) bool { return b.Taint == nil || b.Taint.Key != v1.TaintNodeUnschedulable })
		}
		if pin := m.first(engine.OtherNodeNamed, engine.NodeAffinityName); pin != nil && (daemon || pin.Kind == engine.OtherNodeNamed) {
			m.blockers, m.barred, m.distance = []engine.Blocker{*pin}, true, 100
		}
		for i := range m.blockers {
			m.distance += distanceOf(&m.blockers[i])
		}
		s.misses = append(s.misses, m)
	}
	slices.SortStableFunc(s.misses, func(a, b *miss) int { return cmp.Compare(a.distance, b.distance) })
	s.groups = groupBy(s.misses, (*miss).signature)
	return s
}

// groupBy keeps the order of the items, and of each key's first appearance.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	places := map[K]int{}
	for _, item := range items {
		k := key(item)
		place, known := places[k]
		if !known {
			place, places[k], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[place] = append(groups[place], item)
	}
	return groups
}

// distanceOf is how much a blocker counts against a node. What comes and goes with other pods
// counts for less than what somebody has decided about the node.
func distanceOf(b *engine.Blocker) float64 {
	switch b.Kind {
	case engine.Cordoned:
		return 1
	case engine.TooLittleFree, engine.NodeTooSmall:
		lacking := 1 - b.Free.AsApproximateFloat64()/b.Needs.AsApproximateFloat64()
		if b.Kind == engine.NodeTooSmall {
			return 3 + lacking
		}
		return 1 + lacking
	case engine.SpreadSkewed, engine.SpreadLabelMissing, engine.PortInUse, engine.AntiAffinityOwn, engine.AntiAffinityOthers:
		return 2
	case engine.UntoleratedTaint:
		if isControlPlane(b.Taint) || isCondition(b.Taint) {
			return 5
		}
		return 3
	case engine.VolumeElsewhere:
		return 8
	}
	return 3.5
}

func isControlPlane(taint *v1.Taint) bool {
	return taint.Key == "node-role.kubernetes.io/control-plane" || taint.Key == "node-role.kubernetes.io/master"
}

// isCondition reports whether a taint tells of the node's state. Its controller would put it
// back, and to tolerate it would only send the pod to a sick or leaving node.
func isCondition(taint *v1.Taint) bool {
	return strings.HasPrefix(taint.Key, "node.kubernetes.io/") || strings.HasPrefix(taint.Key, "node.cloudprovider.kubernetes.io/") ||
		taint.Key == "ToBeDeletedByClusterAutoscaler" || taint.Key == "karpenter.sh/disrupted"
}

// identity is equal for blockers that differ only in the node's own names and numbers.
func identity(b *engine.Blocker) string {
	id := string(b.Kind) + " " + string(b.Resource) + b.TopologyKey + b.Selector + b.Claim
	switch {
	case b.Taint != nil:
		id += b.Taint.Key + ":" + string(b.Taint.Effect)
	case b.Requirement != nil:
		id += engine.DescribeRequirement(b.Requirement)
	case b.Port != 0:
		id += strconv.Itoa(int(b.Port))
	}
	return id
}

func (m *miss) signature() string {
	ids := make([]string, len(m.blockers))
	for i := range m.blockers {
		ids[i] = identity(&m.blockers[i])
	}
	return strings.Join(ids, "\n")
}

// first returns the node's first blocker of one of the kinds, or nil.
func (m *miss) first(wanted ...engine.BlockerKind) *engine.Blocker {
	for i := range m.blockers {
		if slices.Contains(wanted, m.blockers[i].Kind) {
			return &m.blockers[i]
		}
	}
	return nil
}

func (m *miss) has(kinds ...engine.BlockerKind) bool { return m.first(kinds...) != nil }

// like returns the node's blocker with the identity of b, or nil.
func (m *miss) like(b *engine.Blocker) *engine.Blocker {
	for i := range m.blockers {
		if own := &m.blockers[i]; own.Kind == b.Kind && identity(own) == identity(b) {
			return own
		}
	}
	return nil
}

func namesOf(misses []*miss) []string {
	names := make([]string, len(misses))
	for i, m := range misses {
		names[i] = m.node
	}
	return names
}

// open returns the misses that are not meant for another node.
func (s *survey) open() []*miss { return filter(s.misses, func(m *miss) bool { return !m.barred }) }

func printed(blockers []engine.Blocker) (list []Blocker) {
	for _, b := range blockers {
		list = append(list, Blocker{Rule: b.Rule, Detail: b.Detail})
	}
	return list
}

func (s *survey) nodes() []Node {
	nodes := make([]Node, len(s.verdicts))
	for i, v := range s.verdicts {
		blockers := printed(s.general)
		for _, b := range printed(v.Blockers) {
			if !slices.Contains(blockers, b) {
				blockers = append(blockers, b)
			}
		}
		nodes[i] = Node{Name: v.Node, Fits: v.Fits && len(blockers) == 0, Blockers: blockers}
		if nodes[i].Fits {
			nodes[i].Scores, nodes[i].Total = v.Scores, &v.Total
		}
	}
	return nodes
}

func (s *survey) printedGroups() (groups []Group) {
	for _, members := range s.groups {
		g := Group{Nodes: namesOf(members), Blockers: printed(members[0].blockers)}
		g.Varies = slices.ContainsFunc(members, func(m *miss) bool { return !slices.Equal(printed(m.blockers), g.Blockers) })
		groups = append(groups, g)
	}
	return groups
}

func objectsOf(handles []*engine.Pod) []*v1.Pod {
	pods := make([]*v1.Pod, len(handles))
	for i, handle := range handles {
		pods[i] = handle.Object()
	}
	return pods
}
