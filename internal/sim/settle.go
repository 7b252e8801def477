package sim

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/berth-sched/berth/internal/kube/provision"
	"github.com/berth-sched/berth/internal/sim/step"
)

// work is what the actors have yet to look at. A settled cluster has none.
type work struct {
	dirtyNodes   worklist[*node]
	dirtyZones   bool
	dirtyOwners  worklist[*owner]
	dirtyBudgets worklist[*budget]
	dirtyVolumes worklist[string]
	dirtyClaims  worklist[key]
	relabelled   worklist[*pod]
	retryClaims  bool
	retryRefused worklist[string] // namespaces; "" for all
	retryHalted  bool
	arrivals     []*pod
	starting     worklist[*pod]
	stopping     worklist[*pod]
	timers       timers
	places       map[string]provision.Places // by storage class; dropped when a class or a node changes
	trimming     *owner                      // the Job that is deleting pods of its own, which do not count as failures
}

// A Result is what the inputs or a step did, up to the moment when the cluster had settled.
type Result struct {
	// Command is the step's command line, or "" for the inputs.
	Command string
	// Result is what kubectl would have printed, and failed with. Its refusals are findings too.
	step.Result
	// Start and End are times on the virtual clock.
	Start, End time.Duration
	// Decisions are the ones made in between.
	Decisions []Decision
	// Changes lists the workloads whose pods came, went, started or stopped, by name.
	Changes []Change
}

// Run carries out a step and lets the cluster settle. After an error, which is the context's or a
// *LimitError, the cluster is good only for a Rollback.
func (c *Cluster) Run(ctx context.Context, s *step.Step) (Result, error) {
	return c.Do(ctx, s.String(), s.Run)
}

// Do is Run for a step that is written in Go.
func (c *Cluster) Do(ctx context.Context, command string, act func(step.Cluster) step.Result) (Result, error) {
	c.history.step++
	return c.play(ctx, command, act)
}

func (c *Cluster) play(ctx context.Context, command string, act func(step.Cluster) step.Result) (Result, error) {
	c.ctx, c.err, c.events, c.span = ctx, ctx.Err(), 0, newSpan()
	defer func() { c.ctx, c.span = context.Background(), nil }()
	start, decided := c.clock.elapsed, len(c.history.decisions)

	acted := act(apiServer{c})
	for _, refusal := range acted.Refusals {
		c.history.refusals = append(c.history.refusals, Finding{
			Kind: StepRefused, Step: c.history.step, Command: command, Message: refusal.Error(), Err: refusal,
		})
	}
	for c.quiesce(); c.err == nil && c.advance(math.MaxInt64); {
		c.quiesce()
	}
	if c.err != nil {
		return Result{}, c.err
	}
	return Result{
		Command: command, Result: acted,
		Start: start, End: c.clock.elapsed,
		Decisions: slices.Clip(c.history.decisions[decided:]),
		Changes:   c.changes(),
	}, nil
}

// quiesce lets the actors take turns until none has anything to do at this instant.
func (c *Cluster) quiesce() {
	for before := -1; before != c.events && c.err == nil; {
		before = c.events
		c.runControllers()
		c.startPods()
		c.runScheduler()
		c.stopPods()
	}
}

func (c *Cluster) runControllers() {
	for busy := true; busy && c.err == nil; {
		before := c.events
		c.runNodeController()
		c.runVolumeController()
		for _, p := range c.relabelled.take(byBirth) {
			c.reconsiderOwner(p)
		}
		c.retryOwners()
		owners := c.dirtyOwners.take(ownersByBirth)
		waitForHashes := hashAhead(owners)
		for _, o := range owners {
			if c.err == nil {
				c.syncOwner(o)
			}
		}
		waitForHashes()
		busy = before != c.events || len(c.dirtyOwners.marked) > 0
	}
	c.syncBudgets()
}

// retryOwners marks the owners whose pods were refused or rejected, if that may have changed.
func (c *Cluster) retryOwners() {
	for _, namespace := range c.retryRefused.take(strings.Compare) {
		for o := range c.refused {
			if cmp.Or(namespace, o.ref.Namespace) == o.ref.Namespace {
				c.dirtyOwners.add(o)
			}
		}
	}
	if c.retryHalted {
		c.retryHalted = false
		for o := range c.halted {
			c.dirtyOwners.add(o)
		}
	}
}
