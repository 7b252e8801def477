package conformance

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/featuregate"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"

	"github.com/berth-sched/berth/conformance/judge"
	"github.com/berth-sched/berth/internal/scheduler/profile"
)

func names(set config.PluginSet) (list []string) {
	for _, p := range set.Enabled {
		list = append(list, p.Name)
	}
	return list
}

// compareConfiguration checks that both accept it or both refuse it, and that the same plugins then run in the same order.
func compareConfiguration(t *testing.T, body string) {
	t.Helper()
	text := append(slices.Clone(defaultConfiguration), body...)
	ours, err := profile.Parse("config.yaml", text)
	u, upstreamErr := judge.NewScheduler(t.Context(), text, true)
	if upstreamErr == nil {
		defer u.Stop()
	}
	if (err == nil) != (upstreamErr == nil) {
		t.Errorf("%s\nberth: %v\nkube-scheduler: %v", body, err, upstreamErr)
	}
	if err != nil || upstreamErr != nil {
		return
	}
	for _, p := range ours.Profiles {
		theirs := u.Profiles[p.SchedulerName].ListPlugins()
		var got, want []string
		for _, w := range p.Scores {
			got = append(got, fmt.Sprint(w.Name, " ", w.Weight))
		}
		for _, w := range theirs.Score.Enabled {
			want = append(want, fmt.Sprint(w.Name, " ", w.Weight))
		}
		// This plugin scores only the pods that berth does not judge.
		unjudged := func(s string) bool { return s == "DynamicResources 0" || s == "DynamicResources 2" }
		got, want = slices.DeleteFunc(got, unjudged), slices.DeleteFunc(want, unjudged)
		if diff := cmp.Diff([][]string{p.PreFilters, p.Filters, got}, [][]string{names(theirs.PreFilter), names(theirs.Filter), want}); diff != "" {
			t.Errorf("%s\npre-filters, filters and scores (-berth +kube-scheduler):\n%s", body, diff)
		}
	}
}

func TestEveryPluginAtEveryPoint(t *testing.T) {
	compareConfiguration(t, "")
	points := []string{"multiPoint", "preEnqueue", "queueSort", "preFilter", "filter", "postFilter", "preScore", "score", "reserve", "preBind", "bind", "postBind"}
	for _, name := range slices.Sorted(maps.Keys(plugins.NewInTreeRegistry())) {
		if slices.Contains([]string{"GangScheduling", "TopologyPlacementGenerator", "PodGroupPodsCount", "DeferredPodScheduling"}, name) {
			continue // behind feature gates that are off
		}
		for _, point := range points {
			compareConfiguration(t, fmt.Sprintf("profiles: [{plugins: {%s: {enabled: [{name: %s, weight: 7}]}}}]", point, name))
		}
		compareConfiguration(t, fmt.Sprintf("profiles: [{plugins: {multiPoint: {disabled: [{name: %s}]}}}]", name))
		compareConfiguration(t, fmt.Sprintf("profiles: [{plugins: {multiPoint: {disabled: [{name: %[1]s}], enabled: [{name: %[1]s}]}}}]", name))
	}
}

func TestPluginArguments(t *testing.T) {
	arguments := map[string][]string{
		"NodeResourcesFit": {
			"{}", "{scoringStrategy: {}}", "{scoringStrategy: {type: MostAllocated}}", "{scoringStrategy: {type: Packed}}",
			"{scoringStrategy: {type: LeastAllocated, resources: [{name: cpu, weight: 101}]}}", "{scoringStrategy: {type: RequestedToCapacityRatio}}",
			"{scoringStrategy: {type: MostAllocated, requestedToCapacityRatio: {}}}", "{ignoredResourceGroups: [a/b]}", "{ignoredResources: ['a b']}", "{typo: 1}",
			"{apiVersion: kubescheduler.config.k8s.io/v1, kind: NodeResourcesFitArgs}",
		},
		"NodeResourcesBalancedAllocation": {"{resources: [{name: cpu, weight: 2}]}", "{resources: [{name: cpu}, {name: cpu}]}", "{resources: [{name: cpu}]}"},
		"InterPodAffinity":                {"{hardPodAffinityWeight: 101}", "{hardPodAffinityWeight: 0}"},
		"VolumeBinding":                   {"{bindTimeoutSeconds: -1}", "{shape: [{utilization: 5, score: 11}]}", "{shape: [{utilization: 5}, {utilization: 5}]}", "{shape: [{utilization: 5}]}"},
		"DefaultPreemption":               {"{minCandidateNodesPercentage: 101}", "{minCandidateNodesAbsolute: 5}"},
		"DynamicResources":                {"{filterTimeout: -1s}", "{filterTimeout: 0s}", "{bindingTimeout: 999ms}", "{bindingTimeout: 1s}", "{bindingTimeout: soon}"},
		"NodeAffinity":                    {"{addedAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Near}]}]}}}"},
		"PodTopologySpread": {
			"{defaultingType: List}", "{defaultingType: Other}", "{defaultConstraints: [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule}]}",
			"{defaultingType: List, defaultConstraints: [{maxSkew: 0, topologyKey: a, whenUnsatisfiable: DoNotSchedule}]}",
			"{defaultingType: List, defaultConstraints: [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule, labelSelector: {}}]}",
		},
	}
	for name, list := range arguments {
		for _, args := range list {
			compareConfiguration(t, fmt.Sprintf("profiles: [{pluginConfig: [{name: %s, args: %s}]}]", name, args))
		}
	}
}

func TestExtenderSettings(t *testing.T) {
	const ignoring = "[{managedResources: [{name: a.io/b, ignoredByScheduler: true}]}]"
	for _, extenders := range []string{
		"[{}]", "[{prioritizeVerb: p}]", "[{prioritizeVerb: p, weight: -1}]", "[{prioritizeVerb: p, weight: 1}]", "[{filterVerb: f, weight: -1}]",
		"[{bindVerb: b}, {filterVerb: f}]", "[{bindVerb: b}, {bindVerb: b}]", "[{httpTimeout: 30s}]", "[{httpTimeout: 30}]", "[{httpTimeout: -1s}]", "[{enableHttps: true}]",
		"[{managedResources: [{name: cpu}]}]", "[{managedResources: [{name: kubernetes.io/b}]}]", "[{managedResources: [{name: requests.a.io/b}]}]",
		"[{managedResources: [{name: 'a.io/b c'}]}]", "[{managedResources: [{}]}]", "[{managedResources: [{name: a.io/b}]}, {managedResources: [{name: a.io/b}]}]",
		ignoring, ignoring + "\nprofiles: [{plugins: {multiPoint: {disabled: [{name: NodeResourcesFit}]}}}]",
		ignoring + "\nprofiles: [{plugins: {multiPoint: {disabled: [{name: NodeResourcesFit}]}}, pluginConfig: [{name: NodeResourcesFit, args: {}}]}]",
	} {
		compareConfiguration(t, "extenders: "+extenders)
	}
}

// The engine takes these gates to be off. A release that turns one on needs work in berth.
func TestFeatureGatesAreAsAssumed(t *testing.T) {
	for _, gate := range []featuregate.Feature{
		features.GenericWorkload, features.TopologyAwareWorkloadScheduling, features.TaintTolerationComparisonOperators,
		features.InPlacePodVerticalScalingSchedulerPreemption, features.DRANodeAllocatableResources, features.InterPodAffinityHostnameFastPath,
	} {
		if utilfeature.DefaultFeatureGate.Enabled(gate) {
			t.Errorf("%s is on by default", gate)
		}
	}
}
