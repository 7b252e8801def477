package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/berth-sched/berth/internal/input/fetch"
	"github.com/berth-sched/berth/internal/text/printable"
	"github.com/berth-sched/berth/internal/watch"
)

type watchFlags struct {
	input inputFlags
	port  uint16
}

func newWatchCommand(streams genericiooptions.IOStreams) *cobra.Command {
	flags := watchFlags{input: inputFlags{live: true, mayBeEmpty: true}}
	cmd := &cobra.Command{
		Use:   "watch",
		Short: "Show the current cluster in a browser, as it changes",
		Long: `Watch serves a page of the cluster that your kubeconfig names, and keeps it up to date.
Choose a pod there to see why it waits and what would fix it, or why it is on its node.

It prints the page's address, and runs until it is interrupted. It never writes to the cluster.
The page is on loopback only, and whoever has its address sees what you may read.`,
		Example: `  # Follow a drain
  berth watch &
  kubectl drain node02 --ignore-daemonsets

  # Another cluster, on a port of your choice
  berth watch --context staging --port 8090`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return flags.run(cmd, streams) },
	}
	cmd.Flags().Uint16Var(&flags.port, "port", 0, "the `port` on loopback; 0 picks a free one")
	flags.input.connection.register(cmd)
	flags.input.registerScheduling(cmd)
	return cmd
}

func (f *watchFlags) run(cmd *cobra.Command, streams genericiooptions.IOStreams) error {
	name, namespace, err := f.input.connection.pinContext()
	if errors.Is(err, errNoKubeconfig) {
		return fmt.Errorf(`%w; for a sandbox, first type: eval "$(berth sandbox env)"`, err)
	} else if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", fmt.Sprint("127.0.0.1:", f.port))
	if err != nil {
		return fmt.Errorf("--port: %w", err)
	}
	options := watch.Options{Name: name, Listener: listener}
	options.Explain.Namespace, options.Explain.KubectlFlags = namespace, kubectlFlags(cmd)
	// The page may be open for long, and a fix from it is not for whichever cluster is the current one by then.
	if pinned := f.input.connection.overrides.CurrentContext; pinned != "" && !cmd.Flags().Changed("context") {
		options.Explain.KubectlFlags = append(options.Explain.KubectlFlags, "--context="+pinned)
	}
	listing := streams
	options.List = func(ctx context.Context) (*watch.Listing, error) { return f.list(ctx, listing) }
	options.Ready = func(address string) {
		listing.ErrOut, f.input.checkAccess = io.Discard, true
		fmt.Fprintf(streams.ErrOut, "Watching %s, until Ctrl-C. Open this page:\n", printable.Line(name))
		fmt.Fprintln(streams.Out, address)
	}
	options.Troubled = func(err error) {
		if err != nil {
			printWarnings(streams.ErrOut, []string{err.Error() + "; trying again"})
		} else {
			fmt.Fprintln(streams.ErrOut, "The cluster can be read again.")
		}
	}
	leaveCollector()
	// client-go would log each request that is cut short.
	err = watch.Run(logr.NewContext(cmd.Context(), logr.Discard()), options)
	if _, denied := errors.AsType[*fetch.DeniedError](err); denied {
		return fmt.Errorf("%w; berth explain answers with fewer rights", err)
	}
	return err
}

func (f *watchFlags) list(ctx context.Context, streams genericiooptions.IOStreams) (*watch.Listing, error) {
	loaded, err := f.input.load(ctx, streams)
	if err != nil {
		return nil, err
	}
	s := f.input.simulationOf(loaded)
	return &watch.Listing{Cluster: loaded.cluster, Objects: s.objects, Skipped: s.allSkipped(), Unlisted: s.unlistedKinds(), Simulation: s.options}, nil
}
