package devicetaints_test

import (
	"testing"

	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func rule(selector string) string {
	return "{apiVersion: resource.k8s.io/v1, kind: DeviceTaintRule, metadata: {name: hot}, spec: {taint: {key: hot, effect: NoExecute}, " + selector + "}}"
}

var taintedSlice = simtest.DeviceSlice("a1", 1, "taints: [{key: hot, effect: NoExecute}]")

func load(t *testing.T, options sim.Options, tolerations string) simtest.Cluster {
	return simtest.LoadWith(t, options, simtest.Nodes("a", 1), simtest.DeviceSlice("a1", 1, ""), simtest.AllocatedClaim("shared", "a1", "tolerations: ["+tolerations+"]"),
		simtest.Pod("p", "0", "nodeName: a1, resourceClaims: [{name: gpu, resourceClaimName: shared}]"))
}

func TestATaintEvictsWhenItsTolerationRunsOut(t *testing.T) {
	const hot = "key: hot, operator: Exists"
	for tolerations, want := range map[string][]string{
		"":                                 {"p@0"},
		"{" + hot + "}":                    {"p@0"},
		"{" + hot + ", effect: NoExecute}": nil,
		"{" + hot + ", effect: NoExecute, tolerationSeconds: 90}, {operator: Exists, effect: NoExecute, tolerationSeconds: 60}": {"p@60"},
	} {
		c := load(t, simtest.Options(), tolerations)
		start := c.Checkpoint()
		for _, taint := range []string{taintedSlice, rule("deviceSelector: {pool: a1}")} {
			simtest.Equal(t, simtest.Timeline(c.Apply(taint), sim.Evicted, simtest.ByPod), want)
			c.Rollback(start)
		}
	}
}

func TestARuleEvictsOnlyFromWhatItSelects(t *testing.T) {
	for _, selector := range []string{"", "deviceSelector: {pool: a1, device: gpu-1}", "deviceSelector: {driver: other.example.com}"} {
		c := load(t, simtest.Options(), "")
		c.Apply(rule(selector))
		c.WantStates("Pod/p 1/1")
	}
}

func TestOlderReleasesLackTaintsAndRules(t *testing.T) {
	options := simtest.Options()
	options.Engine.Release = release.Nearest(release.Number{Major: 1, Minor: 35})
	c := load(t, options, "")
	c.Apply(taintedSlice)
	c.WantStates("Pod/p 1/1")

	options.Engine.Release = release.Nearest(release.Number{Major: 1, Minor: 36})
	c = load(t, options, "")
	c.Try(simtest.ApplyStep(t, rule("deviceSelector: {}")))
	c.WantFindings("StepRefused: serves no DeviceTaintRule")
	simtest.Equal(t, simtest.Timeline(c.Apply(taintedSlice), sim.Evicted, simtest.ByPod), []string{"p@0"})
}

func TestAReplacementThatGetsTheDeviceAgainIsALoop(t *testing.T) {
	const brief = "tolerations: [{operator: Exists, effect: NoExecute, tolerationSeconds: 60}]"
	for fields, findings := range map[string][]string{"": nil, brief: {"Loop: taint hot of device gpu-0 in pool a1"}} {
		c := simtest.Load(t, simtest.Nodes("a", 1), simtest.DeviceClass, simtest.DeviceSlice("a1", 1, ""), simtest.DeviceTemplate(fields),
			simtest.Workload("Deployment", "train", "0", "", "resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}]"))
		simtest.Equal(t, len(simtest.Timeline(c.Apply(rule("deviceSelector: {}")), sim.Evicted, simtest.ByPod)), 1)
		c.WantFindings(findings...)
		c.Must("delete devicetaintrule hot")
		c.WantFindings()
		c.WantStates("Deployment/train 1/1")
	}
}
