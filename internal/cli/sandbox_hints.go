package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-sched/berth/internal/text/suggest"
)

// An intent is something that a user may want of a sandbox, with the verbs that berth and other tools have for it.
type intent struct {
	verbs         []string
	purpose, line string
}

func (s *sandboxCommands) intents() []intent {
	up, down, remove := s.line("up"), s.line("down"), s.line("down", "--delete")
	return []intent{
		{[]string{"up", "start", "create", "new", "init", "run", "resume", "unpause"}, "make a sandbox or resume one", up},
		{[]string{"down", "stop", "pause", "halt", "kill"}, "stop it and keep its objects", down},
		{[]string{"delete", "destroy", "remove", "rm"}, "remove it with its objects", remove},
		{[]string{"restart"}, "stop it and resume it with its objects", down + " && " + up},
		{[]string{"reset"}, "remove it with its objects and make a new one", remove + " && " + up},
		{[]string{"status", "list", "ls", "ps", "info", "logs"}, "see what runs and where its logs are", s.line("status")},
		{[]string{"env", "kubeconfig", "kubectl", "use", "shell", "get", "apply", "describe"}, "point kubectl at it", `eval "$(` + s.line("env") + `)"`},
	}
}

// refuseVerb says what to type in place of a command that there is not.
func (s *sandboxCommands) refuseVerb(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if cmd.Flags().Changed("dir") {
		if err := s.locate(cmd, nil); err != nil {
			return err
		}
	}
	intents := s.intents()
	var verbs []string
	for _, i := range intents {
		verbs = append(verbs, i.verbs...)
	}
	meant, found := suggest.Nearest(args[0], verbs)
	if !found {
		return fmt.Errorf("sandbox has no command %q; it has up, env, status and down", args[0])
	}
	i := intents[slices.IndexFunc(intents, func(i intent) bool { return slices.Contains(i.verbs, meant) })]
	return fmt.Errorf("sandbox has no command %q; to %s, type: %s", args[0], i.purpose, i.line)
}

// addOtherVerbs adds hidden commands that only refuse. They take any flag, so that the verb of `start --nodes 3` is
// what is refused, and so that the advice names the right folder wherever --dir stands.
func (s *sandboxCommands) addOtherVerbs(parent *cobra.Command) {
	for _, i := range s.intents() {
		for _, verb := range i.verbs {
			if !slices.ContainsFunc(parent.Commands(), func(own *cobra.Command) bool { return own.Name() == verb }) {
				parent.AddCommand(&cobra.Command{
					Use: verb, Hidden: true, Short: fmt.Sprintf("There is no such command. To %s, type: %s", i.purpose, i.line),
					FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
					RunE:               func(cmd *cobra.Command, _ []string) error { return s.refuseVerb(cmd, []string{verb}) },
				})
			}
		}
	}
}
