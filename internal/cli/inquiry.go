package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/report"
	"github.com/berth-sched/berth/internal/sim"
)

// inquiryFlags are those of the commands that ask a question about a simulation.
type inquiryFlags struct {
	simulationFlags
	output report.Format
}

func (f *inquiryFlags) register(cmd *cobra.Command) {
	f.simulationFlags.register(cmd)
	addOutputFlag(cmd, &f.output, report.JSON, report.YAML)
}

// errorIf returns the error that gives an answer the exit status 1, if it is to fail.
func errorIf(fails bool) error {
	if fails {
		return errAnswerIsNo
	}
	return nil
}

func (s *simulation) allSkipped() []manifest.Skipped { return s.skippedUpTo(len(s.steps)) }

// skippedUpTo returns what the inputs and so many steps did not read. What --ignore-kind names counts as judged.
func (s *simulation) skippedUpTo(steps int) []manifest.Skipped {
	all := slices.Clone(s.skipped)
	for _, next := range s.steps[:steps] {
		all = append(all, next.Skipped()...)
	}
	for i := range all {
		if all[i] = all[i].In(s.options.Engine.Release); slices.ContainsFunc(s.ignoreKinds, all[i].IsOfKind) {
			all[i].Unjudged = ""
		}
	}
	return all
}

func (s *simulation) unjudged() []trial.Unjudged { return trial.UnjudgedIn(s.cluster, s.allSkipped()) }

// refusedSteps is for the questions that take the end of the steps as given.
func (s *simulation) refusedSteps() (refused []trial.Unjudged) {
	for _, result := range s.results {
		if len(result.Refusals) > 0 {
			refused = append(refused, trial.Unjudged{
				Kind: trial.StepKind, Name: cmp.Or(result.Command, "apply"), Reason: "it was refused, so the answer is not about the cluster that it was meant to leave",
			})
		}
	}
	return refused
}

// ask plays the simulation, and then asks a question about its end.
func (s *simulation) ask(ctx context.Context, activity string, question func() error) error {
	if err := s.play(ctx); err != nil {
		return err
	}
	defer s.progress.stop()
	s.begin("%s", activity)
	expectGarbage()
	return question()
}

// completing returns a shell completion that takes its words from the input that the flags so far name.
func (f *inquiryFlags) completing(words func(obj kinds.Object, namespace string) []string) cobra.CompletionFunc {
	const timeout = 5 * time.Second
	return func(cmd *cobra.Command, _ []string, prefix string) (matches []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
		defer cancel()
		loaded, err := f.input.load(ctx, genericiooptions.IOStreams{In: strings.NewReader(""), Out: io.Discard, ErrOut: io.Discard})
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		for _, o := range loaded.Input.Objects {
			matches = append(matches, words(o.Object, loaded.Namespace)...)
		}
		matches = slices.DeleteFunc(matches, func(word string) bool { return !strings.HasPrefix(word, prefix) })
		slices.Sort(matches)
		return slices.Compact(matches), cobra.ShellCompDirectiveNoFileComp
	}
}

func (f *inquiryFlags) completeSubject(withPods bool) cobra.CompletionFunc {
	complete := f.completing(func(obj kinds.Object, namespace string) []string {
		switch kind := kinds.Of(obj); {
		case obj.GetNamespace() != namespace:
		case kind == kinds.Pod && withPods:
			return []string{obj.GetName()}
		case kind.IsWorkload() && (kind != kinds.ReplicaSet || len(obj.GetOwnerReferences()) == 0):
			return []string{strings.ToLower(kind.Name) + "/" + obj.GetName()}
		}
		return nil
	})
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, prefix)
	}
}

// caveats are the simulation's warnings and refused steps, which an answer rests on.
func (s *simulation) caveats(ofTrials []sim.Warning) []string {
	caveats := s.cluster.Warnings(ofTrials...)
	for _, result := range s.results {
		for _, refusal := range result.Refusals {
			caveats = append(caveats, fmt.Sprintf("%q was refused: %v", cmp.Or(result.Command, "apply"), refusal))
		}
	}
	return caveats
}
