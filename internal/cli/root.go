// Package cli is berth's command line: flags in, a call, an exit status out.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/text/printable"
)

// The exit statuses that scripts rely on.
const (
	statusYes      = 0
	statusNo       = 1
	statusBadInput = 2
	// statusInterrupted is what a shell reports for a command that Ctrl-C ended.
	statusInterrupted = 130
)

// errAnswerIsNo ends a command that has printed its result with status 1.
var errAnswerIsNo = errors.New("the answer is no")

// The names under which kubectl looks for a plugin, and for that plugin's completions.
const (
	pluginName           = "kubectl-berth"
	pluginCompletionName = "kubectl_complete-berth"
)

// Main runs the process's command line and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process even if a command is slow to notice the first.
	context.AfterFunc(ctx, stop)
	root, args := newRootCommand(genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}), os.Args[1:]
	switch strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") {
	case pluginName:
		presentAsPlugin(root)
	case pluginCompletionName:
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	return execute(ctx, root, args)
}

// Run runs one command line on the given streams and returns its exit status.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	return execute(ctx, newRootCommand(streams), args)
}

func execute(ctx context.Context, root *cobra.Command, args []string) int {
	root.SetArgs(args)
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return statusYes
	case errors.Is(err, errAnswerIsNo):
		return statusNo
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		fmt.Fprintln(root.ErrOrStderr(), "berth: interrupted")
		return statusInterrupted
	default:
		fmt.Fprintf(root.ErrOrStderr(), "berth: %s\n", printable.Lines(err.Error()))
		return statusBadInput
	}
}

func newRootCommand(streams genericiooptions.IOStreams) *cobra.Command {
	root := &cobra.Command{
		Use:   "berth",
		Short: "Place Kubernetes pods as kube-scheduler does, and say why",
		Long: `berth makes kube-scheduler's decisions, and can say why.

It works on manifests, on a dump, or on a cluster that it only reads. It also runs as a
cluster's scheduler, and starts clusters with simulated nodes for real kubectl.`,
		Example: `  # Where would these pods land on three made-up nodes?
  berth plan -f deploy/ --nodes 3

  # Why is this pod Pending in the current cluster?
  berth explain web-7d9c-x2k4f`,
		Version:       release.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	addGroup(root, "Ask about a cluster, and change nothing:",
		newPlanCommand(streams), newExplainCommand(streams), newCapacityCommand(streams), newSurviveCommand(streams), newSizeCommand(streams),
		newWatchCommand(streams), newSnapshotCommand(streams))
	addGroup(root, "Schedule a cluster:", newRunCommand(streams), newSandboxCommand(streams))
	root.AddCommand(newVersionCommand(streams))
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}

// beforeRun adds to what is done before a command runs.
func beforeRun(cmd *cobra.Command, next func(*cobra.Command, []string) error) {
	earlier := cmd.PreRunE
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if earlier != nil {
			if err := earlier(cmd, args); err != nil {
				return err
			}
		}
		return next(cmd, args)
	}
}

// presentAsPlugin makes the help say "kubectl berth".
func presentAsPlugin(cmd *cobra.Command) {
	if !cmd.HasParent() {
		cmd.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl berth"}
	}
	cmd.Example = strings.NewReplacer("  berth ", "  kubectl berth ", "$(berth ", "$(kubectl berth ").Replace(cmd.Example)
	for _, sub := range cmd.Commands() {
		presentAsPlugin(sub)
	}
}
