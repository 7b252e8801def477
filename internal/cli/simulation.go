package cli

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/step"
)

// simulationFlags are those of every command that plays a cluster: the input and the steps.
type simulationFlags struct {
	input inputFlags
	then  []string
}

func (f *simulationFlags) register(cmd *cobra.Command) {
	f.input.register(cmd)
	cmd.Flags().StringArrayVar(&f.then, "then", nil, "play a kubectl `command` once the cluster has settled; repeatable")
}

// A simulation is an input and steps that have been read, and then what came of playing them.
type simulation struct {
	// A command may set more options, and afterStep, before it calls play.
	options   sim.Options
	afterStep func() error // also called after the inputs

	objects     []*manifest.Object // dropped by play
	releases    []*step.Release    // dropped by play
	steps       []*step.Step
	skipped     []manifest.Skipped
	ignoreKinds []string
	namespace   string

	cluster *sim.Cluster
	results []sim.Result

	progress *progress
	stage    string // what the simulation is doing, for the progress
}

// read reads the input and the steps, so that every mistake in them shows before any work is done.
func (f *simulationFlags) read(ctx context.Context, streams genericiooptions.IOStreams) (*simulation, error) {
	loaded, err := f.input.load(ctx, streams)
	if err != nil {
		return nil, err
	}
	s := f.input.simulationOf(loaded)
	s.showProgress(streams.ErrOut)
	s.steps, err = step.ParseAll(ctx, f.then, loaded.stepOptions(ctx))
	return s, err
}

func (f *inputFlags) simulationOf(loaded *loadedInput) *simulation {
	return &simulation{
		options: sim.Options{Engine: loaded.Engine, NodeTypes: loaded.NodeTypes, Groups: loaded.Groups, HasAllNodes: loaded.cluster != nil},
		objects: loaded.Input.Objects, releases: loaded.Releases,
		skipped: loaded.Input.Skipped, ignoreKinds: f.ignoreKinds, namespace: loaded.Namespace,
	}
}

func existsAmong(objects []*manifest.Object) func(kind *kinds.Kind, namespace, name string) bool {
	return func(kind *kinds.Kind, namespace, name string) bool {
		return slices.ContainsFunc(objects, func(o *manifest.Object) bool {
			return o.Kind == kind && o.Object.GetName() == name && o.Object.GetNamespace() == namespace
		})
	}
}

// showProgress has all that is done with the cluster tell of its progress, trials included. Whoever writes anything else stops it first.
func (s *simulation) showProgress(out io.Writer) {
	s.progress = startProgress(out)
	s.options.Progress = func(decisions int) {
		if s.progress.due() { // It is called for every pod, and would allocate each time.
			s.progress.update("%s: %d decisions", s.stage, decisions)
		}
	}
}

// begin names the next stage of the work.
func (s *simulation) begin(format string, args ...any) {
	s.stage = fmt.Sprintf(format, args...)
	s.progress.update("%s", s.stage)
}

// counting returns a function that begins a stage for each part of a job.
func (s *simulation) counting(activity string) func(done, total int) {
	return func(done, total int) { s.begin("%s %d of %d", activity, done+1, total) }
}

// play loads the cluster and runs the steps.
func (s *simulation) play(ctx context.Context) error {
	defer s.progress.stop()
	s.begin("placing pods")
	s.cluster = sim.New(s.options)
	keep := func(result sim.Result, err error) error {
		if s.results = append(s.results, result); err == nil && s.afterStep != nil {
			return s.afterStep()
		}
		return err
	}

	objects, releases := s.objects, s.releases
	s.objects, s.releases = nil, nil
	if err := keep(s.cluster.Load(ctx, objects, releases...)); err != nil {
		return err
	}
	for i, next := range s.steps {
		expectGarbage()
		s.begin("step %d of %d", i+1, len(s.steps))
		if err := keep(s.cluster.Run(ctx, next)); err != nil {
			return fmt.Errorf("step %q: %w", next, err)
		}
	}
	return nil
}
