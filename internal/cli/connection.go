package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // The auth-provider of a kubeconfig, for every command.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/berth-sched/berth/internal/input/fetch"
)

// connectionFlags are kubectl's flags for choosing a cluster.
type connectionFlags struct {
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
}

// register shows only the two flags that most people use, so that the others do not crowd the help.
func (f *connectionFlags) register(cmd *cobra.Command) {
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ContextOverrideFlags.Namespace.LongName = "" // The input has its own.
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	names.CurrentContext.Description = "the kubeconfig context to read; kubectl's other connection flags work too"
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	clientcmd.BindOverrideFlags(&f.overrides, set, names)
	set.String("cache-dir", "", "")
	set.VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Name != clientcmd.FlagContext })
	set.StringVar(&f.kubeconfig, "kubeconfig", "", "the kubeconfig `file` of the cluster to read")
	cmd.Flags().AddFlagSet(set)
}

var errNoKubeconfig = errors.New("no kubeconfig names a cluster")

// connect also returns the namespace of the kubeconfig's context.
func (f *connectionFlags) connect(ctx context.Context) (cluster *fetch.Cluster, namespace string, err error) {
	config, namespace, err := f.load()
	if err != nil {
		return nil, "", err
	}
	cluster, err = fetch.Connect(ctx, config)
	return cluster, namespace, err
}

func (f *connectionFlags) load() (config *rest.Config, namespace string, err error) {
	loader := kubeconfigLoader(f.kubeconfig, &f.overrides)
	config, err = loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", errNoKubeconfig
	} else if err != nil {
		return nil, "", err
	}
	namespace, _, err = loader.Namespace()
	return config, namespace, err
}

// pinContext keeps every later connection to the context that is now the current one. It returns a name for the cluster, and its namespace.
func (f *connectionFlags) pinContext() (name, namespace string, err error) {
	config, namespace, err := f.load()
	if err != nil {
		return "", "", err
	}
	kubeconfig, err := kubeconfigLoader(f.kubeconfig, &f.overrides).RawConfig()
	f.overrides.CurrentContext = cmp.Or(f.overrides.CurrentContext, kubeconfig.CurrentContext)
	return cmp.Or(f.overrides.ClusterInfo.Server, f.overrides.Context.Cluster, f.overrides.CurrentContext, config.Host), namespace, err
}

// clusterFlagNames are the flags that choose a cluster. Credentials are left out, since commands get copied into chats and tickets.
var clusterFlagNames = []string{"kubeconfig", "context", "cluster", "user"}

// kubectlFlags returns those of them that were given.
func kubectlFlags(cmd *cobra.Command) (given []string) {
	for _, name := range clusterFlagNames {
		if flag := cmd.Flag(name); flag != nil && flag.Changed {
			given = append(given, "--"+name+"="+flag.Value.String())
		}
	}
	return given
}

// kubeconfigLoader falls back, with no path, on kubectl's usual places and then on a pod's own credentials.
func kubeconfigLoader(path string, overrides *clientcmd.ConfigOverrides) clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = path, nil
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}
