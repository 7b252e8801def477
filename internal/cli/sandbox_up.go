package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/sandbox"
	"github.com/berth-sched/berth/internal/sandbox/controlplane"
	"github.com/berth-sched/berth/internal/sandbox/programs"
)

type upFlags struct {
	contents                    contentFlags
	scheduler, config           string
	kubernetesVersion, programs string
	extraArgs                   []string
}

func (s *sandboxCommands) up() *cobra.Command {
	var f upFlags
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Make a sandbox, or resume a stopped one",
		Long: `Make a sandbox, or resume a stopped one with its objects, and return when it is usable.

The first run installs Kubernetes into berth's cache. A sandbox remembers its flags.`,
		Example: `  berth sandbox up --nodes 3
  berth sandbox up --nodes 3 --gpus 4
  berth sandbox up --node-names big,small --control-plane master --dir ./lab
  berth sandbox up -f snapshot.yaml --scheduler stock`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			request, err := f.request(cmd, s)
			if err != nil {
				return err
			}
			outcome, err := s.folder.Up(cmd.Context(), request)
			if err != nil && errors.Is(cmd.Context().Err(), context.Canceled) {
				return errors.New("interrupted; nothing is left running")
			} else if err != nil {
				return err
			}
			s.printNext(outcome)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	f.contents.register(cmd)
	flags.StringVar(&f.scheduler, "scheduler", "", "berth, or stock for the real kube-scheduler (default berth)")
	flags.StringVar(&f.config, "config", "", "a KubeSchedulerConfiguration `file`, for either scheduler")
	flags.StringVar(&f.kubernetesVersion, "kubernetes-version", "", "the `release` to install and run (default "+programs.DefaultVersion+")")
	flags.StringVar(&f.programs, "programs", "", "a `folder` that holds etcd, kubectl and the kube-* programs, to use instead")
	flags.StringArrayVar(&f.extraArgs, "extra-arg", nil, "one more `flag` for a process, as PROCESS=--flag=value (repeatable)")
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("scheduler", cobra.FixedCompletions([]string{sandbox.SchedulerBerth, sandbox.SchedulerStock}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (f *upFlags) request(cmd *cobra.Command, s *sandboxCommands) (sandbox.Request, error) {
	var runs release.Number // It is not known of the user's own programs, and Up reports a mistake in the flag.
	if f.programs == "" {
		runs, _ = release.ParseNumber(cmp.Or(f.kubernetesVersion, programs.DefaultVersion))
	}
	request := sandbox.Request{
		Contents:       f.contents.describe(cmd),
		InitialObjects: func() (sandbox.InitialObjects, error) { return f.contents.initialObjects(cmd, s.IOStreams, runs) },
		Kubernetes:     f.kubernetesVersion, Programs: f.programs, Scheduler: f.scheduler, Progress: s.ErrOut,
	}
	if !slices.Contains([]string{"", sandbox.SchedulerBerth, sandbox.SchedulerStock}, f.scheduler) {
		return request, fmt.Errorf("--scheduler is %q, not %s or %s", f.scheduler, sandbox.SchedulerBerth, sandbox.SchedulerStock)
	}
	if cmd.Flags().Changed("config") {
		request.SchedulerConfig = new("")
	}
	if f.config != "" {
		text, err := os.ReadFile(f.config)
		if err != nil {
			return request, fmt.Errorf("--config: %w", err)
		}
		request.SchedulerConfig, request.SchedulerConfigName = new(string(text)), f.config
	}
	var err error
	request.ExtraArgs, err = parseExtraArgs(f.extraArgs)
	return request, err
}

// parseExtraArgs returns nil for no flags, which keeps the stored ones, and an empty map for a lone "", which drops them.
func parseExtraArgs(given []string) (map[string][]string, error) {
	if len(given) == 0 {
		return nil, nil
	}
	processes := []string{programs.Etcd, programs.APIServer, programs.ControllerManager, programs.Scheduler, controlplane.Berth}
	args := map[string][]string{}
	for _, text := range given {
		if text == "" {
			continue
		}
		process, arg, _ := strings.Cut(text, "=")
		if !slices.Contains(processes, process) || !strings.HasPrefix(arg, "-") {
			return nil, fmt.Errorf("--extra-arg %q is not PROCESS=--flag=value, where PROCESS is one of %s", text, strings.Join(processes, ", "))
		}
		args[process] = append(args[process], arg)
	}
	return args, nil
}

func (s *sandboxCommands) printNext(outcome sandbox.Outcome) {
	state := map[sandbox.Outcome]string{
		sandbox.Created:        "is up. No container runs in it: its nodes are simulated.",
		sandbox.Resumed:        "is up again, with the objects that it had.",
		sandbox.AlreadyRunning: "is already running.",
	}[outcome]
	fmt.Fprintf(s.Out, "The sandbox %s Next:\n\n  eval \"$(%s)\"\n  kubectl get nodes\n  berth watch &    # a live picture of it, in your browser\n  %s\n", state, s.line("env"), s.line("down"))
}
