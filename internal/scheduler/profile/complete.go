package profile

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// Completed is a KubeSchedulerConfiguration with its defaults written out, for encoding. It means the same as its source.
type Completed struct {
	configv1.KubeSchedulerConfiguration
	Profiles []completedProfile `json:"profiles"`
}

type completedProfile struct {
	configv1.KubeSchedulerProfile
	Plugins completedPlugins `json:"plugins"`
}

// completedPlugins leaves out the newest extension points if they are empty, since older releases refuse their names.
type completedPlugins struct {
	configv1.Plugins
	PlacementGenerate  configv1.PluginSet `json:"placementGenerate,omitzero"`
	PlacementScore     configv1.PluginSet `json:"placementScore,omitzero"`
	PodGroupPostFilter configv1.PluginSet `json:"podGroupPostFilter,omitzero"`
}

// Complete writes out the defaults of the profiles, with the plugins of one release. Settings that make no
// difference to berth get kube-scheduler's defaults, so that it too can be run with the result.
func (c *Config) Complete(kubernetes release.Release) (*Completed, error) {
	all := &Completed{KubeSchedulerConfiguration: *c.Source.DeepCopy()}
	all.TypeMeta = typeNamed(kind)
	all.Parallelism = cmp.Or(all.Parallelism, new(int32(16)))
	all.PercentageOfNodesToScore = cmp.Or(all.PercentageOfNodesToScore, new(int32(0)))
	all.PodInitialBackoffSeconds = cmp.Or(all.PodInitialBackoffSeconds, new(int64(1)))
	all.PodMaxBackoffSeconds = cmp.Or(all.PodMaxBackoffSeconds, new(int64(10)))
	for i, resolved := range c.Profiles {
		var p configv1.KubeSchedulerProfile
		if i < len(c.Source.Profiles) {
			p = c.Source.Profiles[i]
		}
		p.SchedulerName = &resolved.SchedulerName
		points := ptr.Deref(p.Plugins, configv1.Plugins{})
		points.MultiPoint.Enabled = enabledEverywhere(points.MultiPoint, kubernetes)
		var err error
		if p.PluginConfig, err = completeArgs(p.PluginConfig, points.MultiPoint.Enabled, &resolved); err != nil {
			return nil, err
		}
		all.Profiles = append(all.Profiles, completedProfile{p, completedPlugins{points, points.PlacementGenerate, points.PlacementScore, points.PodGroupPostFilter}})
	}
	return all, nil
}

// Redact drops the extenders' private keys and passwords.
func (c *Completed) Redact() {
	for i := range c.Extenders {
		extender := &c.Extenders[i]
		if extender.TLSConfig != nil {
			extender.TLSConfig.KeyData = nil
		}
		if prefix, err := url.Parse(extender.URLPrefix); err == nil && prefix.User != nil {
			extender.URLPrefix = prefix.Redacted()
		}
	}
}

func typeNamed(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: configv1.SchemeGroupVersion.String(), Kind: kind}
}

func enabledEverywhere(written configv1.PluginSet, kubernetes release.Release) (enabled []configv1.Plugin) {
	weights := map[string]int32{}
	for _, w := range engine.DefaultProfile("").Scores {
		weights[w.Name] = int32(w.Weight)
	}
	for _, name := range multiPoint(written) {
		if at := slices.IndexFunc(written.Enabled, func(p configv1.Plugin) bool { return p.Name == name }); at >= 0 {
			enabled = append(enabled, configv1.Plugin{Name: name, Weight: cmp.Or(written.Enabled[at].Weight, new(int32(0)))})
			continue
		}
		// A plugin that can score and is named with no weight gets 1, so it is left to the defaults.
		if known, _ := pluginNamed(name); known.IsIn(kubernetes) && (known.Points&engine.Score == 0 || weights[name] > 0) {
			enabled = append(enabled, configv1.Plugin{Name: name, Weight: new(weights[name])})
		}
	}
	return enabled
}

// An argsWriter adds to a plugin's arguments what they have resolved to.
type argsWriter func(written configv1.PluginConfig, p *engine.Profile) ([]byte, error)

