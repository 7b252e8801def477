package profile

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

type argsReader func(r *resolver, path *field.Path, raw []byte, p *engine.Profile)

var argsReaders = map[string]argsReader{
	engine.NodeResourcesFit:                reads((*resolver).fitArgs),
	engine.NodeResourcesBalancedAllocation: reads((*resolver).balanceArgs),
	engine.NodeAffinity:                    reads((*resolver).nodeAffinityArgs),
	engine.InterPodAffinity:                reads((*resolver).podAffinityArgs),
	engine.PodTopologySpread:               reads((*resolver).spreadArgs),
	engine.VolumeBinding:                   reads((*resolver).volumeBindingArgs),
	engine.DefaultPreemption:               reads((*resolver).preemptionArgs),
	engine.DynamicResources:                reads((*resolver).dynamicResourcesArgs),
}

func reads[Args any](apply func(*resolver, *field.Path, *Args, *engine.Profile)) argsReader {
	return func(r *resolver, path *field.Path, raw []byte, p *engine.Profile) {
		if args := new(Args); len(raw) > 0 && r.decode(path, raw, args) {
			apply(r, path, args, p)
		}
	}
}

func (r *resolver) resolveArgs(path *field.Path, configs []configv1.PluginConfig, p *engine.Profile) {
	for i, config := range configs {
		path := path.Index(i)
		_, known := pluginNamed(config.Name)
		switch read := argsReaders[config.Name]; {
		case slices.ContainsFunc(configs[:i], func(c configv1.PluginConfig) bool { return c.Name == config.Name }):
			r.fail(field.Duplicate(path.Child("name"), config.Name))
		case !known:
			r.fail(unknownPlugin(path.Child("name"), config.Name))
		case read == nil:
			r.warnings = append(r.warnings, warning{path, "has no effect: " + config.Name + " takes no arguments"})
		default:
			read(r, path.Child("args"), config.Args.Raw, p)
		}
	}
}

func (r *resolver) fitArgs(path *field.Path, args *configv1.NodeResourcesFitArgs, p *engine.Profile) {
	for i, name := range args.IgnoredResources {
		r.fail(metav1validation.ValidateLabelName(name, path.Child("ignoredResources").Index(i))...)
	}
	for i, group := range args.IgnoredResourceGroups {
		path := path.Child("ignoredResourceGroups").Index(i)
		if r.fail(metav1validation.ValidateLabelName(group, path)...); strings.Contains(group, "/") {
			r.fail(field.Invalid(path, group, "a group is the part of a name before the slash"))
		}
	}
	p.Fit.IgnoredResources, p.Fit.IgnoredResourceGroups = args.IgnoredResources, args.IgnoredResourceGroups

	scoring := args.ScoringStrategy
	if scoring == nil {
		return
	}
	path, p.Fit.Strategy = path.Child("scoringStrategy"), engine.Strategy(scoring.Type)
	if all := []engine.Strategy{engine.LeastAllocated, engine.MostAllocated, engine.RequestedToCapacityRatio}; !slices.Contains(all, p.Fit.Strategy) {
		r.fail(field.NotSupported(path.Child("type"), scoring.Type, all))
	}
	if len(scoring.Resources) > 0 {
		p.Fit.Resources = nil
	}
	for i, resource := range scoring.Resources {
		r.within(path.Child("resources").Index(i).Child("weight"), resource.Weight, 0, 100)
		p.Fit.Resources = append(p.Fit.Resources, engine.Weight{Name: resource.Name, Weight: cmp.Or(resource.Weight, 1)})
	}
	path, ratio := path.Child("requestedToCapacityRatio"), scoring.RequestedToCapacityRatio
	switch curved := p.Fit.Strategy == engine.RequestedToCapacityRatio; {
	case curved && (ratio == nil || len(ratio.Shape) == 0):
		r.fail(field.Required(path.Child("shape"), "this strategy needs at least one point"))
	case curved:
		p.Fit.Curve = r.curve(path.Child("shape"), ratio.Shape)
	case ratio != nil:
		r.fail(field.Forbidden(path, "is only for the type RequestedToCapacityRatio"))
	}
}

// curve scales the scores, which are written from 0 to 10.
func (r *resolver) curve(path *field.Path, shape []configv1.UtilizationShapePoint) (curve engine.Curve) {
	next := int64(0)
	for i, point := range shape {
		use, score := int64(point.Utilization), int64(point.Score)
		r.within(path.Index(i).Child("utilization"), use, next, 100)
		r.within(path.Index(i).Child("score"), score, 0, 10)
		curve, next = append(curve, engine.Point{Use: use, Score: 10 * score}), use+1
	}
	return curve
}

func (r *resolver) balanceArgs(path *field.Path, args *configv1.NodeResourcesBalancedAllocationArgs, p *engine.Profile) {
	if len(args.Resources) > 0 {
		p.BalancedResources = nil
	}
	for i, resource := range args.Resources {
		path, name := path.Child("resources").Index(i), corev1.ResourceName(resource.Name)
		if r.within(path.Child("weight"), resource.Weight, 0, 1); slices.Contains(p.BalancedResources, name) {
			r.fail(field.Duplicate(path.Child("name"), name))
		}
		p.BalancedResources = append(p.BalancedResources, name)
	}
}

