package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/berth-sched/berth/internal/input/fetch"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/input/synthetic"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/nodetype"
	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/scheduler/profile"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/step"
	"github.com/berth-sched/berth/internal/text/printable"
)

const gpusUsage = "give each of them this many GPUs, as devices of the class " + synthetic.GPUDriver

// inputFlags say which cluster and manifests a command works on.
type inputFlags struct {
	read        manifest.Options
	releases    []string
	live        bool
	connection  connectionFlags
	synthetic   synthetic.Cluster
	nodeSize    string
	nodeTypes   string
	pools       []string
	config      string
	kubernetes  kubernetesVersionFlag
	seed        uint64
	ignoreKinds []string

	// mayBeEmpty allows an input with no nodes. checkAccess is for a cluster that may be starting.
	mayBeEmpty, checkAccess bool
}

func (f *inputFlags) register(cmd *cobra.Command) {
	set := cmd.Flags()
	set.StringArrayVarP(&f.read.Files, "filename", "f", nil, "a `file` or folder of manifests, a cluster dump, or - for standard input; repeatable")
	set.BoolVarP(&f.read.Recursive, "recursive", "R", false, "read the folders inside a folder too")
	set.StringVarP(&f.read.Kustomize, "kustomize", "k", "", "a `folder` with a kustomization")
	set.StringArrayVar(&f.releases, "release", nil, "a whole Helm `release`, rendered, as [NAMESPACE/]NAME=FILE, a folder or -; repeatable")
	set.BoolVar(&f.live, "live", false, "start from the cluster that the kubeconfig names, read-only; implied without -f, -k and --release")
	f.connection.register(cmd)
	set.StringVarP(&f.read.Namespace, "namespace", "n", "", "the namespace of objects and steps that name none")
	set.IntVar(&f.synthetic.Nodes, "nodes", 0, "make up this many nodes, over three zones")
	set.StringSliceVar(&f.synthetic.NodeNames, "node-names", nil, "make up nodes with these `names`, instead of --nodes")
	set.StringVar(&f.nodeSize, "node-size", "", "their `size`, as in cpu=8,memory=32Gi (default cpu=4,memory=16Gi,pods=110)")
	set.IntVar(&f.synthetic.GPUs, "gpus", 0, gpusUsage)
	set.StringVar(&f.synthetic.ControlPlane, "control-plane", "", "make up one more node with this `name`, labelled and tainted as kubeadm's is")
	f.registerScheduling(cmd)
	f.kubernetes.register(cmd, "the cluster's, or else the newest")
	set.Uint64Var(&f.seed, "seed", 0, "breaks ties; the same input and seed give the same result")
	set.StringArrayVar(&f.ignoreKinds, "ignore-kind", nil, "this `kind` makes no pods, so that it is skipped and not unjudged; repeatable")
	markNodeFlagsExclusive(cmd)
	cmd.Args = adviseOnArguments(cmd.Args)
}

// registerScheduling adds the flags for what a cluster's objects do not tell of how it places pods.
func (f *inputFlags) registerScheduling(cmd *cobra.Command) {
	set := cmd.Flags()
	set.StringVar(&f.nodeTypes, "node-types", "", "a `file` of Nodes that can be bought, one for each type and zone")
	set.StringArrayVar(&f.pools, "pool", nil, "a `group` of nodes that cluster-autoscaler grows, as SELECTOR:min=N,max=N; repeatable")
	set.StringVar(&f.config, "config", "", "a KubeSchedulerConfiguration `file`")
}

// loadedInput is what the input flags name.
type loadedInput struct {
	Input     *manifest.Input
	Releases  []*step.Release // their objects are in Input too
	Engine    engine.Options
	NodeTypes nodetype.Catalog
	Groups    []sim.NodeGroup
	Namespace string

	cluster *fetch.Cluster // nil unless the input starts from one
}

