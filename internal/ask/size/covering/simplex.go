package covering

// A Solution is the cheapest with fractions allowed.
type Solution struct {
	Counts []float64
	Cost   float64
	// Shares has for each row the part of the cost that its need accounts for. It is 0 for a row with room to spare.
	Shares []float64
	// Excess has for each item how much more it costs than it is worth to the rows. It is 0 for those that are taken.
	Excess []float64
}

// Solve uses the dual simplex method, which starts with the least of everything and mends one broken row at a time. The cost
// only rises on the way, so it is a lower bound at every stage. A row that no numbers can satisfy is passed over.
func (p *Problem) Solve() Solution {
	t := newTableau(p)
	// Most rows never matter, so each is entered only once it is broken.
	entered := map[int]bool{}
	for {
		counts := t.counts()
		id, gives, need := p.mostBroken(counts, entered)
		if gives == nil {
			return t.solution(p, counts)
		}
		entered[id] = true
		t.add(id, gives, need)
		t.optimise()
	}
}

// mostBroken returns a row or a limit as gives·counts ≥ need. A row's id is its index, and a limit's is negative.
func (p *Problem) mostBroken(counts []float64, entered map[int]bool) (id int, gives []float64, need float64) {
	for i, n := range counts {
		if n > float64(p.Max[i])+tolerance && !entered[-1-i] {
			gives = make([]float64, len(counts))
			gives[i] = -1
			return -1 - i, gives, -float64(p.Max[i])
		}
	}
	worst, total := 1-tolerance, 0.0
	for r := range p.Rows {
		if share, linear := dot(p.Rows[r].Gives, counts), p.Rows[r].linearNeed(); share/linear < worst && !entered[r] {
			id, worst, total = r, share/linear, linear
		}
	}
	if total == 0 {
		return 0, nil, 0
	}
	gives = make([]float64, len(counts))
	for i, amount := range p.Rows[id].Gives {
		gives[i] = amount / total // Bytes and pods would otherwise be ten orders of magnitude apart.
	}
	return id, gives, 1
}

func dot(a, b []float64) (sum float64) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

// A tableau writes the cost and every variable as value + Σ factor × free variable, where the free variables are at 0.
// The variables are first the items above their least numbers, and then each entered row's surplus.
type tableau struct {
	least []float64
	cost  line
	lines []line
	free  []int // the variable of each column
	ids   []int // of the entered rows
}

type line struct {
	value   float64
	factors []float64
}

func newTableau(p *Problem) *tableau {
	n := len(p.Costs)
	t := &tableau{least: make([]float64, n), cost: line{factors: append([]float64{}, p.Costs...)}, free: make([]int, n)}
	for i := range n {
		t.least[i], t.free[i] = float64(p.Min[i]), i
		t.lines = append(t.lines, line{}) // A free variable has no factors.
	}
	t.cost.value = dot(t.least, p.Costs)
	return t
}

func (t *tableau) counts() []float64 {
	counts := make([]float64, len(t.least))
	for i := range counts {
		counts[i] = t.least[i] + max(t.lines[i].value, 0)
	}
	return counts
}

func (t *tableau) add(id int, gives []float64, need float64) {
	surplus := line{dot(gives, t.least) - need, make([]float64, len(t.free))}
	for column, variable := range t.free {
		if variable < len(gives) {
			surplus.factors[column] = gives[variable]
		}
	}
	for i, amount := range gives {
		surplus.addTimes(amount, t.lines[i])
	}
	t.lines, t.ids = append(t.lines, surplus), append(t.ids, id)
}

func (l *line) addTimes(times float64, other line) {
	l.value += times * other.value
	for column, factor := range other.factors {
		l.factors[column] += times * factor
	}
}

// optimise takes the first variable that is negative and the first cheapest way to raise it. That is Bland's rule, which cannot cycle.
func (t *tableau) optimise() {
	const smallestPivot = 1e-11
	// Rounding errors could defeat the rule.
	for variable, pivots := 0, 0; variable < len(t.lines) && pivots < 10_000; variable++ {
		l := t.lines[variable]
		if l.value >= -tolerance {
			continue
		}
		best, least := -1, 0.0
		for column, factor := range l.factors {
			if factor <= smallestPivot {
				continue
			}
			if ratio := t.cost.factors[column] / factor; best < 0 || ratio < least || ratio == least && t.free[column] < t.free[best] {
				best, least = column, ratio
			}
		}
		if best >= 0 {
			t.pivot(variable, best)
			variable, pivots = -1, pivots+1
		}
	}
}

// pivot makes a variable the free one of a column.
func (t *tableau) pivot(variable, column int) {
	solved := t.lines[variable]
	by := solved.factors[column]
	solved.value /= -by
	for c := range solved.factors {
		solved.factors[c] /= -by
	}
	solved.factors[column] = 1 / by
	t.lines[variable] = line{}
	substitute := func(l *line) {
		if l.factors != nil {
			times := l.factors[column]
			l.factors[column] = 0
			l.addTimes(times, solved)
		}
	}
	for i := range t.lines {
		substitute(&t.lines[i])
	}
	substitute(&t.cost)
	t.lines[t.free[column]], t.free[column] = solved, variable
}

func (t *tableau) solution(p *Problem, counts []float64) Solution {
	s := Solution{Counts: counts, Cost: t.cost.value, Shares: make([]float64, len(p.Rows)), Excess: make([]float64, len(counts))}
	for column, variable := range t.free {
		if variable < len(counts) {
			s.Excess[variable] = t.cost.factors[column]
		} else if id := t.ids[variable-len(counts)]; id >= 0 {
			s.Shares[id] = t.cost.factors[column]
		}
	}
	return s
}
