package size

import (
	"context"
	"fmt"
	"slices"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

// A stage is a moment at which everything must run.
type stage struct {
	// step counts the question's steps that have been played.
	step int
	// loss means that the nodes of a domain have been lost after them.
	loss bool
}

// A failure is why a set does not hold.
type failure struct {
	set  set
	seed uint64
	// One of these is set.
	short   []shortfall
	refusal error
	// crowded is the taints of the nodes that lack headroom.
	crowded *string

	stage  stage
	domain string // that was lost
	// unmoved counts the pods on the nodes that were still to be drained.
	unmoved int
	// more is what might mend it, if the play was asked to grow. gap is what to tell of it, if it was asked to explain.
	more set
	gap  []Gap
}

// A shortfall is a workload that is not as it should be.
type shortfall struct {
	sim.Workload
	// by counts the pods that it lacks, and what else is stuck about it.
	by int
}

// A purpose says what a play does besides judging.
type purpose int

const (
	toJudge purpose = iota
	// toGrow finds nodes that would help, and excuses what none would.
	toGrow
	toExplain
)

// A play is one plan of one set.
type play struct {
	*sizer
	set     set
	seed    uint64
	purpose purpose
	// isShown means that the answer quotes this play, if it holds.
	isShown bool
	cluster *sim.Cluster
	// results are those since the last stage.
	results []sim.Result
	lost    string // the domain, during a loss

	evidence
}

// evidence is what plays have shown about a set that holds.
type evidence struct {
	steps    []string
	moves    int
	excused  []excuse
	unjudged []trial.Unjudged
	warnings []string
	// shaken are the workloads that recover from each loss, but have no pod meanwhile or break their budget.
	shaken []kube.Ref
	// confined are those whose spread has fewer domains than the types offer.
	confined []kube.Ref
	// daemons counts the pods of each DaemonSet.
	daemons map[kube.Ref]int
}

func allSeeds() (seeds []uint64) {
	for seed := range uint64(Seeds) {
		seeds = append(seeds, seed)
	}
	return seeds
}

// prove plays a set under some seeds, up to the first failure.
//
// A running cluster gets to the set by the steps. Any other input is also planned on the set from the start. If it
// has nodes, its steps would find the pods elsewhere under another seed, so they are played under the given one alone.
func (s *sizer) prove(ctx context.Context, x set, seeds []uint64, why purpose, finish func(*play) error) (*failure, error) {
	objects := s.Objects
	if !s.running {
		var err error
		if objects, err = s.inputOn(ctx, x); err != nil {
			return nil, err
		}
	}
	// An input that has placed no pod is the same under every seed.
	reseeds := len(s.loaded.Decisions) == 0
	for _, seed := range seeds {
		if !s.running || seed != 0 && !reseeds {
			c, loaded, err := s.load(ctx, objects, seed)
			if err != nil {
				return nil, err
			}
			if f, err := s.play(ctx, &play{set: x, seed: seed, purpose: why, cluster: c, results: []sim.Result{loaded}}, s.running, finish); f != nil || err != nil {
				return f.of(x, seed), err
			}
		}
		if seed == 0 || s.running && reseeds {
			start := s.given.Checkpoint()
			s.given.Engine().SetSeed(s.Cluster.Engine.Seed + seed)
			f, err := s.play(ctx, &play{set: x, seed: seed, purpose: why, cluster: s.given, results: []sim.Result{s.loaded}}, true, finish)
			s.given.Engine().SetSeed(s.Cluster.Engine.Seed)
			if s.given.Rollback(start); f != nil || err != nil {
				return f.of(x, seed), err
			}
		}
	}
	return nil, nil
}

// podsShort guesses how many pods lack a node, and is at least 1.
func (f *failure) podsShort() int {
	const oneIn = 8
	pods := f.unmoved / oneIn
	for _, w := range f.short {
		pods += w.by
	}
	return max(pods, 1)
}

func (f *failure) of(x set, seed uint64) *failure {
	if f != nil {
		f.set, f.seed = x, seed
	}
	return f
}

// play takes a loaded cluster through every stage. If all hold, it calls finish, which may be nil.
func (s *sizer) play(ctx context.Context, p *play, migrates bool, finish func(*play) error) (*failure, error) {
	p.sizer, p.isShown = s, finish != nil && p.seed == 0
	s.plans++
	s.showProgress()
	if migrates {
		p.steps = []string{}
		if f, err := p.migrate(ctx); f != nil || err != nil {
			return f, err
		}
		p.moves = p.countMoves()
	}
	for i := 0; ; i++ {
		if f, err := p.settle(ctx, stage{step: i}); f != nil || err != nil {
			return f, err
		}
		if i == len(s.Steps) {
			break
		}
		result, err := p.cluster.Run(ctx, s.Steps[i])
		if err != nil {
			return nil, fmt.Errorf("step %q: %w", s.Steps[i], err)
		}
		p.results = []sim.Result{result}
	}
	if f, err := p.loseEachDomain(ctx); f != nil || err != nil {
		return f, err
	}
	if finish != nil {
		return nil, finish(p)
	}
	return nil, nil
}

func (p *play) countMoves() (moves int) {
	for _, result := range p.results[1:] {
		for _, d := range result.Decisions {
			if d.Outcome == sim.Evicted && d.Workload.Kind != kinds.DaemonSet.Name {
				moves++
			}
		}
	}
	return moves
}

// settle judges the cluster after the input or a step.
func (p *play) settle(ctx context.Context, at stage) (*failure, error) {
	if f, err := p.check(ctx, at, p.stuck(p.results)); f != nil || err != nil {
		return f, err
	}
	// The input's own refusals and those of a step on ample nodes are not the nodes' fault.
	if first := p.results[0]; len(first.Refusals) > 0 {
		if p.purpose == toGrow {
			p.excuse(at, excuse{ref: stepRef(first), reason: first.Refusals[0].Error()})
		}
		known, excused := p.excuses[at][stepRef(first)]
		if !excused {
			return &failure{stage: at, refusal: first.Refusals[0]}, nil
		}
		p.excused = append(p.excused, known)
	}
	if p.purpose == toGrow {
		if err := p.noteDemand(ctx, at, onlyPlaced); err != nil {
			return nil, err
		}
	}
	return p.checkHeadroom(at), nil
}

// stuck returns what a plan would fail for, and the pods that these results have ended for good.
func (p *play) stuck(results []sim.Result) (short []shortfall) {
	c := p.cluster
	if c.Counts().Waiting > 0 || len(c.Findings()) > 0 {
		for _, w := range trial.Observe(c).Stuck {
			short = append(short, shortfall{w, max(trial.Shortfall(w), 1)})
		}
	}
	for _, result := range results {
		for _, d := range result.Decisions {
			if d.Reason == sim.ReasonPreemption && d.Workload == (kube.Ref{}) {
				short = append(short, shortfall{sim.Workload{Ref: kube.Ref{Kind: kinds.Pod.Name, Namespace: d.Namespace, Name: d.Pod}}, 1})
			}
		}
	}
	return short
}

// check returns a failure unless every shortfall is excused.
func (p *play) check(ctx context.Context, at stage, all []shortfall) (*failure, error) {
	short := slices.DeleteFunc(slices.Clone(all), func(w shortfall) bool { return p.excuses[at][w.Ref].covers(w) })
	if len(short) > 0 {
		f := &failure{stage: at, short: short, domain: p.lost}
		switch p.purpose {
		case toGrow:
			if excused, err := p.findHelp(ctx, f); !excused || err != nil {
				return f, err
			}
		case toExplain:
			f.gap = p.gapOf(f)
			return f, nil
		default:
			// The workloads would keep their whole cluster in memory.
			for i := range short {
				short[i].Workload = sim.Workload{Ref: short[i].Ref}
			}
			return f, nil
		}
	}
	for _, w := range all {
		e := p.excuses[at][w.Ref]
		// An excuse was worded on other nodes, and that of a loss names them.
		if at.loss && p.isShown && !slices.ContainsFunc(p.excused, func(told excuse) bool { return told.ref == w.Ref }) {
			e.reason, e.domain = p.excuseFor(problem.NewFinder(p.cluster), w, "").reason, p.lost
		}
		p.excused = append(p.excused, e)
	}
	return nil, nil
}
