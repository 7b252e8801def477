package watch

import (
	"context"
	"reflect"
	"time"

	"github.com/berth-sched/berth/internal/ask/explain"
	"github.com/berth-sched/berth/internal/ask/plan"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/report/page"
	"github.com/berth-sched/berth/internal/sim"
)

// judge keeps the judgement up to date while a page is open, until the context ends.
func (w *watcher) judge(ctx context.Context) error {
	// It rests so many times as long as it has worked, since a large cluster never stops changing.
	const restFactor = 5
	var judged *page.Picture
	for {
		now, changed := w.now()
		if now.viewers == 0 || now.Picture == judged && now.Judgement != nil {
			select {
			case <-changed:
				continue
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		began := time.Now()
		judgement, err := w.judgement(ctx, now.facts)
		if err != nil {
			judgement = page.CannotJudge(err)
		}
		w.update(func(s *state) {
			if s.viewers > 0 && !reflect.DeepEqual(s.Judgement, judgement) {
				s.Judgement = judgement
			}
		})
		judged = now.Picture
		if err := sleep(ctx, restFactor*time.Since(began)); err != nil {
			return err
		}
	}
}

func (w *watcher) judgement(ctx context.Context, f *facts) (*page.Judgement, error) {
	objects, skipped := f.snapshot()
	c := sim.New(f.listing.Simulation)
	result, err := c.Load(ctx, objects)
	if err != nil {
		return nil, err
	}
	p := plan.New(c, []sim.Result{result}, skipped, nil)
	diagnosed, err := p.Diagnose(ctx, false, w.explainOptions(f))
	return page.Judge(p, diagnosed), err
}

// diagnose answers as berth explain would at this moment.
func (w *watcher) diagnose(ctx context.Context, subject kube.Ref) (*page.Diagnosis, error) {
	select {
	case w.simulating <- struct{}{}:
		defer func() { <-w.simulating }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	now, _ := w.now()
	options := w.explainOptions(now.facts)
	options.Placements = explain.NewPlacements(subject)
	simulation := now.facts.listing.Simulation
	simulation.BeforeBind = options.Placements.Record
	objects, skipped := now.facts.snapshot()
	c := sim.New(simulation)
	if _, err := c.Load(ctx, objects); err != nil {
		return nil, err
	}
	growth, unjudged := trial.GrowthOf(c.AddedNodes()), trial.UnjudgedIn(c, skipped)
	d, err := explain.New(c, options).Explain(ctx, subject)
	if err != nil {
		return nil, err
	}
	return page.Diagnose(d, growth, unjudged), nil
}

func (w *watcher) explainOptions(f *facts) explain.Options {
	options := w.Explain
	options.Unlisted = f.listing.Unlisted
	return options
}
