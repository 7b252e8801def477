package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/berth-sched/berth/internal/ask/explain"
	"github.com/berth-sched/berth/internal/ask/lint"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/input/fetch"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/report"
	"github.com/berth-sched/berth/internal/sim"
)

func newExplainCommand(streams genericiooptions.IOStreams) *cobra.Command {
	var flags inquiryFlags
	cmd := &cobra.Command{
		Use:   "explain [POD | KIND/NAME]",
		Short: "Say why a pod is stuck and what would fix it, or why it is on its node",
		Long: `Explain gives the cause in one sentence, every blocker on every node, and fixes.
Each fix has been played in the simulation, and is printed as commands to paste.
For a pod that runs, it shows the scores that put it on its node.

Without a name it covers each refused step, and all that is stuck, grouped by cause.
Without -f or -k it reads the cluster that your kubeconfig names, and never writes to it.
If you may not list its nodes, it tells what the pods, their owners and their events report.

The exit status is 0 whenever there is an answer, and 2 for bad input.`,
		Example: `  # Why is this pod Pending in the current cluster?
  berth explain web-7d9c-x2k4f -n shop

  # What is stuck anywhere?
  berth explain

  # What would hold up this change, before it is applied?
  berth explain deployment/web --live -f web.yaml

  # Why would this drain hang?
  berth explain --then 'drain node02 --ignore-daemonsets'`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: flags.completeSubject(true),
		RunE:              func(cmd *cobra.Command, args []string) error { return flags.explain(cmd, args, streams) },
	}
	flags.register(cmd)
	return cmd
}

func (f *inquiryFlags) explain(cmd *cobra.Command, args []string, streams genericiooptions.IOStreams) error {
	subject, err := parseSubject(args)
	if err != nil {
		return err
	}
	s, err := f.read(cmd.Context(), streams)
	switch denied, isDenied := errors.AsType[*fetch.DeniedError](err); {
	case isDenied && f.asksOfClusterAsItIs():
		return f.explainReported(cmd.Context(), streams, subject, []*kinds.Kind{denied.Kind})
	case isDenied:
		return fmt.Errorf("%w; without manifests and steps, explain answers from what you may read", err)
	case err != nil:
		return err
	}
	if lacked := s.lackedKinds(subject); len(lacked) > 0 && f.asksOfClusterAsItIs() {
		s.progress.stop()
		return f.explainReported(cmd.Context(), streams, subject, lacked)
	}
	options := s.explainOptions(cmd)
	options.Unlisted = s.unlistedKinds()
	if len(args) > 0 {
		options.Placements = explain.NewPlacements(readingsOf(subject, s.namespace)...)
		s.options.BeforeBind = options.Placements.Record
	}
	var result report.Explanation
	err = s.ask(cmd.Context(), "explaining", func() (err error) {
		result.Unjudged, options.Progress = s.unjudged(), s.counting("explaining problem")
		options.Found = func(g explain.ProblemGroup) error {
			s.progress.makeWayFor(streams.Out)
			return result.AddGroup(streams.Out, f.output, g)
		}
		explainer := explain.New(s.cluster, options)
		if len(args) > 0 {
			result.Pods = make([]explain.Diagnosis, 1)
			result.Pods[0], err = explainer.Explain(cmd.Context(), s.resolve(subject))
			if w, found := s.cluster.Workload(result.Pods[0].Ref); found {
				result.Mistakes = lint.Mistakes(s.cluster, []sim.Workload{w})
			}
			return err
		}
		if f.output == report.Text {
			_, err = explainer.Groups(cmd.Context(), report.GroupsShown)
		} else {
			result.Pods, err = explainer.Stuck(cmd.Context(), explain.Affordable(s.cluster))
		}
		if err != nil {
			return err
		}
		rejected, err := explainer.Rejected(cmd.Context())
		result.Pods = append(result.Pods, rejected...)
		result.Mistakes = lint.Mistakes(s.cluster, s.cluster.Workloads())
		return err
	})
	if err != nil {
		return err
	}
	result.Kubernetes, result.Warnings = s.cluster.Kubernetes().String(), s.cluster.Warnings()
	result.Growth = trial.GrowthOf(s.cluster.AddedNodes())
	return result.Write(streams.Out, f.output)
}

func (s *simulation) explainOptions(cmd *cobra.Command) (options explain.Options) {
	options.Namespace, options.KubectlFlags = s.namespace, kubectlFlags(cmd)
	return options
}
