package engine

// NodeName keeps a pod with spec.nodeName on that node. Such a pod never reaches a scheduler,
// so the rule acts only when Schedule is asked whether a bound pod could stay where it is.
const NodeName = "NodeName"

// OtherNodeNamed is its blocker.
const OtherNodeNamed BlockerKind = "OtherNodeNamed"

var nodeNameRule = rule{
	name:      NodeName,
	points:    PreFilter | Filter,
	podFields: []*podField{{perPod: func(p *podInfo) bool { return p.obj.Spec.NodeName != "" }}},
	preFilter: narrowToNodeName,
	filter:    filterNodeName,
}

func narrowToNodeName(a *attempt) *Blocker {
	if a.nodeName != "" {
		a.narrowTo([]string{a.nodeName}, NodeName)
	}
	return nil
}

func filterNodeName(a *attempt) filter {
	name := a.nodeName
	if name == "" {
		return nil
	}
	named := a.layout.none()
	if n := a.engine.named(name); n != nil {
		named.Add(n.index)
	}
	return a.layout.filterBy(nodeFilter{
		reason: "node(s) didn't match the requested node name", admitted: named,
		rejects: func(n *node) bool { return n.name != name },
		blockers: func(*node) []Blocker {
			return []Blocker{{Kind: OtherNodeNamed, Detail: "the pod names the node " + name}}
		},
	})
}
