package engine

// A pod with spec.nodeName never reaches a scheduler, so this rule acts
// only when Schedule is asked whether a bound pod could stay where it is.
var nodeNameRule = rule{name: NodeName, preFilter: narrowToNodeName, filter: filterNodeName, perPod: true}

func narrowToNodeName(a *attempt) *refusal {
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
	return a.layout.admitOnly(named, "node(s) didn't match the requested node name", func(*node) []Blocker {
		return []Blocker{{Kind: OtherNodeNamed, Detail: "the pod names the node " + name}}
	})
}
