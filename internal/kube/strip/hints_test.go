package strip_test

import (
	"strings"
	"testing"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/strip"
)

const hints = `{karpenter.sh/do-not-disrupt: KEPT, cluster-autoscaler.kubernetes.io/safe-to-evict: KEPT,
  cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: KEPT, cluster-autoscaler.kubernetes.io/scale-down-disabled: KEPT,
  karpenter.sh/other: SECRET}`

func TestDisruptionHintsAreKeptButUnderTheOlderMarks(t *testing.T) {
	const template = `spec: {template: {metadata: {annotations: ` + hints + `}}}`
	for kind, text := range map[*kinds.Kind]string{
		kinds.Pod: `metadata: {annotations: ` + hints + `}`, kinds.Node: `metadata: {annotations: ` + hints + `}`,
		kinds.Deployment: template, kinds.NodePool: template,
		kinds.ControllerRevision: `{metadata: {ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, controller: true}]}, data: {` + template + `}}`,
	} {
		obj := object(t, kind, text)
		stripped := strip.Secrets(obj)
		if got := asJSON(t, stripped); strings.Count(got, "KEPT") != 4 || strings.Contains(got, "SECRET") || !strings.Contains(got, `"v4"`) {
			t.Errorf("%s became %s", kind, got)
		}
		wantEqual(t, stripped, strip.Like(obj, stripped))
		// Otherwise the same manifest would seem to change the template of an older snapshot, and replace its pods.
		if got := asJSON(t, stripAs("v2", obj)); strings.Count(got, "stripped-") != 5 || !strings.Contains(got, `"v2"`) {
			t.Errorf("under v2, %s became %s", kind, got)
		}
	}
}

func TestAHintCanBeReadThroughItsDigest(t *testing.T) {
	pod := stripAs("v2", object(t, kinds.Pod, `metadata: {annotations: {karpenter.sh/do-not-disrupt: "true", berth.dev/hourly-price: "0.2"}}`))
	hint, price := pod.GetAnnotations()["karpenter.sh/do-not-disrupt"], pod.GetAnnotations()["berth.dev/hourly-price"]
	if hint == "true" || !strip.Says(hint, "true") || strip.Says(hint, "false") || !strip.Says("true", "true") || price != "0.2" {
		t.Errorf("the hint is %q and the price %q", hint, price)
	}
}
