package engine

// A cohort is the placed pods of one kin or one shape. Each placed pod is in one of each.
type cohort struct {
	pods []*Pod
	// censuses are those that count these pods; one that is listed twice counts them twice.
	censuses []*census
}

type cohortKind int

const (
	kinCohort cohortKind = iota
	shapeCohort
	cohortKinds
)

func (c *cohort) join(p *Pod, kind cohortKind) {
	p.inCohort[kind] = len(c.pods)
	c.pods = append(c.pods, p)
}

func (c *cohort) leave(p *Pod, kind cohortKind) {
	at, last := p.inCohort[kind], c.pods[len(c.pods)-1]
	last.inCohort[kind], c.pods[at] = at, last
	c.pods[len(c.pods)-1] = nil
	c.pods = c.pods[:len(c.pods)-1]
}

// A census is the placed pods that have something in common: they match a selector,
// carry an affinity term or hold a port. A pod's coming or going touches only its own censuses.
type census struct {
	cohorts []*cohort
	tallies []*tally // in the current layout
	changed Trigger
}

// enroll adds a cohort. It must have no pods yet, or the census no tallies.
func (c *census) enroll(members *cohort) {
	c.cohorts = append(c.cohorts, members)
	members.censuses = append(members.censuses, c)
}

// times returns how often the census counts a pod of the cohort.
func (c *census) times(members *cohort) int {
	times := 0
	for _, other := range members.censuses {
		if other == c {
			times++
		}
	}
	return times
}

// counts returns how often the census counts the pod, once it is placed.
func (c *census) counts(p *Pod) int { return c.times(&p.kin.cohort) + c.times(&p.shape.cohort) }

func (e *Engine) countIn(censuses []*census, p *Pod, by int) {
	for _, c := range censuses {
		e.fire(&c.changed)
		for _, t := range c.tallies {
			t.count(p, by)
		}
	}
}
