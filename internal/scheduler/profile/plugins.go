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

var plugins = engine.Plugins()

func pluginNamed(name string) (engine.Plugin, bool) {
	at := slices.IndexFunc(plugins, func(p engine.Plugin) bool { return p.Name == name })
	if at < 0 {
		return engine.Plugin{}, false
	}
	return plugins[at], true
}

type extensionPoint struct {
	name  string
	point engine.Points
	set   configv1.PluginSet
}

func extensionPoints(p *configv1.Plugins) []extensionPoint {
	return []extensionPoint{
		{"preEnqueue", engine.PreEnqueue, p.PreEnqueue}, {"queueSort", engine.QueueSort, p.QueueSort},
		{"preFilter", engine.PreFilter, p.PreFilter}, {"filter", engine.Filter, p.Filter}, {"postFilter", engine.PostFilter, p.PostFilter},
		{"preScore", engine.PreScore, p.PreScore}, {"score", engine.Score, p.Score},
		{"reserve", engine.Reserve, p.Reserve}, {"permit", engine.Permit, p.Permit},
		{"preBind", engine.PreBind, p.PreBind}, {"bind", engine.Bind, p.Bind}, {"postBind", engine.PostBind, p.PostBind},
		{"placementGenerate", engine.PlacementGenerate, p.PlacementGenerate}, {"placementScore", engine.PlacementScore, p.PlacementScore},
		{"podGroupPostFilter", engine.PodGroupPostFilter, p.PodGroupPostFilter},
	}
}

func (r *resolver) resolvePlugins(path *field.Path, written configv1.Plugins, p *engine.Profile) {
	r.checkEnabled(path.Child("multiPoint"), written.MultiPoint, math.MaxUint16)
	everywhere := multiPoint(written.MultiPoint)
	at := map[engine.Points][]string{}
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
	p.PreFilters, p.Filters, p.PreScores, p.Scores = at[engine.PreFilter], at[engine.Filter], at[engine.PreScore], nil
	for _, name := range at[engine.Score] {
		p.Scores = append(p.Scores, engine.Weight{Name: name, Weight: weights[name]})
	}
	p.PreEnqueues, p.Gates = at[engine.PreEnqueue], slices.Contains(at[engine.PreEnqueue], engine.SchedulingGates)
	p.Preemption = slices.Contains(at[engine.PostFilter], engine.DefaultPreemption)
	p.PostFilters = at[engine.PostFilter]
}

func (r *resolver) checkEnabled(path *field.Path, set configv1.PluginSet, point engine.Points) {
	for i, named := range set.Enabled {
		path := path.Child("enabled").Index(i)
		switch known, ok := pluginNamed(named.Name); {
		case !ok:
			r.fail(unknownPlugin(path.Child("name"), named.Name))
		case known.Points&point == 0:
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
		known[p.Name] = true
	}
	return field.NotSupported(path, name, slices.Sorted(maps.Keys(known)))
}

func (r *resolver) checkNeeds(path *field.Path, e extensionPoint, at map[engine.Points][]string) {
	if (e.point == engine.QueueSort || e.point == engine.Bind) && len(at[e.point]) == 0 {
		r.fail(field.Required(path, "a profile needs a plugin here"))
	}
	for _, p := range plugins {
		needed := p.FilterNeeds&e.point != 0 && slices.Contains(at[engine.Filter], p.Name) || p.ScoreNeeds&e.point != 0 && slices.Contains(at[engine.Score], p.Name)
		if needed && !slices.Contains(at[e.point], p.Name) {
			r.fail(field.Required(path, p.Name+" cannot filter or score unless it is enabled here too"))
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
		if !lists(set.Disabled, "*") && !lists(set.Disabled, p.Name) {
			names = append(names, p.Name)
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
		return p.Points&e.point == 0 || lists(e.set.Disabled, "*") || lists(e.set.Disabled, name)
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
