package profile_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/scheduler/profile"
)

func encodeCompleted(t *testing.T, config *profile.Config, kubernetes release.Release, redact bool) string {
	t.Helper()
	completed, err := config.Complete(kubernetes)
	if err != nil {
		t.Fatal(err)
	}
	if redact {
		completed.Redact()
	}
	text, err := json.Marshal(completed)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestACompletedConfigurationMeansTheSame(t *testing.T) {
	for _, body := range []string{"", `
profiles:
- schedulerName: packer
  plugins:
    multiPoint: {enabled: [{name: TaintToleration}, {name: NodePorts}], disabled: [{name: ImageLocality}, {name: NodePorts}]}
    score: {enabled: [{name: NodeAffinity, weight: 7}], disabled: [{name: PodTopologySpread}]}
  pluginConfig:
  - {name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated, resources: [{name: example.com/gpu}]}}}
  - {name: InterPodAffinity, args: {hardPodAffinityWeight: 0}}
  - {name: DynamicResources, args: {filterTimeout: 3s, bindingTimeout: 1m}}
- schedulerName: bare
  plugins:
    multiPoint: {enabled: [{name: PrioritySort}, {name: DefaultBinder}, {name: NodeResourcesFit}], disabled: [{name: "*"}]}`,
	} {
		config, err := profile.Parse("written", []byte("apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"+body))
		if err != nil {
			t.Fatal(err)
		}
		for _, kubernetes := range release.All {
			text := encodeCompleted(t, config, kubernetes, false)
			again, err := profile.Parse("completed", []byte(text))
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(config.Profiles, again.Profiles); diff != "" {
				t.Errorf("%s: %s", kubernetes, diff)
			}
			if body != "" && !strings.Contains(text, `"filterTimeout":"3s","bindingTimeout":"1m0s"`) {
				t.Errorf("the arguments of DynamicResources are lost: %s", text)
			}
		}
	}
}

func TestOnlyRedactionDropsAnExtendersSecrets(t *testing.T) {
	config := &profile.Config{Source: &configv1.KubeSchedulerConfiguration{Extenders: []configv1.Extender{{
		URLPrefix: "https://user:hunter2@127.0.0.1:8443/gpu", FilterVerb: "filter", TLSConfig: &configv1.ExtenderTLSConfig{KeyData: []byte("key")},
	}}}}
	for _, redact := range []bool{true, false} {
		text := encodeCompleted(t, config, release.Newest, redact)
		for piece, want := range map[string]bool{"127.0.0.1:8443/gpu": true, `"filterVerb":"filter"`: true, "hunter2": !redact, "keyData": !redact} {
			if strings.Contains(text, piece) != want {
				t.Errorf("redact is %v; want %s present: %v\n%s", redact, piece, want, text)
			}
		}
	}
}
