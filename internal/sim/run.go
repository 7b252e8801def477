package sim

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/step"
	"github.com/berth-sched/berth/internal/sim/store"
)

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
	if domain := s.LostDomain(); domain != nil {
		c.LoseDomain(domain)
	}
	return c.Do(ctx, s.String(), s.Run)
}

// Do is Run for a step that is written in Go.
func (c *Cluster) Do(ctx context.Context, command string, act func(step.Cluster) step.Result) (Result, error) {
	c.store.NextStep()
	return c.play(ctx, command, act)
}

// Load takes the facts among the inputs as the cluster's state, applies the other objects to it
// together, deploys the releases in turn, and lets it settle. The releases' objects must be among
// the inputs. It changes none of them.
func (c *Cluster) Load(ctx context.Context, inputs []*manifest.Object, releases ...*step.Release) (Result, error) {
	s := c.store
	s.Begin(ctx)
	s.IDs.Expect(len(inputs))
	var facts []kinds.Object
	var factPositions []int
	for i, input := range inputs {
		if input.Fact {
			facts, factPositions = append(facts, input.Object), append(factPositions, i)
		}
	}
	c.noteStoredFields(facts)
	c.dump.Begin(facts)
	c.eachInput(ctx, inputs, factPositions, func(input *manifest.Object) error { return c.dump.Add(input.Object) })
	if s.Err() != nil {
		return Result{}, s.Err()
	}
	c.resourceClaims.ObserveDump(inputs)
	if c.listedAutoscalers = manifest.ListedAutoscalers(inputs); !slices.Contains(c.listedAutoscalers, kinds.NodePool) {
		c.pools.NoteUnlisted()
	}
	c.dump.Complete()

	return c.play(ctx, "", func(server step.Cluster) (result step.Result) {
		each := c.eachManifest(ctx, inputs, &result)
		refuse := func(err error) {
			if err != nil {
				result.Refusals = append(result.Refusals, err)
			}
		}
		refuse(step.Deploy(server, manifestsOutside(releases, inputs), each))
		for _, release := range releases {
			c.act()
			refuse(release.Deploy(server, each))
		}
		s.EnsureNamespace(metav1.NamespaceDefault)
		if c.hasAllNodes {
			c.nodes.CollectOrphans()
		}
		return result
	})
}

// manifestsOutside returns the inputs that are neither facts nor part of a release.
func manifestsOutside(releases []*step.Release, inputs []*manifest.Object) (manifests []*manifest.Object) {
	released := sets.New[*manifest.Object]()
	for _, release := range releases {
		released.Insert(release.Objects...)
	}
	for _, input := range inputs {
		if !input.Fact && !released.Has(input) {
			manifests = append(manifests, input)
		}
	}
	return manifests
}

// eachManifest returns the way in which manifests among the inputs are applied. It adds their refusals to result.
func (c *Cluster) eachManifest(ctx context.Context, inputs []*manifest.Object, result *step.Result) step.Each {
	positionOf := map[*manifest.Object]int{}
	for i, input := range inputs {
		if !input.Fact {
			positionOf[input] = i
		}
	}
	return func(objects []*manifest.Object, apply step.ApplyFunc) bool {
		positions := make([]int, len(objects))
		for i, o := range objects {
			positions[i] = positionOf[o]
		}
		accepted := true
		c.eachInput(ctx, inputs, positions, func(input *manifest.Object) error {
			_, err := apply(apiServer{c}, input)
			if _, refused := errors.AsType[*apierrors.StatusError](err); !refused {
				return err
			}
			// A refused pod is a finding already.
			if accepted = false; input.Kind != kinds.Pod || !c.isRefused(store.KeyOf(input.Object)) {
				result.Refusals = append(result.Refusals, fmt.Errorf("%s: %w", input.Source, err))
			}
			return nil
		})
		return accepted && c.store.Err() == nil
	}
}

// eachInput takes the inputs at some positions by kind, so that what an object needs is there
// before it. It stops at an error, and adds the input's name to that.
func (c *Cluster) eachInput(ctx context.Context, inputs []*manifest.Object, positions []int, take func(*manifest.Object) error) {
	s := c.store
	byKind := map[*kinds.Kind][]int{}
	for _, i := range positions {
		byKind[inputs[i].Kind] = append(byKind[inputs[i].Kind], i)
	}
	defer s.IDs.Loaded()
	for _, kind := range kinds.All {
		for _, i := range byKind[kind] {
			if s.Err() != nil {
				return
			}
			s.IDs.Loading(i)
			if s.Stop(take(inputs[i])); s.Err() != nil && ctx.Err() == nil {
				s.Blame(fmt.Sprintf("%s: %s", inputs[i].Source, inputs[i]))
			}
		}
	}
}

func (c *Cluster) play(ctx context.Context, command string, act func(step.Cluster) step.Result) (Result, error) {
	s := c.store
	s.Begin(ctx)
	c.changes.begin()
	defer s.End()
	defer c.changes.end()
	start, decided := s.Elapsed(), len(s.Decisions())

	acted := act(apiServer{c})
	for _, refusal := range acted.Refusals {
		store.Assign(s, &c.refusedSteps, append(c.refusedSteps, Finding{
			Kind: StepRefused, Step: s.Step(), Command: command, Message: refusal.Error(), Err: refusal,
		}))
	}
	for c.act(); s.Err() == nil && s.Advance(math.MaxInt64); {
		c.act()
	}
	if s.Err() != nil {
		return Result{}, s.Err()
	}
	return Result{
		Command: command, Result: acted, Start: start, End: s.Elapsed(),
		Decisions: s.Decisions()[decided:], Changes: c.changes.list(c.workloadOf),
	}, nil
}
