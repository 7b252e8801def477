package cli

import (
	"github.com/spf13/cobra"

	"github.com/berth-sched/berth/internal/kube/release"
)

// kubernetesVersionFlag is --kubernetes-version. It is zero unless it is given.
type kubernetesVersionFlag struct{ number release.Number }

func (f *kubernetesVersionFlag) register(cmd *cobra.Command, byDefault string) {
	const name = "kubernetes-version"
	cmd.Flags().Var(f, name, "decide as this `release` does, from "+release.Oldest.String()+" to "+release.Newest.String()+" (default "+byDefault+")")
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(release.Names(), cobra.ShellCompDirectiveNoFileComp))
}

func (f *kubernetesVersionFlag) Type() string { return "release" }

func (f *kubernetesVersionFlag) String() string {
	if f.number.IsZero() {
		return ""
	}
	return f.number.String()
}

func (f *kubernetesVersionFlag) Set(text string) (err error) {
	f.number, err = release.ParseNumber(text)
	return err
}
