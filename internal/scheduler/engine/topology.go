package engine

import "github.com/berth-sched/berth/internal/scheduler/engine/nodeset"

// A topology divides the nodes into domains by the value of one label. It serves
// node selectors, as an index, and affinity and spread, as the unit of counting.
type topology struct {
	key      string
	labelled nodeset.Set
	complete bool    // every node is labelled
	domainOf []int32 // by node; noDomain for one without the label
	domains  []domain
	byValue  map[string]int32

	// A topology with few domains also has each as a set, and planes that tell them apart.
	few    bool
	planes []nodeset.Set
}

type domain struct {
	value   string
	members []int32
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
	t := &topology{key: key, labelled: l.none(), domainOf: make([]int32, len(l.nodes)), byValue: map[string]int32{}}
	for i, n := range l.nodes {
		value, ok := n.obj.Labels[key]
		if !ok {
			t.domainOf[i] = noDomain
			continue
		}
		d, known := t.byValue[value]
		if !known {
			d = int32(len(t.domains))
			t.byValue[value] = d
			t.domains = append(t.domains, domain{value: value})
		}
		t.labelled.Add(i)
		t.domainOf[i] = d
		t.domains[d].members = append(t.domains[d].members, int32(i))
	}
	t.complete = l.all.Within(t.labelled)
	if t.few = len(t.domains) <= fewDomains; t.few {
		t.makeSets(l)
	}
	l.topologies[key] = t
	l.charge(nodeset.WordSize)
	return t
}

func (t *topology) makeSets(l *layout) {
	numbers := nodeset.NewColumn(len(l.nodes))
	for d := range t.domains {
		t.domains[d].set = l.none()
		for _, i := range t.domains[d].members {
			t.domains[d].set.Add(int(i))
			numbers.Put(int(i), int64(d))
		}
	}
	t.planes = numbers.Planes()
	if !t.complete {
		t.planes = append(t.planes, t.labelled)
	}
}

// eachNodeAlone returns the topology in which every node is a domain, whatever its labels.
func (l *layout) eachNodeAlone() *topology {
	if l.byNode == nil {
		t := &topology{labelled: l.all, complete: true, domainOf: make([]int32, len(l.nodes)), domains: make([]domain, len(l.nodes))}
		for i, n := range l.nodes {
			t.domainOf[i] = int32(i)
			t.domains[i] = domain{value: n.name, members: t.domainOf[i : i+1]}
		}
		l.byNode = t
	}
	return l.byNode
}

// oneNodeEach reports whether no two nodes share a domain.
func (t *topology) oneNodeEach() bool { return len(t.domains) == t.labelled.Count() }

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
	if !t.few && t.complete && len(t.domains) == len(t.domainOf) {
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
