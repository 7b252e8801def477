package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/internal/live"
	"github.com/berth-sched/berth/internal/scheduler/profile"
)

func newRunCommand(streams genericiooptions.IOStreams) *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Schedule a cluster's pods, beside kube-scheduler or in its place",
		Long: `Schedule the pods whose schedulerName is berth, or those that --scheduler-name or --config names.

It takes kube-scheduler's flags. A flag that is given overrides the same setting in --config.`,
		Example: `  # Beside kube-scheduler, for pods with "schedulerName: berth"
  berth run --secure-port 0

  # In kube-scheduler's place, under its Lease and with its credentials
  berth run --scheduler-name default-scheduler --kubeconfig /etc/kubernetes/scheduler.conf`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if flags.version.asked {
				return flags.version.print(streams.Out, flags.kubernetes.number)
			}
			log, err := flags.logger(streams.ErrOut)
			if err != nil {
				return err
			}
			klog.SetSlogLogger(log)
			if os.Getenv("GOGC") == "" {
				debug.SetGCPercent(live.GCPercent)
			}
			options, err := flags.complete(log)
			if err != nil {
				return err
			}
			if flags.writeConfigTo != "" {
				if err = flags.writeConfig(options.Configuration); err == nil {
					log.Info("Wrote configuration", "file", flags.writeConfigTo)
				}
				return err
			}
			config, err := flags.connection(options.Configuration.Source)
			if err != nil {
				return err
			}
			if options.Serving, err = flags.serving.complete(options.Configuration.Source, config); err != nil {
				return err
			}
			return live.Run(cmd.Context(), config, options)
		},
	}
	flags.register(cmd)
	return cmd
}

type runFlags struct {
	set *pflag.FlagSet

	config         string
	writeConfigTo  string
	version        versionFlag
	inSandbox      bool
	schedulerNames []string
	seed           uint64
	kubernetes     kubernetesVersionFlag
	retryPending   time.Duration

	kubeconfig, context, master, contentType string
	qps                                      float32
	burst                                    int32

	verbosity int
	logFormat string

	election electionFlags
	serving  servingFlags
}

// ignoredFlags are kube-scheduler's flags that mean nothing to berth. They are accepted, with a warning, so that its
// command line can stay as it is. A flag maps to true if it needs no value.
var ignoredFlags = map[string]bool{
	"allow-metric-labels": false, "allow-metric-labels-manifest": false, "disabled-metrics": false, "show-hidden-metrics-for-version": false,
	"authentication-skip-lookup": true, "authentication-tolerate-lookup-failure": true, "authentication-token-webhook-cache-ttl": false,
	"authorization-webhook-cache-authorized-ttl": false, "authorization-webhook-cache-unauthorized-ttl": false,
	"requestheader-allowed-names": false, "requestheader-client-ca-file": false, "requestheader-extra-headers-prefix": false,
	"requestheader-group-headers": false, "requestheader-uid-headers": false, "requestheader-username-headers": false,
	"cert-dir": false, "disable-http2-serving": true, "http2-max-streams-per-connection": false, "tls-sni-cert-key": false,
	"permit-address-sharing": true, "permit-port-sharing": true, "contention-profiling": true,
	"feature-gates": false, "emulated-version": false, "min-compatibility-version": false,
	"log-flush-frequency": false, "vmodule": false,
	"log-json-info-buffer-size": false, "log-json-split-stream": true, "log-text-info-buffer-size": false, "log-text-split-stream": true,
}

func (f *runFlags) register(cmd *cobra.Command) {
	set := cmd.Flags()
	f.set = set
	set.SortFlags = false
	set.StringSliceVar(&f.schedulerNames, "scheduler-name", []string{live.SchedulerName}, "schedule the pods with this schedulerName (repeatable)")
	set.StringVar(&f.config, "config", "", "a KubeSchedulerConfiguration, whose profiles name the schedulers")
	set.StringVar(&f.writeConfigTo, "write-config-to", "", "write the configuration, with the flags and defaults, to this file and exit")
	f.kubernetes.register(cmd, "the API server's, through its upgrades")
	set.Uint64Var(&f.seed, "seed", 0, "breaks ties between equally good nodes")
	set.DurationVar(&f.retryPending, "pod-max-in-unschedulable-pods-duration", 5*time.Minute, "retry Pending pods this often even if nothing has changed")

	set.StringVar(&f.kubeconfig, "kubeconfig", "", "the cluster and credentials (default $KUBECONFIG, ~/.kube/config, or the pod's service account)")
	set.StringVar(&f.context, "context", "", "the kubeconfig context to use")
	set.StringVar(&f.master, "master", "", "the API server's address, instead of the kubeconfig's")
	set.Float32Var(&f.qps, "kube-api-qps", 0, "most requests a second to the API server (default no limit)")
	set.Int32Var(&f.burst, "kube-api-burst", 0, "most requests in a burst (default twice --kube-api-qps)")
	set.StringVar(&f.contentType, "kube-api-content-type", "", "the content type of requests (default protobuf)")

	f.election.register(set)
	f.serving.register(set)

	set.IntVarP(&f.verbosity, "v", "v", 0, "log verbosity; 2 logs each pod's outcome")
	set.StringVar(&f.logFormat, "logging-format", "text", "text or json")
	f.version.register(set)
	set.BoolVar(&f.inSandbox, "in-sandbox", false, "")
	set.Lookup("in-sandbox").Hidden = true
	for name, standsAlone := range ignoredFlags {
		set.String(name, "", "")
		flag := set.Lookup(name)
		flag.Hidden = true
		if standsAlone {
			flag.NoOptDefVal = "true"
		}
	}
}

