package profile

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// points is a set of the framework's extension points.
type points uint16

const (
	preEnqueue points = 1 << iota
	queueSort
	preFilter
	filter
	postFilter
	preScore
	score
	reserve
	preBind
	bind
	// These have no bearing on a pod that berth places.
	placementScore
	podGroupPostFilter
	unused

	filters = preFilter | filter
	scores  = preScore | score
)

const (
	schedulingGates   = "SchedulingGates"
	dynamicResources  = "DynamicResources"
	defaultPreemption = "DefaultPreemption"
)

type plugin struct {
	name   string
	points points
	// Upstream fails every pod unless the plugin is also at these points when it filters, or scores.
	filterNeeds, scoreNeeds points
}

// plugins is kube-scheduler's default profile, in its order.
var plugins = []plugin{
	{name: schedulingGates, points: preEnqueue},
	{name: "PrioritySort", points: queueSort},
	{name: engine.NodeName, points: filters},
	{name: engine.NodeUnschedulable, points: filters},
	{name: engine.TaintToleration, points: filters | scores, scoreNeeds: preScore},
	{name: engine.NodeAffinity, points: filters | scores},
	{name: engine.NodePorts, points: filters, filterNeeds: preFilter},
	{name: engine.NodeResourcesFit, points: filters | scores | placementScore, filterNeeds: preFilter},
	{name: engine.VolumeRestrictions, points: filters, filterNeeds: preFilter},
	{name: engine.NodeVolumeLimits, points: filters},
	{name: engine.VolumeBinding, points: filters | scores | reserve | preBind, filterNeeds: preFilter | reserve | preBind, scoreNeeds: preFilter},
	{name: engine.VolumeZone, points: filters, filterNeeds: preFilter},
	{name: engine.PodTopologySpread, points: filters | scores, filterNeeds: preFilter, scoreNeeds: preScore},
	{name: engine.InterPodAffinity, points: filters | scores, filterNeeds: preFilter, scoreNeeds: preScore},
	{name: dynamicResources, points: preEnqueue | filters | postFilter | score | reserve | preBind | podGroupPostFilter},
	{name: defaultPreemption, points: preEnqueue | postFilter | podGroupPostFilter},
	{name: engine.NodeResourcesBalancedAllocation, points: scores},
	{name: engine.ImageLocality, points: score},
	{name: "DefaultBinder", points: bind},
	{name: engine.NodeDeclaredFeatures, points: filters, filterNeeds: preFilter},
}

func pluginNamed(name string) (plugin, bool) {
	at := slices.IndexFunc(plugins, func(p plugin) bool { return p.name == name })
	if at < 0 {
		return plugin{}, false
	}
	return plugins[at], true
}

type extensionPoint struct {
	name  string
	point points
	set   configv1.PluginSet
}

func extensionPoints(p *configv1.Plugins) []extensionPoint {
	return []extensionPoint{
		{"preEnqueue", preEnqueue, p.PreEnqueue}, {"queueSort", queueSort, p.QueueSort},
		{"preFilter", preFilter, p.PreFilter}, {"filter", filter, p.Filter}, {"postFilter", postFilter, p.PostFilter},
		{"preScore", preScore, p.PreScore}, {"score", score, p.Score},
		{"reserve", reserve, p.Reserve}, {"permit", unused, p.Permit},
		{"preBind", preBind, p.PreBind}, {"bind", bind, p.Bind}, {"postBind", unused, p.PostBind},
		{"placementGenerate", unused, p.PlacementGenerate}, {"placementScore", placementScore, p.PlacementScore},
		{"podGroupPostFilter", podGroupPostFilter, p.PodGroupPostFilter},
	}
}

