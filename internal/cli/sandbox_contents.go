package cli

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/input/synthetic"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/sandbox"
	"github.com/berth-sched/berth/internal/text/printable"
)

const defaultSandboxNodes = 3

// contentFlags say what a new sandbox holds.
type contentFlags struct {
	cluster   synthetic.Cluster
	size      string
	files     []string
	recursive bool
}

func (f *contentFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.IntVar(&f.cluster.Nodes, "nodes", 0, "how many nodes to make (default 3, or 0 if -f has nodes)")
	flags.StringSliceVar(&f.cluster.NodeNames, "node-names", nil, "`names` for the nodes, instead of --nodes")
	flags.StringVar(&f.size, "node-size", "", "their `size`, as in cpu=8,memory=32Gi (default cpu=4,memory=16Gi,pods=110)")
	flags.IntVar(&f.cluster.GPUs, "gpus", 0, gpusUsage)
	flags.StringVar(&f.cluster.ControlPlane, "control-plane", "", "add a node of this `name`, labelled and tainted as kubeadm's is")
	flags.StringArrayVarP(&f.files, "filename", "f", nil, "a snapshot, a saved plan or manifests to load: a `file`, a folder or - (repeatable)")
	flags.BoolVarP(&f.recursive, "recursive", "R", false, "read the folders of -f recursively")
	markNodeFlagsExclusive(cmd)
}

// describe returns the flags that were given in one spelling, or "" if there were none.
func (f *contentFlags) describe(cmd *cobra.Command) string {
	var words []string
	for _, flag := range []struct{ name, value string }{
		{"nodes", strconv.Itoa(f.cluster.Nodes)},
		{"node-names", strings.Join(f.cluster.NodeNames, ",")},
		{"node-size", f.size},
		{"gpus", strconv.Itoa(f.cluster.GPUs)},
		{"control-plane", f.cluster.ControlPlane},
	} {
		if cmd.Flags().Changed(flag.name) {
			words = append(words, "--"+flag.name+"="+flag.value)
		}
	}
	for _, file := range f.files {
		if absolute, err := filepath.Abs(file); err == nil && file != "-" {
			file = absolute
		}
		words = append(words, "-f", file)
	}
	return printable.Command(words...)
}

func (f *contentFlags) initialObjects(cmd *cobra.Command, streams genericiooptions.IOStreams, runs release.Number) (initial sandbox.InitialObjects, err error) {
	if len(f.files) > 0 {
		if initial.Files, err = f.read(cmd, streams, runs); err != nil {
			return initial, err
		}
	}
	cluster := f.cluster
	hasNodes := slices.ContainsFunc(initial.Files, func(o *manifest.Object) bool { return o.Kind == kinds.Node })
	if !cmd.Flags().Changed("nodes") && len(cluster.NodeNames) == 0 && !hasNodes {
		cluster.Nodes = defaultSandboxNodes
	}
	if f.size != "" {
		if cluster.Size, err = synthetic.ParseSize(f.size); err != nil {
			return initial, fmt.Errorf("--node-size: %w", err)
		}
	}
	if err := checkGPUs(cluster, runs); err != nil {
		return initial, err
	}
	objects, err := cluster.Objects()
	if err != nil {
		return initial, err
	}
	initial.Synthetic = slices.DeleteFunc(objects, func(obj kinds.Object) bool {
		return kinds.Of(obj) == kinds.StorageClass || kinds.Of(obj) == kinds.DeviceClass && slices.ContainsFunc(initial.Files, isGPUClass)
	})
	if !slices.ContainsFunc(initial.Files, rulesOutDefaultClass) {
		initial.Synthetic = append(initial.Synthetic, synthetic.StorageClass())
	}
	return initial, checkNodeNames(initial)
}

// read warns if the files are from another release than the one that the sandbox runs, which may be zero.
func (f *contentFlags) read(cmd *cobra.Command, streams genericiooptions.IOStreams, runs release.Number) ([]*manifest.Object, error) {
	input, err := readInput(cmd.Context(), streams, manifest.Options{Files: f.files, Recursive: f.recursive}, nil)
	if err != nil {
		return nil, err
	}
	if !runs.IsZero() && !input.Kubernetes.IsZero() && input.Kubernetes != runs {
		fmt.Fprintf(streams.ErrOut, "warning: the files are from Kubernetes %s and the sandbox runs %s, so it may decide otherwise; see --kubernetes-version\n", input.Kubernetes, runs)
	}
	var skipped []string
	counts := manifest.CountByKind(input.Skipped)
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		skipped = append(skipped, fmt.Sprintf("%d %s", counts[kind], printable.Line(kind)))
	}
	if len(skipped) > 0 {
		fmt.Fprintf(streams.ErrOut, "warning: not loaded: %s. Use kubectl apply for kinds that do not bear on placement.\n", strings.Join(skipped, ", "))
	}
	return input.Objects, nil
}

// rulesOutDefaultClass is true of a default class of the user's, and of a claim that is pending because there is none: the volume
// controller would give it a new default, and its pod would move.
func rulesOutDefaultClass(o *manifest.Object) bool {
	claim, isClaim := o.Object.(*v1.PersistentVolumeClaim)
	return replacesSyntheticClass(o) || isClaim && o.Fact && claim.Spec.StorageClassName == nil && claim.Spec.VolumeName == ""
}

func checkNodeNames(initial sandbox.InitialObjects) error {
	isSynthetic := map[string]bool{}
	for _, obj := range initial.Synthetic {
		isSynthetic[obj.GetName()] = isSynthetic[obj.GetName()] || kinds.Of(obj) == kinds.Node
	}
	var clashes []error
	for _, o := range initial.Files {
		if o.Kind == kinds.Node && o.Fact && isSynthetic[o.Object.GetName()] {
			clashes = append(clashes, fmt.Errorf("%s: %s: a made-up node has this name too; use --node-names", o.Source, o))
		}
	}
	return errors.Join(clashes...)
}