// load reads the input, and prints its warnings.
func (f *inputFlags) load(ctx context.Context, streams genericiooptions.IOStreams) (*loadedInput, error) {
	generated, err := f.syntheticObjects()
	if err != nil {
		return nil, err
	}
	releaseFlags, err := parseReleases(f.releases, f.read.Files)
	if err != nil {
		return nil, err
	}
	groups, err := parseGroups(f.pools)
	if err != nil {
		return nil, err
	}
	config := &profile.Config{Profiles: profile.Defaults(v1.DefaultSchedulerName, "berth")}
	if f.config != "" {
		if config, err = profile.Load(f.config); err != nil {
			return nil, err
		}
	}
	printWarnings(streams.ErrOut, config.Warnings)
	nodeTypes, err := f.readNodeTypes(ctx, streams)
	if err != nil {
		return nil, err
	}
	options := f.read
	cluster, namespace, err := f.connect(ctx)
	if err != nil {
		return nil, err
	}
	options.Namespace = cmp.Or(options.Namespace, namespace)
	input, err := readInput(ctx, streams, options, cluster)
	if err != nil {
		return nil, err
	}
	releases, err := readReleases(ctx, streams, releaseFlags, options.Namespace, input)
	if err != nil {
		return nil, err
	}
	if cluster != nil || slices.ContainsFunc(input.Objects, replacesSyntheticClass) {
		generated = slices.DeleteFunc(generated, func(o *manifest.Object) bool { return o.Kind == kinds.StorageClass })
	}
	if slices.ContainsFunc(input.Objects, isGPUClass) {
		generated = slices.DeleteFunc(generated, isGPUClass)
	}
	input.Objects = append(generated, input.Objects...)
	if len(nodeTypes) == 0 && !f.mayBeEmpty && !slices.ContainsFunc(input.Objects, func(o *manifest.Object) bool { return o.Kind == kinds.Node }) {
		return nil, errors.New("the input has no nodes; make some up with --nodes 3, or start from a cluster with --live")
	}
	warnings, err := checkGroups(groups, input.Objects, nodeTypes)
	if err != nil {
		return nil, err
	}
	printWarnings(streams.ErrOut, warnings)
	kubernetes, warning := release.Choose(f.kubernetes.number, input.Kubernetes)
	if warning != "" {
		printWarnings(streams.ErrOut, []string{warning})
	}
	if err := checkGPUs(f.synthetic, kubernetes.Number()); err != nil {
		return nil, err
	}
	settings := engine.Options{Release: kubernetes, Profiles: config.Profiles, Seed: f.seed}
	return &loadedInput{input, releases, settings, nodeTypes, groups, cmp.Or(options.Namespace, metav1.NamespaceDefault), cluster}, nil
}

func (f *inputFlags) readNodeTypes(ctx context.Context, streams genericiooptions.IOStreams) (nodetype.Catalog, error) {
	if f.nodeTypes == "" {
		return nil, nil
	}
	if f.nodeTypes == "-" && slices.Contains(f.read.Files, "-") {
		return nil, errors.New("-f and --node-types cannot both read standard input")
	}
	catalog, warnings, err := manifest.ReadNodeTypes(ctx, f.nodeTypes, streams.In)
	if err != nil {
		return nil, fmt.Errorf("--node-types: %w", err)
	}
	printWarnings(streams.ErrOut, warnings)
	return catalog, nil
}

// stepOptions tell steps what they start from.
func (l *loadedInput) stepOptions(ctx context.Context) step.Options {
	return step.Options{
		Namespace: l.Namespace, Exists: existsAmong(l.Input.Objects),
		CronJob: func(namespace, name string) (*manifest.CronJob, error) { return l.cronJob(ctx, namespace, name) },
	}
}

// cronJob prefers a manifest to the live cluster, whose CronJobs are read only when a step names one.
func (l *loadedInput) cronJob(ctx context.Context, namespace, name string) (*manifest.CronJob, error) {
	if found := manifest.FindCronJob(l.Input.CronJobs, namespace, name); found != nil || l.cluster == nil {
		return found, nil
	}
	read, err := manifest.Read(ctx, manifest.Options{Cluster: func(yield func([]byte, error) bool) { yield(l.cluster.CronJob(ctx, namespace, name)) }})
	if err != nil {
		return nil, fmt.Errorf("cannot read CronJob %s/%s from the cluster: %w", namespace, name, err)
	}
	return manifest.FindCronJob(read.CronJobs, namespace, name), nil
}

