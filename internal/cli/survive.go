package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/berth-sched/berth/internal/ask/survive"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/report"
)

type surviveFlags struct {
	inquiryFlags
	survive.Options
	selector string
	failOn   []string
}

func newSurviveCommand(streams genericiooptions.IOStreams) *cobra.Command {
	flags := surviveFlags{failOn: []string{failOnAny}}
	cmd := &cobra.Command{
		Use:   "survive --by LABEL",
		Short: "Lose or drain each zone or node in turn, and see what breaks",
		Long: `Survive takes each value of a node label in turn, loses those nodes in the simulation, and lets
the cluster settle. It reports every workload that drops to zero, ends short or breaks its
disruption budget. With --drain it drains the nodes instead, as an upgrade would.

Each harm has a severity. The worst come first:

  outage        the workload ends with none running, or its drain never ends
  budget        it breaks its disruption budget
  short         it ends with fewer pods than it wants
  interrupted   it drops to none, and recovers

The exit status is 0 if no domain is known to do harm, 1 if one is, and 2 for bad input.
--fail-on lets the milder harm pass, and -l that of other workloads.`,
		Example: `  # Does the current cluster survive the loss of any one zone?
  berth survive --by topology.kubernetes.io/zone

  # Can an upgrade drain every node?
  berth survive --by kubernetes.io/hostname --drain

  # In CI: do these manifests survive on six made-up nodes in three zones?
  berth survive --by topology.kubernetes.io/zone -f deploy/ --nodes 6

  # Fail only if a workload with the label tier=critical stays down
  berth survive --by topology.kubernetes.io/zone -l tier=critical --fail-on outage`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return flags.run(cmd, streams) },
	}
	flags.simulationFlags.register(cmd)
	addOutputFlag(cmd, &flags.output, report.Wide, report.JSON, report.YAML)
	cmd.Flags().StringVar(&flags.By, "by", "", "the node `label` whose values are the domains to take away")
	cmd.Flags().BoolVar(&flags.Drain, "drain", false, "drain each domain's nodes instead of losing them")
	cmd.Flags().StringVarP(&flags.selector, "selector", "l", "", "judge only the workloads that match this label `selector`, by their own labels or their pods'")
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
	var err error
	if f.Selector, err = labels.Parse(f.selector); err != nil {
		return fmt.Errorf("-l %q is not a label selector, such as app=web: %w", f.selector, err)
	}
	s, err := f.read(cmd.Context(), streams)
	if err != nil {
		return err
	}
	result := report.Survival{Threshold: f.threshold(), Kubernetes: s.options.Engine.Release.String()}
	err = s.ask(cmd.Context(), "taking domains away", func() (err error) {
		f.Progress, f.Unjudged = s.counting("taking away domain"), append(s.unjudged(), s.refusedSteps()...)
		f.Skipped = s.allSkipped()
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
	return errorIf(result.Fails(result.Threshold))
}

// threshold is the mildest of the severities that --fail-on names. With none, any harm fails.
func (f *surviveFlags) threshold() survive.Threshold {
	t := survive.Threshold{Severity: survive.Interrupted, Unjudged: slices.Contains(f.failOn, failOnUnjudged)}
	for _, severity := range survive.Severities {
		if slices.Contains(f.failOn, string(severity)) && !slices.Contains(f.failOn, failOnAny) {
			t.Severity = severity
		}
	}
	return t
}
