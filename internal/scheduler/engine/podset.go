package engine

// A podList is the placed pods of one label set or one shape. Each placed pod is in one list of each kind.
type podList struct {
	pods []*Pod
	// sets are those that include these pods; one that is listed twice counts them twice.
	sets []*podSet
}

type podListKind int

const (
	byLabelSet podListKind = iota
	byShape
	podListKinds
)

func (c *podList) join(p *Pod, kind podListKind) {
	p.inList[kind] = len(c.pods)
	c.pods = append(c.pods, p)
}

func (c *podList) leave(p *Pod, kind podListKind) {
	at, last := p.inList[kind], c.pods[len(c.pods)-1]
	last.inList[kind], c.pods[at] = at, last
	c.pods[len(c.pods)-1] = nil
	c.pods = c.pods[:len(c.pods)-1]
}

// A podSet is the placed pods that have something in common: they match a selector,
// carry an affinity term or hold a port. A pod's coming or going touches only the sets that it is in.
type podSet struct {
	lists   []*podList
	counts  []*domainCounts // in the current layout
	changed Trigger
}

// include adds a list to the set. Either the list must have no pods yet, or the set no counts.
func (c *podSet) include(members *podList) {
	c.lists = append(c.lists, members)
	members.sets = append(members.sets, c)
}

// times returns how often the set counts a pod of the list.
func (c *podSet) times(members *podList) int {
	times := 0
	for _, other := range members.sets {
		if other == c {
			times++
		}
	}
	return times
}

// multiplicity returns how often the set counts the pod, once it is placed.
func (c *podSet) multiplicity(p *Pod) int {
	return c.times(&p.labelSet.podList) + c.times(&p.shape.podList)
}

func (e *Engine) countIn(sets []*podSet, p *Pod, by int) {
	for _, c := range sets {
		e.fire(&c.changed)
		for _, t := range c.counts {
			t.count(p, by)
		}
	}
}
