package profile_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/scheduler/profile"
)

const header = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"

func TestAnEmptyFileGivesTheDefaultProfile(t *testing.T) {
	config, err := profile.Parse("config.yaml", []byte(header))
	if err != nil {
		t.Fatal(err)
	}
	got, want := config.Profiles[0], engine.DefaultProfile("default-scheduler")
	if diff := cmp.Diff(got, want); diff != "" {
		t.Error(diff)
	}
}

func TestMistakesNameTheirLineAndField(t *testing.T) {
	tests := []struct{ body, want string }{
		{"extenders:\n  - prioritizeVerb: score", "config.yaml:4: KubeSchedulerConfiguration: extenders[0].weight: Invalid value: 0"},
		{"extenders:\n  - bindVerb: bind\n  - bindVerb: bind", "config.yaml:5: KubeSchedulerConfiguration: extenders[1].bindVerb: Forbidden: only one extender may bind"},
		{"extenders: [{managedResources: [{name: cpu}]}]", `extenders[0].managedResources[0].name: Invalid value: "cpu": is not an extended resource`},
		{"extenders: [{managedResources: [{name: a.io/b}]}, {managedResources: [{name: a.io/b}]}]", `extenders[1].managedResources[0].name: Duplicate value: "a.io/b"`},
		{"profiles: [{pluginConfig: [{name: DynamicResources, args: {bindingTimeout: 10ms}}]}]", `args.bindingTimeout: Invalid value: "10ms": must be 1s or more`},
		{"profiles: [{pluginConfig: [{name: DynamicResources, args: {filterTimeout: -1s}}]}]", `args.filterTimeout: Invalid value: "-1s": must not be negative`},
		{"profiles:\n  - plugins:\n      score:\n        enabled:\n          - name: Coscheduling", `config.yaml:7: KubeSchedulerConfiguration: profiles[0].plugins.score.enabled[0].name: Unsupported value: "Coscheduling"`},
		{"profiles:\n  - plugins:\n      filter: {enabled: [{name: ImageLocality}]}", "config.yaml:5: KubeSchedulerConfiguration: profiles[0].plugins.filter.enabled[0].name: Invalid value"},
		{"profiles:\n  - plugins:\n      preFilter: {disabled: [{name: NodePorts}]}", "config.yaml:5: KubeSchedulerConfiguration: profiles[0].plugins.preFilter: Required value: NodePorts cannot filter"},
		{"profiles:\n  - schedulername: x", "config.yaml:4: KubeSchedulerConfiguration: profiles[0].schedulername: Forbidden: unknown field"},
		{"profiles:\n  - pluginConfig:\n      - name: NodeResourcesFit\n        args:\n          scoringStrategy: {tipe: MostAllocated}", "config.yaml:7: KubeSchedulerConfiguration: profiles[0].pluginConfig[0].args.scoringStrategy.tipe: Forbidden: unknown field"},
		{"profiles:\n  - pluginConfig:\n      - name: InterPodAffinity\n        args: {hardPodAffinityWeight: lots}", "config.yaml:6: KubeSchedulerConfiguration: profiles[0].pluginConfig[0].args.hardPodAffinityWeight: Invalid value: is string, not int32"},
		{"profiles: [{schedulerName: a}, {schedulerName: a}]", `profiles[1].schedulerName: Duplicate value: "a"`},
		{"kind: Again", `line 3: key "kind" already set`},
		{"---\n" + header, "config.yaml:4: a second document"},
	}
	for _, test := range tests {
		if _, err := profile.Parse("config.yaml", []byte(header+test.body)); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s\ngot  %v\nwant %s", test.body, err, test.want)
		}
	}
}

func TestSettingsWithNoEffectAreWarnedOf(t *testing.T) {
	config, err := profile.Parse("config.yaml", []byte(header+"percentageOfNodesToScore: 20\nprofiles:\n  - plugins: {score: {disabled: [{name: SelectorSpread}]}}"))
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		"config.yaml:3: KubeSchedulerConfiguration: percentageOfNodesToScore: has no effect: berth scores every node",
		`config.yaml:5: KubeSchedulerConfiguration: profiles[0].plugins.score.disabled[0]: has no effect: there is no plugin "SelectorSpread"`,
	}
	if diff := cmp.Diff(config.Warnings, want); diff != "" {
		t.Error(diff)
	}
}

func TestIgnorableExtendersGoLastAndIgnoredResourcesAreReplaced(t *testing.T) {
	config, err := profile.Parse("config.yaml", []byte(header+`
extenders:
  - {urlPrefix: optional, filterVerb: filter, ignorable: true}
  - {urlPrefix: no-verb, managedResources: [{name: a.io/ignored, ignoredByScheduler: true}, {name: a.io/counted}]}
  - {urlPrefix: needed, filterVerb: filter}
profiles: [{pluginConfig: [{name: NodeResourcesFit, args: {ignoredResources: [a.io/own]}}]}]`))
	if err != nil {
		t.Fatal(err)
	}
	p := config.Profiles[0]
	if len(p.Extenders) != 2 || p.Extenders[0].URLPrefix != "needed" || p.Extenders[1].URLPrefix != "optional" {
		t.Errorf("the extenders are %+v", p.Extenders)
	}
	if !cmp.Equal(p.Fit.IgnoredResources, []string{"a.io/ignored"}) || len(config.Warnings) != 1 {
		t.Errorf("it ignores %v, and warns of %q", p.Fit.IgnoredResources, config.Warnings)
	}
}