func (r *resolver) nodeAffinityArgs(path *field.Path, args *configv1.NodeAffinityArgs, p *engine.Profile) {
	added := args.AddedAffinity
	if added == nil {
		return
	}
	p.AddedAffinity, path = added, path.Child("addedAffinity")
	if required := added.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		if _, err := nodeaffinity.NewNodeSelector(required); err != nil {
			r.fail(field.Invalid(path.Child("requiredDuringSchedulingIgnoredDuringExecution"), field.OmitValueType{}, err.Error()))
		}
	}
	path = path.Child("preferredDuringSchedulingIgnoredDuringExecution")
	if _, err := nodeaffinity.NewPreferredSchedulingTerms(added.PreferredDuringSchedulingIgnoredDuringExecution); err != nil {
		r.fail(field.Invalid(path, field.OmitValueType{}, err.Error()))
	}
	for i, term := range added.PreferredDuringSchedulingIgnoredDuringExecution {
		r.within(path.Index(i).Child("weight"), int64(term.Weight), 0, math.MaxInt32)
	}
}

func (r *resolver) podAffinityArgs(path *field.Path, args *configv1.InterPodAffinityArgs, p *engine.Profile) {
	p.HardPodAffinityWeight = int64(ptr.Deref(args.HardPodAffinityWeight, int32(p.HardPodAffinityWeight)))
	p.IgnorePreferredTermsOfExistingPods = args.IgnorePreferredTermsOfExistingPods
	r.within(path.Child("hardPodAffinityWeight"), p.HardPodAffinityWeight, 0, 100)
}

func (r *resolver) spreadArgs(path *field.Path, args *configv1.PodTopologySpreadArgs, p *engine.Profile) {
	switch args.DefaultingType {
	case configv1.ListDefaulting:
		p.DefaultSpread, p.SystemSpread = args.DefaultConstraints, false
	case configv1.SystemDefaulting, "":
		if len(args.DefaultConstraints) > 0 {
			r.fail(field.Invalid(path.Child("defaultingType"), args.DefaultingType, "must be List when there are defaultConstraints"))
		}
	default:
		r.fail(field.NotSupported(path.Child("defaultingType"), args.DefaultingType, []configv1.PodTopologySpreadConstraintsDefaulting{configv1.SystemDefaulting, configv1.ListDefaulting}))
	}
	for i, c := range args.DefaultConstraints {
		path := path.Child("defaultConstraints").Index(i)
		r.within(path.Child("maxSkew"), int64(c.MaxSkew), 1, math.MaxInt32)
		r.within(path.Child("minDomains"), int64(ptr.Deref(c.MinDomains, 1)), 1, math.MaxInt32)
		r.fail(metav1validation.ValidateLabelName(c.TopologyKey, path.Child("topologyKey"))...)
		if all := []corev1.UnsatisfiableConstraintAction{corev1.DoNotSchedule, corev1.ScheduleAnyway}; !slices.Contains(all, c.WhenUnsatisfiable) {
			r.fail(field.NotSupported(path.Child("whenUnsatisfiable"), c.WhenUnsatisfiable, all))
		}
		if c.LabelSelector != nil {
			r.fail(field.Forbidden(path.Child("labelSelector"), "the selector comes from each pod's Services and owner"))
		}
		repeats := func(other corev1.TopologySpreadConstraint) bool {
			return other.TopologyKey == c.TopologyKey && other.WhenUnsatisfiable == c.WhenUnsatisfiable
		}
		if slices.ContainsFunc(args.DefaultConstraints[:i], repeats) {
			r.fail(field.Duplicate(path, c.TopologyKey))
		}
	}
}

func (r *resolver) volumeBindingArgs(path *field.Path, args *configv1.VolumeBindingArgs, p *engine.Profile) {
	if seconds := args.BindTimeoutSeconds; seconds != nil {
		r.within(path.Child("bindTimeoutSeconds"), *seconds, 0, math.MaxInt32)
		p.BindTimeout = time.Duration(*seconds) * time.Second
	}
	if len(args.Shape) > 0 {
		p.VolumeCurve = r.curve(path.Child("shape"), args.Shape)
	}
}

func (r *resolver) dynamicResourcesArgs(path *field.Path, args *configv1.DynamicResourcesArgs, p *engine.Profile) {
	switch path, timeout := path.Child("filterTimeout"), args.FilterTimeout; {
	case timeout == nil:
	case timeout.Duration < 0:
		r.fail(field.Invalid(path, timeout.Duration.String(), "must not be negative"))
	case timeout.Duration != configv1.DynamicResourcesFilterTimeoutDefault:
		r.warnings = append(r.warnings, warning{path, "has no effect: berth bounds the search for devices by work, not by time"})
	}
	if timeout := args.BindingTimeout; timeout != nil {
		if p.DeviceBindingTimeout = timeout.Duration; timeout.Duration < time.Second {
			r.fail(field.Invalid(path.Child("bindingTimeout"), timeout.Duration.String(), "must be 1s or more"))
		}
	}
}

// preemptionArgs only checks: the arguments size a sample, and berth weighs every node.
func (r *resolver) preemptionArgs(path *field.Path, args *configv1.DefaultPreemptionArgs, _ *engine.Profile) {
	r.within(path.Child("minCandidateNodesPercentage"), int64(ptr.Deref(args.MinCandidateNodesPercentage, 0)), 0, 100)
	r.within(path.Child("minCandidateNodesAbsolute"), int64(ptr.Deref(args.MinCandidateNodesAbsolute, 0)), 0, math.MaxInt32)
}
