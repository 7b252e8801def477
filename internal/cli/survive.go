package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/berth-sched/berth/internal/ask/survive"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/report"
)

type surviveFlags struct {
	inquiryFlags
	survive.Options
	failOn []string
}

func newSurviveCommand(streams genericiooptions.IOStreams) *cobra.Command {
	flags := surviveFlags{failOn: []string{failOnAny}}
	cmd := &cobra.Command{
		Use:   "survive --by LABEL",
		Short: "Lose or drain each zone or node in turn, and see what breaks",
		Long: `Survive takes each value of a node label in turn, loses those nodes in the simulation, and lets
the cluster settle. It reports every workload that drops to zero, ends short or breaks its
disruption budget. With --drain it drains the nodes instead, as an upgrade would.

The exit status is 0 if no domain is known to do harm, 1 if one is, and 2 for bad input.`,
		Example: `  # Does the current cluster survive the loss of any one zone?
  berth survive --by topology.kubernetes.io/zone

  # Can an upgrade drain every node?
  berth survive --by kubernetes.io/hostname --drain

  # In CI: do these manifests survive on six made-up nodes in three zones?
  berth survive --by topology.kubernetes.io/zone -f deploy/ --nodes 6`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return flags.run(cmd, streams) },
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&flags.By, "by", "", "the node `label` whose values are the domains to take away")
	cmd.Flags().BoolVar(&flags.Drain, "drain", false, "drain each domain's nodes instead of losing them")
	addChoices(cmd, &flags.failOn, "fail-on", "end with status 1 for any harm, or only for harm this bad or worse; and also, after a comma, for what is not judged",
		failOnAny, string(survive.Outage), string(survive.Budget), string(survive.Short), failOnUnjudged)
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("by", flags.completing(func(obj kinds.Object, _ string) []string {
		if kinds.Of(obj) != kinds.Node {
			return nil
		}
		return slices.Collect(maps.Keys(obj.GetLabels()))
	}))
	return cmd
}

func (f *surviveFlags) run(cmd *cobra.Command, streams genericiooptions.IOStreams) error {
	if f.By == "" {
		return errors.New("--by must name a node label, such as topology.kubernetes.io/zone or kubernetes.io/hostname")
	}
	s, err := f.read(cmd.Context(), streams)
	if err != nil {
		return err
	}
	var result report.Survival
	err = s.ask(cmd.Context(), "taking domains away", func() (err error) {
		f.Progress, f.Unjudged = s.counting("taking away domain"), append(s.unjudged(), s.refusedSteps()...)
		result.Result, err = survive.Run(cmd.Context(), s.cluster, f.Options)
		return err
	})
	if err != nil {
		return err
	}
	result.Warnings = s.caveats(result.Result.Warnings)
	if waiting := s.cluster.Counts().Waiting; waiting > 0 {
		result.Warnings = append(result.Warnings, fmt.Sprintf("pods that wait already (%d) count against no domain", waiting))
	}
	if err := result.Write(streams.Out, f.output); err != nil {
		return err
	}
	return errorIf(f.fails(result.Result))
}

func (f *surviveFlags) fails(result survive.Result) bool {
	severities := slices.DeleteFunc(slices.Clone(f.failOn), func(word string) bool { return word == failOnUnjudged })
	if len(severities) < len(f.failOn) && len(result.Unjudged) > 0 {
		return true
	}
	if len(severities) == 0 || slices.Contains(severities, failOnAny) {
		return result.Verdict == trial.No
	}
	return slices.ContainsFunc(severities, func(word string) bool { return result.Fails(survive.Severity(word)) })
}
