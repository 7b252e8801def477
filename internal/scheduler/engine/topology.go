package engine

import (
	"cmp"
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// A topology divides the nodes into domains by the value of one label. It serves
// node selectors, as an index, and affinity and spread, as the unit of counting.
type topology struct {
	key      string
	labelled nodeset.Set
	complete bool    // every node is labelled
	domainOf []int32 // by node; noDomain for one without the label
	domains  []domain
	byValue  map[string]int32
	unused   []int32 // the domains whose last node has left, which have no value
	// sharing is how many more labelled nodes there are than domains.
	sharing int

	// A topology with few domains also has each as a set, and each node's domain as a column.
	few     bool
	numbers nodeset.Column
}

type domain struct {
	value   string
	members []int32     // in no order
	set     nodeset.Set // if the topology has few domains
}

const (
	noDomain = -1
	// fewDomains is where a set for each domain stops being cheaper than a count for each node.
	fewDomains = 16
)

func (l *layout) topology(key string) *topology {
	if t := l.topologies[key]; t != nil {
		return t
	}
	t := &topology{key: key, labelled: l.none(), domainOf: slices.Repeat([]int32{noDomain}, len(l.nodes)), byValue: map[string]int32{}}
	for i := range l.all.All() {
		if value, ok := l.nodes[i].obj.Labels[key]; ok {
			t.join(i, t.domainNamed(value))
		}
	}
	t.complete = l.all.Within(t.labelled)
	if t.few = len(t.domains) <= fewDomains; t.few {
		t.numbers = nodeset.NewColumn(len(l.nodes))
		for i := range t.labelled.All() {
			t.addToSet(i)
		}
	}
	l.topologies[key] = t
	l.charge(nodeset.WordSize)
	return t
}

func (t *topology) domainNamed(value string) int32 {
	d, known := t.byValue[value]
	if known {
		return d
	}
	if last := len(t.unused) - 1; last >= 0 {
		d, t.unused = t.unused[last], t.unused[:last]
	} else {
		d, t.domains = int32(len(t.domains)), append(t.domains, domain{})
	}
	t.byValue[value], t.domains[d].value = d, value
	return d
}

func (t *topology) join(node int, d int32) {
	if len(t.domains[d].members) > 0 {
		t.sharing++
	}
	t.labelled.Add(node)
	t.domainOf[node] = d
	t.domains[d].members = append(t.domains[d].members, int32(node))
	if t.few {
		t.addToSet(node)
	}
}

func (t *topology) addToSet(node int) {
	d := &t.domains[t.domainOf[node]]
	if d.set == nil {
		d.set = nodeset.New(len(t.domainOf))
	}
	d.set.Add(node)
	t.numbers.Put(node, int64(t.domainOf[node]))
}

func (t *topology) leave(node int) {
	d := &t.domains[t.domainOf[node]]
	if d.members = without(d.members, int32(node)); len(d.members) > 0 {
		t.sharing--
	} else {
		delete(t.byValue, d.value)
		d.value, t.unused = "", append(t.unused, t.domainOf[node])
	}
	if t.few {
		d.set.Remove(node)
		t.numbers.Put(node, 0)
	}
	t.labelled.Remove(node)
	t.domainOf[node] = noDomain
}

// patch moves a node to the domain of its present label. It returns false if the topology must be made anew.
func (t *topology) patch(l *layout, n *node) bool {
	value, labelled := "", false
	if n.obj != nil {
		value, labelled = n.obj.Labels[t.key]
	}
	from := t.domainOf[n.index]
	if labelled && from != noDomain && t.domains[from].value == value {
		return true
	}
	_, hadEmpty := t.byValue[""]
	shared := from != noDomain && len(t.domains[from].members) > 1
	if from != noDomain {
		t.leave(n.index)
	}
	to := int32(noDomain)
	if labelled {
		to = t.domainNamed(value)
		shared = shared || len(t.domains[to].members) > 0
	}
	// Some counts take the nodes without the label to be in the domain whose value is "", if there is one.
	if _, hasEmpty := t.byValue[""]; hasEmpty != hadEmpty || t.few && len(t.domains) > fewDomains {
		return false
	}
	if shared && !t.few {
		l.moveInCounts(t, n.index, to)
	}
	if labelled {
		t.join(n.index, to)
	}
	t.complete = l.all.Within(t.labelled)
	return true
}

func (l *layout) dropTopology(t *topology) {
	delete(l.topologies, t.key)
	l.counted = slices.DeleteFunc(l.counted, func(set *podSet) bool {
		set.counts = slices.DeleteFunc(set.counts, func(c *domainCounts) bool { return c.topology == t })
		return len(set.counts) == 0
	})
}

// eachNodeAlone returns the topology in which every node is a domain, whatever its labels. It never needs a patch.
func (l *layout) eachNodeAlone() *topology {
	if l.byNode == nil {
		t := &topology{labelled: l.all, complete: true, domainOf: make([]int32, len(l.nodes)), domains: make([]domain, len(l.nodes))}
		for i := range l.nodes {
			t.domainOf[i] = int32(i)
			t.domains[i].members = t.domainOf[i : i+1]
		}
		l.byNode = t
	}
	return l.byNode
}

// oneNodeEach reports whether no two nodes share a domain.
func (t *topology) oneNodeEach() bool { return t.sharing == 0 }

// firstName returns the lowest name among the domain's nodes.
func (d *domain) firstName(l *layout) string {
	return l.nodes[slices.MinFunc(d.members, func(a, b int32) int { return cmp.Compare(l.nodes[a].name, l.nodes[b].name) })].name
}

func (d *domain) addTo(nodes nodeset.Set) {
	if d.set != nil {
		nodes.Or(d.set)
		return
	}
	for _, i := range d.members {
		nodes.Add(int(i))
	}
}

func (d *domain) meets(nodes nodeset.Set) bool {
	if d.set != nil {
		return nodes.Intersects(d.set)
	}
	for _, i := range d.members {
		if nodes.Has(int(i)) {
			return true
		}
	}
	return false
}

// domainsAmong returns how many domains have one of the nodes.
func (t *topology) domainsAmong(nodes nodeset.Set) int {
	if t.complete && t.oneNodeEach() {
		return nodes.Count()
	}
	count := 0
	for d := range t.domains {
		if t.domains[d].meets(nodes) {
			count++
		}
	}
	return count
}

// label words the node's domain as key=value.
func (t *topology) label(n *node) string {
	return t.key + "=" + t.domains[t.domainOf[n.index]].value
}