func (r *resolver) resolvePlugins(path *field.Path, written configv1.Plugins, p *engine.Profile) {
	r.checkEnabled(path.Child("multiPoint"), written.MultiPoint, math.MaxUint16)
	everywhere := multiPoint(written.MultiPoint)
	at := map[points][]string{}
	for _, e := range extensionPoints(&written) {
		r.checkEnabled(path.Child(e.name), e.set, e.point)
		at[e.point] = e.expand(everywhere)
	}
	for _, e := range extensionPoints(&written) {
		r.checkNeeds(path.Child(e.name), e, at)
	}

	// A plugin that is named anew has the weight given there, or 1, and not its default.
	weights := map[string]int64{}
	for _, w := range p.Scores {
		weights[w.Name] = w.Weight
	}
	for _, named := range slices.Concat(written.MultiPoint.Enabled, written.Score.Enabled) {
		weights[named.Name] = max(int64(ptr.Deref(named.Weight, 0)), 1)
	}
	p.PreFilters, p.Filters, p.Scores = at[preFilter], at[filter], nil
	p.NoAffinityPreScore = !slices.Contains(at[preScore], engine.NodeAffinity)
	for _, name := range at[score] {
		p.Scores = append(p.Scores, engine.Weight{Name: name, Weight: weights[name]})
	}
	p.Gates = slices.Contains(at[preEnqueue], schedulingGates)
	p.Preemption = slices.Contains(at[postFilter], defaultPreemption)
	p.PreemptionAfterRefusal = p.Preemption && !slices.Contains(at[postFilter], dynamicResources)
}

func (r *resolver) checkEnabled(path *field.Path, set configv1.PluginSet, point points) {
	for i, named := range set.Enabled {
		path := path.Child("enabled").Index(i)
		switch known, ok := pluginNamed(named.Name); {
		case !ok:
			r.fail(unknownPlugin(path.Child("name"), named.Name))
		case known.points&point == 0:
			r.fail(field.Invalid(path.Child("name"), named.Name, "the plugin has nothing to do at this extension point"))
		case lists(set.Enabled[:i], named.Name):
			r.fail(field.Duplicate(path.Child("name"), named.Name))
		}
		r.within(path.Child("weight"), int64(ptr.Deref(named.Weight, 0)), 0, math.MaxInt32)
	}
	for i, named := range set.Disabled {
		if _, ok := pluginNamed(named.Name); !ok && named.Name != "*" {
			r.warnings = append(r.warnings, warning{path.Child("disabled").Index(i), fmt.Sprintf("has no effect: there is no plugin %q", named.Name)})
		}
	}
}

func unknownPlugin(path *field.Path, name string) *field.Error {
	known := map[string]bool{}
	for _, p := range plugins {
		known[p.name] = true
	}
	return field.NotSupported(path, name, slices.Sorted(maps.Keys(known)))
}

func (r *resolver) checkNeeds(path *field.Path, e extensionPoint, at map[points][]string) {
	if (e.point == queueSort || e.point == bind) && len(at[e.point]) == 0 {
		r.fail(field.Required(path, "a profile needs a plugin here"))
	}
	for _, p := range plugins {
		needed := p.filterNeeds&e.point != 0 && slices.Contains(at[filter], p.name) || p.scoreNeeds&e.point != 0 && slices.Contains(at[score], p.name)
		if needed && !slices.Contains(at[e.point], p.name) {
			r.fail(field.Required(path, p.name+" cannot filter or score unless it is enabled here too"))
		}
	}
}

func lists(list []configv1.Plugin, name string) bool {
	return slices.ContainsFunc(list, func(p configv1.Plugin) bool { return p.Name == name })
}

// multiPoint returns the plugins that run at every point that they have: the defaults that
// are not disabled, in their places, and then those that are enabled anew.
func multiPoint(set configv1.PluginSet) (names []string) {
	for _, p := range plugins {
		if !lists(set.Disabled, "*") && !lists(set.Disabled, p.name) {
			names = append(names, p.name)
		}
	}
	for _, p := range set.Enabled {
		if !slices.Contains(names, p.Name) {
			names = append(names, p.Name)
		}
	}
	return names
}

// expand returns the point's plugins in upstream's order: those named both here and under
// multiPoint, then the rest of multiPoint's, then the rest of those named here.
func (e *extensionPoint) expand(everywhere []string) []string {
	inherited := slices.DeleteFunc(slices.Clone(everywhere), func(name string) bool {
		p, _ := pluginNamed(name)
		return p.points&e.point == 0 || lists(e.set.Disabled, "*") || lists(e.set.Disabled, name)
	})
	var first, last []string
	for _, p := range e.set.Enabled {
		if at := slices.Index(inherited, p.Name); at >= 0 {
			first, inherited = append(first, p.Name), slices.Delete(inherited, at, at+1)
		} else {
			last = append(last, p.Name)
		}
	}
	return slices.Concat(first, inherited, last)
}
