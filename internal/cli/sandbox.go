package cli

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/berth-sched/berth/internal/sandbox"
	"github.com/berth-sched/berth/internal/text/printable"
)

// sandboxCommands share the folder that --dir names.
type sandboxCommands struct {
	genericiooptions.IOStreams
	dir    string
	folder sandbox.Folder
}

func newSandboxCommand(streams genericiooptions.IOStreams) *cobra.Command {
	s := &sandboxCommands{IOStreams: streams}
	cmd := &cobra.Command{
		Use:   "sandbox",
		Short: "Run a real control plane with simulated nodes, for kubectl",
		Long: `Run a local cluster with no Docker, no virtual machine and no root.

The control plane is the real one: etcd, kube-apiserver and kube-controller-manager.
berth schedules, and plays the kubelets. No container runs.`,
		Example: `  berth sandbox up --nodes 3
  eval "$(berth sandbox env)"
  kubectl create deployment web --image nginx --replicas 6
  kubectl get pods -o wide
  berth sandbox down`,
		Args: s.refuseVerb,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.PersistentFlags().StringVar(&s.dir, "dir", "", "the sandbox's folder (default ~/.local/state/berth/sandbox)")
	_ = cmd.MarkPersistentFlagDirname("dir") // fails only for a flag that does not exist
	for _, sub := range []*cobra.Command{s.up(), s.env(), s.status(), s.down(), s.supervise()} {
		sub.Args, sub.ValidArgsFunction = cobra.NoArgs, cobra.NoFileCompletions
		beforeRun(sub, s.locate)
		cmd.AddCommand(sub)
	}
	s.addOtherVerbs(cmd)
	return cmd
}

func (s *sandboxCommands) locate(cmd *cobra.Command, _ []string) (err error) {
	// An unset shell variable must not make a command that is meant for one sandbox act on the default one.
	if s.dir == "" && cmd.Flags().Changed("dir") {
		return errors.New("--dir is empty")
	}
	s.folder, err = sandbox.Locate(s.dir)
	return err
}

// line returns a command, ready to paste, for the same sandbox.
func (s *sandboxCommands) line(words ...string) string {
	if s.dir != "" {
		words = append(words, "--dir", string(s.folder))
	}
	return "berth sandbox " + printable.Command(words...)
}

func (s *sandboxCommands) env() *cobra.Command {
	return &cobra.Command{
		Use:     "env",
		Short:   "Print the shell lines that point kubectl at the sandbox",
		Example: `  eval "$(berth sandbox env)"`,
		RunE: func(*cobra.Command, []string) error {
			lines, err := s.folder.Env()
			if err != nil {
				return err
			}
			// The lines are printed anyway: without them, the next kubectl command would reach some other cluster.
			if running, err := s.folder.Running(); err == nil && !running {
				fmt.Fprintf(s.ErrOut, "warning: the sandbox is stopped; start it with: %s\n", s.line("up"))
			}
			if strings.ContainsRune(string(s.folder), os.PathListSeparator) {
				fmt.Fprintf(s.ErrOut, "warning: KUBECONFIG and PATH cannot name a folder with %q in it, so these lines do not reach the sandbox; use: %s\n",
					os.PathListSeparator, printable.Command(s.folder.Kubectl(), "--kubeconfig", s.folder.Kubeconfig()))
			}
			_, err = io.WriteString(s.Out, lines)
			return err
		},
	}
}

func (s *sandboxCommands) status() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Say what runs and where the logs are",
		Long:  "Say what runs and where the logs are. The exit status is 0 if everything runs, and 1 if not.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := s.folder.Status(cmd.Context())
			switch {
			case errors.Is(err, sandbox.ErrNoSandbox):
				fmt.Fprintf(s.Out, "There is no sandbox in %s. Make one with: %s\n", s.place(), s.line("up"))
				return errAnswerIsNo
			case err != nil:
				return err
			case !status.Running:
				fmt.Fprintf(s.Out, "The sandbox in %s is stopped. Start it with: %s\nIts logs are in %s\n", s.place(), s.line("up"), printable.Line(status.Logs))
				return errAnswerIsNo
			}
			return s.printRunning(status)
		},
	}
}

func (s *sandboxCommands) place() string { return printable.Line(string(s.folder)) }

func (s *sandboxCommands) printRunning(status sandbox.Status) error {
	var answer error
	table := tabwriter.NewWriter(s.Out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "The sandbox in %s is running.\n", s.place())
	if status.Unreachable != nil {
		answer = errAnswerIsNo
		fmt.Fprintf(table, "Its API server does not answer: %s\n", printable.Line(status.Unreachable.Error()))
	} else {
		fmt.Fprintf(table, "Kubernetes %s at %s, with the %s scheduler. %d of %d nodes are Ready.\n",
			status.Version, status.Server, status.Scheduler, status.ReadyNodes, status.Nodes)
	}
	fmt.Fprintln(table, "\nPROCESS\tPID\tLOG")
	for _, process := range status.Processes {
		pid := strconv.Itoa(process.PID)
		if process.PID == 0 {
			pid, answer = "restarting", errAnswerIsNo
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", process.Name, pid, printable.Line(process.Log))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	return answer
}

func (s *sandboxCommands) down() *cobra.Command {
	var remove bool
	cmd := &cobra.Command{
		Use:   "down",
		Short: "Stop the sandbox, and keep its objects",
		RunE: func(cmd *cobra.Command, _ []string) error {
			wasRunning, err := s.folder.Down(cmd.Context())
			if err == nil && remove {
				err = s.folder.Delete(cmd.Context(), s.ErrOut)
			}
			switch {
			case errors.Is(err, sandbox.ErrNoSandbox):
				fmt.Fprintf(s.Out, "There is no sandbox in %s.\n", s.place())
			case err != nil:
				return err
			case remove:
				fmt.Fprintf(s.Out, "The sandbox in %s is deleted.\n", s.place())
			case wasRunning:
				fmt.Fprintf(s.Out, "The sandbox is stopped, and its objects are kept.\n\n  %s\n  %s\n",
					s.line("up")+"   # resumes it", s.line("down", "--delete")+"   # removes it")
			default:
				fmt.Fprintf(s.Out, "No sandbox is running in %s.\n", s.place())
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&remove, "delete", false, "also remove its objects, keys and logs")
	return cmd
}

// supervise is the process that `up` leaves behind. It is no part of the interface.
func (s *sandboxCommands) supervise() *cobra.Command {
	return &cobra.Command{
		Use:    "supervise",
		Hidden: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return s.folder.Supervise(cmd.Context(), s.In, s.Out, slog.New(slog.NewTextHandler(s.ErrOut, nil)))
		},
	}
}
