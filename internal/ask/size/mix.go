package size

import (
	"cmp"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/ask/size/covering"
)

// A mix has for each group its share of what is spent on the nodes that need not stay.
//
// The scheduler fills no node to the brim, and how far it gets depends on the mix. Large nodes leave large gaps for
// late large pods, and unlike nodes sort the pods by their shape. So the mix that is cheapest on paper is seldom the best.
type mix []float64

func (s *sizer) mixOf(counts []float64) mix {
	m := make(mix, len(counts))
	for i, n := range counts {
		m[i] = (n - float64(s.problem.Min[i])) * s.problem.Costs[i]
	}
	return m.normalised()
}

func (m mix) normalised() mix {
	total := 0.0
	for _, share := range m {
		total += share
	}
	for i := range m {
		m[i] /= cmp.Or(total, 1)
	}
	return m
}

func meanOf(mixes []mix) mix {
	mean := make(mix, len(mixes[0]))
	for _, m := range mixes {
		for i, share := range m {
			mean[i] += share
		}
	}
	return mean.normalised()
}

// withSpare returns the problem with its requests for CPU and for memory multiplied.
func (s *sizer) withSpare(cpu, memory float64) covering.Problem {
	p := s.problem
	p.Rows = slices.Clone(p.Rows)
	for i, c := range s.constraints {
		if c.kind == Requests && c.resource == v1.ResourceCPU {
			p.Rows[i].Need *= cpu
		} else if c.kind == Requests && c.resource == v1.ResourceMemory {
			p.Rows[i].Need *= memory
		}
	}
	return p
}

// onPaper returns the cheapest fractions for the requests as they are, and with more of CPU or of memory.
func (s *sizer) onPaper() (solutions []covering.Solution) {
	for _, spare := range [][2]float64{{1, 1}, {1.1, 1}, {1, 1.1}, {1.4, 1}, {1, 1.4}} {
		p := s.withSpare(spare[0], spare[1])
		solutions = append(solutions, p.Solve())
	}
	return solutions
}

// usefulGroups returns one for each machine of which there can be more. Those come first that cost least beyond their
// worth, counting that each node is left with some room that no pod fits in.
func (s *sizer) usefulGroups() (useful []int) {
	const mostMachines, podsWasted = 32, 3
	solutions, waste := s.onPaper(), make([]float64, len(s.groups))
	var all []int
	for i := range s.groups {
		if s.problem.Max[i] > s.problem.Min[i] {
			least := slices.MinFunc(solutions, func(a, b covering.Solution) int { return cmp.Compare(a.Excess[i], b.Excess[i]) })
			all, waste[i] = append(all, i), (least.Excess[i]+podsWasted*solutions[0].Cost/s.pods())/s.problem.Costs[i]
		}
	}
	slices.SortStableFunc(all, func(a, b int) int { return cmp.Compare(waste[a], waste[b]) })
	for _, same := range lists.GroupBy(all, func(i int) string { return s.groups[i].machine }) {
		useful = append(useful, same[0])
	}
	return useful[:min(len(useful), mostMachines)]
}

// promising returns the groups that are worth trying in any mix.
func (s *sizer) promising() []int {
	const most = 6
	return s.useful[:min(len(s.useful), most)]
}

// firstMixes returns those that are cheapest on paper, and those that use one promising machine, or two, wherever it will do.
func (s *sizer) firstMixes() (mixes []mix) {
	const surcharge = 1.5
	for _, solution := range s.onPaper()[:3] {
		mixes = append(mixes, s.mixOf(solution.Counts))
	}
	var single []mix
	for _, favoured := range s.promising() {
		p := s.problem
		p.Costs = slices.Clone(p.Costs)
		for i, g := range s.groups {
			if g.machine != s.groups[favoured].machine {
				p.Costs[i] *= surcharge
			}
		}
		single = append(single, s.mixOf(p.Solve().Counts))
	}
	mixes = append(mixes, single...)
	for i, a := range single {
		for _, b := range single[:i] {
			mixes = append(mixes, meanOf([]mix{a, b}))
		}
	}
	return mixes
}

// varied returns a mix in which each machine's share has changed by about some strength, and one may have come in.
func (s *sizer) varied(m mix, strength float64) mix {
	m, factors, promising := slices.Clone(m), map[string]float64{}, s.promising()
	for i, g := range s.groups {
		if m[i] > 0 && factors[g.machine] == 0 {
			factors[g.machine] = math.Exp(strength * s.random.NormFloat64())
		}
		m[i] *= factors[g.machine]
	}
	if m.normalised(); len(promising) > 0 && s.random.IntN(3) > 0 {
		m[promising[s.random.IntN(len(promising))]] += strength * s.random.Float64()
	}
	return m.normalised()
}

// setOf returns a set of a mix that costs nearly the target and no more, or nil if the rows allow it none.
func (s *sizer) setOf(m mix, target float64) set {
	x := set(slices.Clone(s.problem.Min))
	spent := target - float64(s.rankOf(x).cost)
	// What is left of each fraction is carried on to the machine's next group, so that its total is off by less than a node.
	carried := map[string]float64{}
	for i, g := range s.groups {
		if m[i] == 0 {
			continue
		}
		if _, seen := carried[g.machine]; !seen {
			carried[g.machine] = s.random.Float64()
		}
		whole, left := math.Modf(m[i]*max(spent, 0)/s.problem.Costs[i] + carried[g.machine])
		x[i], carried[g.machine] = min(x[i]+int(whole), s.problem.Max[i]), left
	}
	left := target - float64(s.rankOf(x).cost)
	for left < 0 {
		i := s.pickNode(x, func(i int) bool { return x[i] > s.problem.Min[i] })
		if i < 0 {
			return nil
		}
		x[i], left = x[i]-1, left+s.problem.Costs[i]
	}
	if filled := s.filled(x, left); s.problem.Allows(filled) {
		return s.balance(filled)
	}
	// A row may need a node of one zone or type, which the mix is too coarse to say.
	if x = s.problem.Complete(x); float64(s.rankOf(x).cost) <= target && s.problem.Allows(x) {
		return s.balance(s.filled(x, target-float64(s.rankOf(x).cost)))
	}
	return nil
}

// pickNode returns the group of a node that is picked at random, or -1.
func (s *sizer) pickNode(x set, test func(group int) bool) int {
	picked, seen := -1, 0
	for i, n := range x {
		if n > 0 && test(i) {
			if seen += n; s.random.IntN(seen) < n {
				picked = i
			}
		}
	}
	return picked
}

// filled spends what is left on as few nodes as it can, since each pays for its DaemonSets' pods.
func (s *sizer) filled(x set, left float64) set {
	x = slices.Clone(x)
	fits := func(i int) bool { return s.problem.Costs[i] <= left && x[i] < s.problem.Max[i] }
	for {
		dearest := 0.0
		for _, i := range lists.Filter(s.useful, fits) {
			dearest = max(dearest, s.problem.Costs[i])
		}
		large := func(i int) bool { return fits(i) && s.problem.Costs[i] >= 0.55*dearest }
		i := s.pickNode(x, large)
		if others := lists.Filter(s.useful, large); i < 0 && len(others) > 0 {
			i = others[s.random.IntN(len(others))]
		}
		if i < 0 {
			return x
		}
		x[i], left = x[i]+1, left-s.problem.Costs[i]
	}
}
