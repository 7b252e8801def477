// Package cli is berth's command line: flags in, a call, an exit status out.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// The exit statuses that scripts rely on.
const (
	statusYes      = 0
	statusNo       = 1
	statusBadInput = 2
)

// errAnswerIsNo ends a command that has printed its result with status 1.
var errAnswerIsNo = errors.New("the answer is no")

// Main runs the process's command line and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process even if a command is slow to notice the first.
	context.AfterFunc(ctx, stop)
	return Run(ctx, os.Args[1:], genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})
}

// Run runs one command line on the given streams and returns its exit status.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	root := newRootCommand(streams)
	root.SetArgs(args)
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return statusYes
	case errors.Is(err, errAnswerIsNo):
		return statusNo
	default:
		fmt.Fprintf(streams.ErrOut, "berth: %v\n", err)
		return statusBadInput
	}
}

func newRootCommand(streams genericiooptions.IOStreams) *cobra.Command {
	root := &cobra.Command{
		Use:           "berth",
		Short:         "Place Kubernetes pods as kube-scheduler does, and say why",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	root.AddCommand(newRunCommand(streams))
	return root
}
