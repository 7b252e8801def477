package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth-sched/berth/internal/ask/explain"
	"github.com/berth-sched/berth/internal/ask/plan"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/report/page"
	"github.com/berth-sched/berth/internal/text/printable"
)

// changesACluster reports whether the input has both a cluster and manifests, and so a before and an after.
func (s *simulation) changesACluster() bool {
	return slices.ContainsFunc(s.objects, func(o *manifest.Object) bool { return o.Fact && o.Kind == kinds.Node }) &&
		(len(s.releases) > 0 || slices.ContainsFunc(s.objects, func(o *manifest.Object) bool { return !o.Fact }))
}

// A pageRecorder adds a view to the page of a plan whenever the cluster has settled.
type pageRecorder struct {
	page.Timeline
	simulation *simulation
	cmd        *cobra.Command
}

func (r *pageRecorder) recordBefore(ctx context.Context, before *plan.Plan) error {
	diagnosed, err := r.diagnose(ctx, before, false, "the cluster as it was")
	r.RecordBefore(before, diagnosed)
	return err
}

// record seeks fixes only after the last step, since they are for the end state.
func (r *pageRecorder) record(ctx context.Context, p *plan.Plan) error {
	s, played := r.simulation, len(p.Results)-1
	diagnosed, err := r.diagnose(ctx, p, played == len(s.steps), fmt.Sprintf("view %d of %d", played+1, len(s.steps)+1))
	r.Record(p, diagnosed, inputsAgain(r.cmd, played))
	return err
}

func (r *pageRecorder) diagnose(ctx context.Context, p *plan.Plan, withFixes bool, view string) ([]explain.ProblemGroup, error) {
	options := r.simulation.explainOptions(r.cmd)
	options.Progress = r.simulation.counting("page, " + view + ": problem")
	return p.Diagnose(ctx, withFixes, options)
}

// inputsAgain returns the flags that give another command the same input and the first steps, quoted for a shell.
func inputsAgain(cmd *cobra.Command, steps int) string {
	words, piped := kubectlFlags(cmd), false
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		// The hidden flags are kubectl's, and may hold credentials.
		if flag.Hidden || slices.Contains(clusterFlagNames, flag.Name) || slices.Contains([]string{"output", "fail-on", "save"}, flag.Name) {
			return
		}
		values := []string{flag.Value.String()}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		if flag.Name == "then" {
			values = values[:steps]
		}
		name := "--" + flag.Name
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand
		}
		for _, value := range values {
			switch {
			case flag.NoOptDefVal == "":
				words = append(words, name, value)
			case value == flag.NoOptDefVal:
				words = append(words, name)
			}
			piped = piped || value == "-" || strings.HasSuffix(value, "=-")
		}
	})
	if len(words) == 0 {
		words = []string{"--live"}
	}
	if piped {
		return printable.Command(words...) + "  # with the same standard input"
	}
	return printable.Command(words...)
}