func (f *runFlags) logger(w io.Writer) (*slog.Logger, error) {
	options := &slog.HandlerOptions{Level: slog.Level(-f.verbosity), ReplaceAttr: nameVerboseLevels}
	switch f.logFormat {
	case "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	return nil, fmt.Errorf("--logging-format must be text or json, not %q", f.logFormat)
}

// nameVerboseLevels calls every -v level DEBUG, where slog would write DEBUG+2.
func nameVerboseLevels(_ []string, attribute slog.Attr) slog.Attr {
	if attribute.Key == slog.LevelKey {
		if level, ok := attribute.Value.Any().(slog.Level); ok && level < slog.LevelInfo {
			attribute.Value = slog.AnyValue(slog.LevelDebug)
		}
	}
	return attribute
}

func (f *runFlags) complete(log *slog.Logger) (live.Options, error) {
	options := live.Options{Logger: log, Kubernetes: f.kubernetes.number, Seed: f.seed, RetryPending: f.retryPending, InSandbox: f.inSandbox}
	if f.retryPending <= 0 {
		return options, fmt.Errorf("--pod-max-in-unschedulable-pods-duration must be positive, not %v", f.retryPending)
	}
	f.set.Visit(func(flag *pflag.Flag) {
		if _, ignored := ignoredFlags[flag.Name]; ignored {
			log.Warn("Ignoring a flag of kube-scheduler's", "flag", "--"+flag.Name)
		}
	})
	file, err := f.loadProfiles(log)
	if err != nil {
		return options, err
	}
	f.override(file)
	options.Profiles, options.Configuration = file.Profiles, file
	options.InitialBackOff, options.MaxBackOff = seconds(file.Source.PodInitialBackoffSeconds), seconds(file.Source.PodMaxBackoffSeconds)
	options.Lease, err = leaseOptions(file.Source, schedulerNames(file))
	return options, err
}

func (f *runFlags) loadProfiles(log *slog.Logger) (*profile.Config, error) {
	names := slices.Compact(slices.Sorted(slices.Values(f.schedulerNames)))
	if len(names) == 0 || names[0] == "" {
		return nil, fmt.Errorf("--scheduler-name needs a name, such as %s", live.SchedulerName)
	}
	if f.config == "" {
		return &profile.Config{Profiles: profile.Defaults(names...), Source: &configv1.KubeSchedulerConfiguration{}}, nil
	}
	file, err := profile.Load(f.config)
	if err != nil {
		return nil, err
	}
	for _, warning := range file.Warnings {
		log.Warn(warning, "config", f.config)
	}
	if served := schedulerNames(file); f.set.Changed("scheduler-name") && !slices.Equal(names, served) {
		log.Warn("Ignoring --scheduler-name, since the profiles of --config name the schedulers", "schedulers", served)
	}
	return file, nil
}

func schedulerNames(file *profile.Config) []string {
	names := make([]string, len(file.Profiles))
	for i, p := range file.Profiles {
		names[i] = p.SchedulerName
	}
	slices.Sort(names)
	return names
}

func seconds(n *int64) time.Duration {
	if n == nil {
		return 0
	}
	return time.Duration(*n) * time.Second
}

func (f *runFlags) connection(file *configv1.KubeSchedulerConfiguration) (*rest.Config, error) {
	written := file.ClientConnection
	overrides := &clientcmd.ConfigOverrides{CurrentContext: f.context}
	overrides.ClusterInfo.Server = f.master
	config, err := loadKubeconfig(written.Kubeconfig, overrides)
	if err != nil {
		return nil, err
	}
	config.QPS, config.Burst = written.QPS, int(written.Burst)
	config.ContentType, config.AcceptContentTypes = written.ContentType, written.AcceptContentTypes
	return config, nil
}

func loadKubeconfig(path string, overrides *clientcmd.ConfigOverrides) (*rest.Config, error) {
	config, err := kubeconfigLoader(path, overrides).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster to schedule: give --kubeconfig, set KUBECONFIG, or run in a pod with a service account")
	}
	return config, err
}

// setting is the flag's value if the flag was given, else the file's if that is set, else the flag's default.
func setting[T comparable](set *pflag.FlagSet, name string, flag, file T) T {
	if set.Changed(name) {
		return flag
	}
	return cmp.Or(file, flag)
}
