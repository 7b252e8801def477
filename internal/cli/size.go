package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/berth-sched/berth/internal/ask/size"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/report"
)

type sizeFlags struct {
	inquiryFlags
	survive, headroom string
}

func newSizeCommand(streams genericiooptions.IOStreams) *cobra.Command {
	var flags sizeFlags
	cmd := &cobra.Command{
		Use:   "size",
		Short: "Find the cheapest set of nodes on which everything runs",
		Long: `Size searches for the cheapest set of nodes on which a plan runs every pod, under twelve seeds.
It prints a lower bound beside it, and the steps that lead there from the nodes that are given.
Everything must also run after each --then step, which is played on the new nodes.

The types come from --node-types, or else from the nodes that are there. Without prices it counts nodes.

The exit status is 0 if everything runs, 1 if something cannot whatever the nodes, and 2 for bad input.`,
		Example: `  # Which nodes do these manifests need?
  berth size -f deploy/ --node-types types.yaml

  # Could the current cluster do with fewer of the nodes that it has?
  berth size --live

  # Enough for the worst day, with a zone lost
  berth size --live --node-types types.yaml --then 'peak --all' --survive topology.kubernetes.io/zone

  # With a fifth of the CPU and memory to spare
  berth size --live --headroom 20`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return flags.run(cmd, streams) },
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&flags.survive, "survive", "", "also outlast the loss of the nodes with any one value of this `label`")
	cmd.Flags().StringVar(&flags.headroom, "headroom", "0", "leave this `percent` of the CPU and of the memory unrequested")
	return cmd
}

func (f *sizeFlags) run(cmd *cobra.Command, streams genericiooptions.IOStreams) error {
	const mostHeadroom = 90
	percent, err := strconv.ParseFloat(strings.TrimSuffix(f.headroom, "%"), 64)
	if err != nil || !(percent >= 0 && percent <= mostHeadroom) {
		return fmt.Errorf("--headroom takes a percentage from 0 to %d, such as 20, and not %q", mostHeadroom, f.headroom)
	}
	s, err := f.read(cmd.Context(), streams)
	if err != nil {
		return err
	}
	defer s.progress.stop()
	s.begin("placing pods")
	s.options.Progress = nil // One plan's decisions say nothing about the search.
	expectGarbage()
	answer, err := size.Run(cmd.Context(), size.Question{
		Cluster: s.options, Objects: s.objects, Releases: s.releases, Skipped: s.allSkipped(), Steps: s.steps, Survive: f.survive, Headroom: percent / 100,
		Progress: func(p size.Progress) { s.begin("%s", report.SizeProgress(p)) },
	})
	if s.progress.stop(); err != nil {
		return err
	}
	if err := (report.Size{Result: answer, Kubernetes: s.options.Engine.Release.String(), Then: f.then}).Write(streams.Out, f.output); err != nil {
		return err
	}
	return errorIf(answer.Verdict == trial.No)
}
