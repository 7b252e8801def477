package whatif_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/e2e/harness"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

const deviceClaims = `
{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: gpu}, spec: {metadata: {labels: {team: ml}}, spec: {devices: {
  requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com}}], config: [{opaque: {driver: gpu.example.com, parameters: {token: hunter2}}}]}}}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: shared}, spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com,
  selectors: [{cel: {expression: 'device.attributes["gpu.example.com"].model == "large"'}}]}}]}}}
`

func claimingPod(name, source, more string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {%s resourceClaims: [{name: gpu, %s}], containers: [{name: app, image: app}]}}\n", name, more, source)
}

// describeClaims leaves out the random ends of names, and which devices were chosen.
func describeClaims(claims []resourcev1.ResourceClaim) string {
	var lines []string
	for _, claim := range claims {
		var users []string
		for _, user := range claim.Status.ReservedFor {
			users = append(users, user.Name)
		}
		slices.Sort(users)
		lines = append(lines, fmt.Sprintf("%s %v for %q: allocated=%t, used by %v, finalizers %v, deleted=%t", cmp.Or(claim.GenerateName, claim.Name), claim.Labels,
			claim.Annotations[resourcev1.PodResourceClaimAnnotation], claim.Status.Allocation != nil, users, claim.Finalizers, claim.DeletionTimestamp != nil))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func (s sandbox) awaitClaims(t *testing.T, p plan, context string) {
	t.Helper()
	var planned []resourcev1.ResourceClaim
	for _, obj := range p.List(kinds.ResourceClaim, "") {
		planned = append(planned, *obj.(*resourcev1.ResourceClaim))
	}
	harness.Eventually(t, func() error {
		list, err := s.Client.ResourceV1().ResourceClaims("").List(t.Context(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		if diff := diffLines(describeClaims(list.Items)+"\n"+countPods(s.pods(t)).String(), describeClaims(planned)+"\n"+p.state()); diff != "" {
			return fmt.Errorf("%s\nthe claims or pods differ (-sandbox +plan):\n%s", context, diff)
		}
		return nil
	})
}

// The real scheduler allocates in one sandbox. Its snapshot is then played on, by a plan and by the real controller in a second.
func TestClaimsAreKeptAsByTheRealController(t *testing.T) {
	if !harness.Release().Serves(kinds.ResourceClaim.Name) {
		t.Skip("the release lacks dynamic resource allocation")
	}
	t.Parallel()
	const template, shared = "resourceClaimTemplateName: gpu", "resourceClaimName: shared"
	first := newSandbox(t, "--nodes", "2", "--gpus", "2")
	first.Apply(t, deviceClaims+claimingPod("own", template, "")+claimingPod("one", shared, ""))
	first.Kubectl(t, "wait", "--for=condition=Ready", "pods", "--all", "--timeout=60s")
	p, _ := first.planSnapshot(t, "with devices")
	snapshot := first.Berth(t, "snapshot").Stdout
	if strings.Contains(snapshot, "hunter2") {
		t.Errorf("the snapshot has a driver's parameters; %s", keep(t, snapshot))
	}

	s := newSandbox(t, "-f", writeFile(t, "snapshot.yaml", snapshot))
	s.awaitClaims(t, p, "after loading the snapshot")
	for _, line := range []string{
		"apply -f " + writeFile(t, "named.yaml", claimingPod("two", shared, "nodeName: node01,")+claimingPod(strings.Repeat("long", 15), template, "nodeName: node01,")),
		"delete pod own one",
		"delete resourceclaim shared --wait=false",
		"delete pod two",
	} {
		p.play(t, line)
		if result := s.play(t, line); result.Status != 0 {
			t.Fatalf("%s: %s", line, result.Stderr)
		}
		s.awaitClaims(t, p, "after "+line)
	}

	// The driver publishes again what is deleted, and follows the annotation. A node takes its slice with it.
	s.Kubectl(t, "delete", "resourceslices", "--all", "--wait=false")
	s.Kubectl(t, "annotate", "node", "node01", "sandbox.berth.dev/gpus=3", "--overwrite")
	s.Kubectl(t, "delete", "node", "node02")
	harness.Eventually(t, func() error {
		if devices := s.Kubectl(t, "get", "resourceslices", "-o", "jsonpath={..devices[*].name}"); devices != "gpu-0 gpu-1 gpu-2" {
			return fmt.Errorf("the devices are %q", devices)
		}
		return nil
	})
}
