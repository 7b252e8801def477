package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/berth-sched/berth/internal/ask/capacity"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/report"
)

func newCapacityCommand(streams genericiooptions.IOStreams) *cobra.Command {
	var flags inquiryFlags
	cmd := &cobra.Command{
		Use:   "capacity KIND/NAME",
		Short: "Count how many more replicas of a workload fit",
		Long: `Capacity scales a workload up in the simulation until a pod is stuck, under every rule and
quota and without preempting anybody. It says how many more fit, where they would go, and
what runs out first. A Job or a bare pod grows by copies of its pod.

The exit status is 0 whenever there is an answer, and 2 for bad input.`,
		Example: `  # How far can web scale in the current cluster?
  berth capacity deployment/web -n shop

  # And with three more nodes?
  berth capacity deployment/web -n shop --then 'add nodes 3 --like node01'

  # How many would five made-up nodes hold?
  berth capacity statefulset/db -f deploy/ --nodes 5`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: flags.completeSubject(false),
		RunE:              func(cmd *cobra.Command, args []string) error { return flags.capacity(cmd, args, streams) },
	}
	flags.register(cmd)
	return cmd
}

func (f *inquiryFlags) capacity(cmd *cobra.Command, args []string, streams genericiooptions.IOStreams) error {
	if len(args) == 0 {
		return errors.New("name a workload, as in: berth capacity deployment/web")
	}
	subject, err := parseSubject(args)
	if err != nil {
		return err
	}
	s, err := f.read(cmd.Context(), streams)
	if err != nil {
		return err
	}
	var answer capacity.Result
	err = s.ask(cmd.Context(), "adding replicas", func() (err error) {
		answer, err = capacity.Of(cmd.Context(), s.cluster, s.resolve(subject))
		return err
	})
	if err != nil {
		return err
	}
	answer.Unjudged = trial.Distinct(answer.Unjudged, s.unjudged(), s.refusedSteps())
	return report.Capacity{Result: answer, Kubernetes: s.cluster.Kubernetes().String(), Warnings: s.caveats(answer.Warnings)}.Write(streams.Out, f.output)
}
