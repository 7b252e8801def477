package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/berth-sched/berth/internal/ask/plan"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/report"
	"github.com/berth-sched/berth/internal/report/page"
	"github.com/berth-sched/berth/internal/sim"
)

const (
	failOnAny        = "any"
	failOnNew        = "new"
	failOnUnjudged   = "unjudged"
	failOnPreemption = "preemption"
)

type planFlags struct {
	simulationFlags
	output report.Format
	save   string
	failOn []string
}

func newPlanCommand(streams genericiooptions.IOStreams) *cobra.Command {
	flags := planFlags{failOn: []string{failOnAny}}
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show where every pod would run, and which would not",
		Long: `Plan plays a cluster in memory: admission, the controllers, the scheduler and the kubelets.
It applies the input, lets the cluster settle, and then does the same for each --then step.
Nothing is written to any real cluster.

A step is a kubectl command line: apply, create, run, replace, delete, label, annotate, taint,
cordon, uncordon, drain, scale, autoscale, patch, set or rollout. Four more have no kubectl form:
"lose nodes NAME|-l SELECTOR", "add nodes N --like NODE|TYPE", "peak KIND/NAME|-l SELECTOR|--all"
and "roll nodes NAME|-l SELECTOR [--surge N] [--like NODE|TYPE]".

The exit status is 0 if every pod runs and every step completed, 1 if not, and 2 for bad input.
What berth cannot judge is marked ?, and fails the plan only with --fail-on unjudged.`,
		Example: `  # Do these manifests fit three made-up nodes?
  berth plan -f deploy/ --nodes 3

  # What would a drain do to the current cluster?
  berth plan --live --then 'drain node02 --ignore-daemonsets'

  # What if a zone is lost?
  berth plan -f cluster.yaml --then 'lose nodes -l topology.kubernetes.io/zone=zone-a'

  # Look at it in a browser
  berth plan -f cluster.yaml --then 'drain node02 --ignore-daemonsets' -o html > plan.html

  # In CI: fail if this change leaves anything stuck that was not stuck before
  berth plan --live -f deploy/ --fail-on new

  # The same, as a comment for the pull request
  berth plan --live -f deploy/ --fail-on new -o markdown > comment.md`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.run(cmd, streams) },
	}
	flags.register(cmd)
	addOutputFlag(cmd, &flags.output, report.Wide, report.JSON, report.YAML, report.HTML, report.Markdown)
	addChoices(cmd, &flags.failOn, "fail-on", "end with status 1 for anything that is stuck, or only for what was not before; and also, after a comma, for what is not judged or is preempted",
		failOnAny, failOnNew, failOnUnjudged, failOnPreemption)
	cmd.Flags().StringVar(&flags.save, "save", "", "write the final cluster to a .yaml or .json `file`, which -f reads back")
	return cmd
}

func (f *planFlags) run(cmd *cobra.Command, streams genericiooptions.IOStreams) error {
	ctx := cmd.Context()
	if slices.Contains(f.failOn, failOnAny) && slices.Contains(f.failOn, failOnNew) {
		return errors.New("--fail-on takes any or new, and not both")
	}
	s, err := f.read(ctx, streams)
	if err != nil {
		return err
	}
	defer s.progress.stop()
	var recorder *pageRecorder
	if f.output == report.HTML {
		recorder = &pageRecorder{Timeline: page.Timeline{Namespace: s.namespace}, simulation: s, cmd: cmd}
	}
	baseline, err := f.playBefore(ctx, s, recorder)
	if err != nil {
		return err
	}
	soFar := func() *plan.Plan {
		p := plan.New(s.cluster, s.results, s.skippedUpTo(len(s.results)-1), baseline)
		p.ForbidsPreemption = slices.Contains(f.failOn, failOnPreemption)
		return p
	}
	var result report.Plan
	if recorder != nil {
		result.Timeline = &recorder.Timeline
		s.afterStep = func() error {
			result.Plan = soFar()
			return recorder.record(ctx, result.Plan)
		}
	}
	if f.output == report.Markdown {
		result.Review.Sources = s.sources()
	}
	if err := s.play(ctx); err != nil {
		return err
	}
	// Saving comes first, so that a reader who closes the pipe early does not lose the file.
	if f.save != "" {
		if err := manifest.SaveList(ctx, f.save, manifest.WithRelease(manifest.WithListed(s.objectsToSave(), s.cluster.Listed()), s.cluster.Kubernetes().Number())); err != nil {
			return fmt.Errorf("--save: %w", err)
		}
	}
	if result.Plan == nil {
		result.Plan = soFar()
	}
	if f.output == report.Markdown {
		options := s.explainOptions(cmd)
		options.Progress = s.counting("explaining problem")
		if result.Review.Explained, err = result.Explain(ctx, report.GroupsShown, options); err != nil {
			return err
		}
	}
	s.progress.stop()
	if err := result.Write(streams.Out, f.output); err != nil {
		return err
	}
	return errorIf(result.IsStuck() || result.Verdict() == trial.No || result.NewlyUnjudged() > 0 && slices.Contains(f.failOn, failOnUnjudged))
}

// playBefore plays the cluster without the manifests, if --fail-on new or the page needs that. Only the former gets a baseline.
func (f *planFlags) playBefore(ctx context.Context, s *simulation, recorder *pageRecorder) (baseline *plan.Baseline, err error) {
	compares, shows := slices.Contains(f.failOn, failOnNew), recorder != nil && s.changesACluster()
	if !compares && !shows {
		return nil, nil
	}
	s.begin("playing the cluster as it was")
	c, result, err := plan.PlayFacts(ctx, s.options, s.objects)
	if err != nil {
		return nil, err
	}
	if compares {
		baseline = plan.NewBaseline(c, s.objects)
	}
	if shows {
		skipped := slices.DeleteFunc(s.skippedUpTo(0), func(skipped manifest.Skipped) bool { return !skipped.Fact })
		err = recorder.recordBefore(ctx, plan.New(c, []sim.Result{result}, skipped, nil))
	}
	return baseline, err
}

// sources says where each object was last declared, among the manifests and the files of the steps. A dump declares nothing.
func (s *simulation) sources() map[kube.Ref]manifest.Source {
	objects := slices.Clone(s.objects)
	for _, next := range s.steps {
		objects = append(objects, next.Manifests()...)
	}
	sources := map[kube.Ref]manifest.Source{}
	for _, o := range objects {
		if !o.Fact {
			sources[kube.Ref{Kind: o.Kind.Name, Namespace: o.Object.GetNamespace(), Name: o.Object.GetName()}] = o.Source
		}
	}
	return sources
}

func (s *simulation) objectsToSave() iter.Seq[kinds.Object] {
	return func(yield func(kinds.Object) bool) {
		saved := 0
		for obj := range s.cluster.Objects() {
			s.progress.update("saving: %d objects", saved)
			if saved++; !yield(obj) {
				return
			}
		}
	}
}
