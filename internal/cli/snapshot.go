package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/strip"
	"github.com/berth-sched/berth/internal/report"
)

type snapshotFlags struct {
	connection connectionFlags
	output     report.Format
	save       string
}

func newSnapshotCommand(streams genericiooptions.IOStreams) *cobra.Command {
	flags := snapshotFlags{output: report.YAML}
	cmd := &cobra.Command{
		Use:   "snapshot",
		Short: "Write a copy of a cluster that is made to be shared",
		Long: `Snapshot reads what bears on placement from the cluster that your kubeconfig names, and writes
it as a List that -f reads. It never writes to the cluster, and reads no Secret or ConfigMap.

It keeps the text that berth reads, such as names, labels and images. All other text is dropped or
replaced by a digest, against which a reader can test a guess.`,
		Example: `  # Take the cluster along, and ask about it elsewhere
  berth snapshot > cluster.yaml
  berth explain -f cluster.yaml

  # A large cluster reads back fastest as JSON
  berth snapshot --save cluster.json.gz`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return flags.run(cmd.Context(), streams) },
	}
	flags.connection.register(cmd)
	addChoice(cmd, &flags.output, "output", "o", "output format", report.YAML, report.JSON)
	cmd.Flags().StringVar(&flags.save, "save", "", "write to a .yaml or .json `file`, whole or not at all, instead of standard output")
	markExclusive(cmd, "output", "save", "the file's name sets its format")
	return cmd
}

func (f *snapshotFlags) run(ctx context.Context, streams genericiooptions.IOStreams) error {
	cluster, _, err := f.connection.connect(ctx)
	if err != nil {
		return err
	}
	input, err := readInput(ctx, streams, manifest.Options{}, cluster)
	if err != nil {
		return err
	}
	stripped := manifest.WithRelease(func(yield func(kinds.Object) bool) {
		for _, o := range input.Objects {
			if !yield(strip.Secrets(o.Object)) {
				return
			}
		}
	}, cluster.Kubernetes)
	stripped = manifest.WithListed(stripped, cluster.Listed)
	if f.save != "" {
		if err := manifest.SaveList(ctx, f.save, stripped); err != nil {
			return fmt.Errorf("--save: %w", err)
		}
		return nil
	}
	format := manifest.YAML
	if f.output == report.JSON {
		format = manifest.JSON
	}
	return manifest.WriteList(streams.Out, format, stripped)
}