// connect returns no cluster if the input does not start from one.
func (f *inputFlags) connect(ctx context.Context) (cluster *fetch.Cluster, namespace string, err error) {
	if !f.live && (len(f.read.Files) > 0 || f.read.Kustomize != "" || len(f.releases) > 0) {
		return nil, "", nil
	}
	if cluster, namespace, err = f.connection.connect(ctx); err == nil && f.checkAccess {
		err = cluster.CheckAccess(ctx)
	}
	switch {
	case f.live || !errors.Is(err, errNoKubeconfig):
		return cluster, namespace, err
	case f.synthetic.Nodes > 0 || len(f.synthetic.NodeNames) > 0:
		return nil, "", nil // Steps may bring the manifests.
	}
	return nil, "", fmt.Errorf("there is no input: neither -f nor -k names manifests, and %w", err)
}

// readInput reads the cluster, if there is one, and then the files. It prints their warnings.
func readInput(ctx context.Context, streams genericiooptions.IOStreams, options manifest.Options, cluster *fetch.Cluster) (*manifest.Input, error) {
	paceCollector()
	progress := startProgress(streams.ErrOut)
	options.Stdin, options.Progress = streams.In, func(objects int) { progress.update("reading: %d objects", objects) }
	if cluster != nil {
		options.Cluster = cluster.Pages(ctx)
	}
	input, err := manifest.Read(ctx, options)
	if progress.stop(); err != nil {
		return nil, err
	}
	if cluster != nil {
		input.Kubernetes = cmp.Or(cluster.Kubernetes, input.Kubernetes)
		printWarnings(streams.ErrOut, cluster.Warnings)
		for _, o := range input.Objects {
			if o.Kind == kinds.Node && o.Fact && o.Listed == nil {
				o.Listed = cluster.Listed
			}
		}
		for kind, reason := range cluster.Unlisted {
			input.Skipped = append(input.Skipped, manifest.Unlisted(kind, reason))
		}
	}
	printWarnings(streams.ErrOut, input.Warnings)
	return input, nil
}

func printWarnings(out io.Writer, warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(out, "warning:", printable.Line(warning))
	}
}

func (f *inputFlags) syntheticObjects() ([]*manifest.Object, error) {
	cluster := f.synthetic
	if f.nodeSize != "" {
		var err error
		if cluster.Size, err = synthetic.ParseSize(f.nodeSize); err != nil {
			return nil, fmt.Errorf("--node-size: %w", err)
		}
	}
	made, err := cluster.Objects()
	if err != nil {
		return nil, err
	}
	source := manifest.Source{File: "--nodes"}
	if len(cluster.NodeNames) > 0 {
		source.File = "--node-names"
	}
	objects := make([]*manifest.Object, len(made))
	for i, obj := range made {
		objects[i] = &manifest.Object{Object: obj, Kind: kinds.Of(obj), Source: source}
		if objects[i].JSON, err = json.Marshal(obj); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

func isGPUClass(o *manifest.Object) bool {
	return o.Kind == kinds.DeviceClass && o.Object.GetName() == synthetic.GPUDriver
}

// checkGPUs refuses GPUs in a release that lacks devices. The release is zero if it is not known.
func checkGPUs(cluster synthetic.Cluster, kubernetes release.Number) error {
	if first := release.FirstToServe(kinds.ResourceSlice.Name); cluster.GPUs > 0 && !kubernetes.IsZero() && kubernetes.Compare(first) < 0 {
		return fmt.Errorf("--gpus needs Kubernetes %s or later, and not %s; for a device plugin's GPUs, use --node-size example.com/gpu=%d", first, kubernetes, cluster.GPUs)
	}
	return nil
}

// replacesSyntheticClass reports whether the input brings its own default class, or one of the same name.
func replacesSyntheticClass(o *manifest.Object) bool {
	class, ok := o.Object.(*storagev1.StorageClass)
	return ok && (class.Name == synthetic.StorageClass().Name || class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true")
}
