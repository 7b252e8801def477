package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/report"
)

func newVersionCommand(streams genericiooptions.IOStreams) *cobra.Command {
	var output report.Format
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Print berth's version, and the Kubernetes releases that it matches",
		Example:           "  berth version -o json",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			build := struct {
				Berth      string   `json:"berth"`
				Kubernetes string   `json:"kubernetes"`
				Releases   []string `json:"kubernetesVersions"`
				Go         string   `json:"go"`
				Platform   string   `json:"platform"`
			}{release.Version(), release.Newest.String(), release.Names(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			if output != report.Text {
				return report.Encode(streams.Out, output, build)
			}
			_, err := fmt.Fprintf(streams.Out, "berth %s (%s, %s)\nDecides as kube-scheduler of Kubernetes %s does, or of any release back to %s.\n",
				build.Berth, build.Go, build.Platform, release.Newest, release.Oldest)
			return err
		},
	}
	addOutputFlag(cmd, &output, report.JSON, report.YAML)
	return cmd
}