// argsWriters add nothing that some release refuses by default, such as VolumeBinding's shape.
var argsWriters = map[string]argsWriter{
	engine.NodeResourcesFit: writes(func(args *configv1.NodeResourcesFitArgs, p *engine.Profile) {
		args.ScoringStrategy = cmp.Or(args.ScoringStrategy, &configv1.ScoringStrategy{})
		args.ScoringStrategy.Type, args.ScoringStrategy.Resources = configv1.ScoringStrategyType(p.Fit.Strategy), nil
		for _, w := range p.Fit.Resources {
			args.ScoringStrategy.Resources = append(args.ScoringStrategy.Resources, configv1.ResourceSpec{Name: w.Name, Weight: w.Weight})
		}
	}),
	engine.NodeResourcesBalancedAllocation: writes(func(args *configv1.NodeResourcesBalancedAllocationArgs, p *engine.Profile) {
		args.Resources = nil
		for _, name := range p.BalancedResources {
			args.Resources = append(args.Resources, configv1.ResourceSpec{Name: string(name), Weight: 1})
		}
	}),
	engine.InterPodAffinity: writes(func(args *configv1.InterPodAffinityArgs, p *engine.Profile) {
		args.HardPodAffinityWeight = new(int32(p.HardPodAffinityWeight))
	}),
	engine.PodTopologySpread: writes(func(args *configv1.PodTopologySpreadArgs, _ *engine.Profile) {
		args.DefaultingType = cmp.Or(args.DefaultingType, configv1.SystemDefaulting)
	}),
	engine.VolumeBinding: writes(func(args *configv1.VolumeBindingArgs, p *engine.Profile) {
		args.BindTimeoutSeconds = new(int64(p.BindTimeout / time.Second))
	}),
	engine.DefaultPreemption: writes(func(args *configv1.DefaultPreemptionArgs, _ *engine.Profile) {
		args.MinCandidateNodesPercentage = cmp.Or(args.MinCandidateNodesPercentage, new(int32(10)))
		args.MinCandidateNodesAbsolute = cmp.Or(args.MinCandidateNodesAbsolute, new(int32(100)))
	}),
	engine.NodeAffinity: writes(func(*configv1.NodeAffinityArgs, *engine.Profile) {}),
	engine.DynamicResources: writes(func(args *configv1.DynamicResourcesArgs, _ *engine.Profile) {
		args.FilterTimeout = cmp.Or(args.FilterTimeout, &metav1.Duration{Duration: configv1.DynamicResourcesFilterTimeoutDefault})
	}),
}

type argsPointer[Args any] interface {
	*Args
	runtime.Object
}

func writes[Args any, P argsPointer[Args]](fill func(P, *engine.Profile)) argsWriter {
	return func(written configv1.PluginConfig, p *engine.Profile) ([]byte, error) {
		args := P(new(Args))
		if raw := written.Args.Raw; len(raw) > 0 {
			if err := json.Unmarshal(raw, args); err != nil {
				return nil, err
			}
		}
		args.GetObjectKind().SetGroupVersionKind(configv1.SchemeGroupVersion.WithKind(written.Name + "Args"))
		fill(args, p)
		return json.Marshal(args)
	}
}

func completeArgs(written []configv1.PluginConfig, enabled []configv1.Plugin, p *engine.Profile) (configs []configv1.PluginConfig, err error) {
	configs = slices.Clone(written)
	for _, plugin := range enabled {
		if argsWriters[plugin.Name] != nil && !slices.ContainsFunc(written, func(c configv1.PluginConfig) bool { return c.Name == plugin.Name }) {
			configs = append(configs, configv1.PluginConfig{Name: plugin.Name})
		}
	}
	slices.SortFunc(configs, func(a, b configv1.PluginConfig) int { return cmp.Compare(a.Name, b.Name) })
	for i, config := range configs {
		if write := argsWriters[config.Name]; write != nil {
			if configs[i].Args.Raw, err = write(config, p); err != nil {
				return nil, err
			}
		}
	}
	return configs, nil
}
