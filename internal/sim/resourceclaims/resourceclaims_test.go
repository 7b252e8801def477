package resourceclaims_test

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

const (
	fromTemplate = "resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}]"
	shared       = "resourceClaims: [{name: gpu, resourceClaimName: shared}]"
	gated        = "schedulingGates: [{name: example.com/wait}], "
)

func claims(c simtest.Cluster) (all []*resourcev1.ResourceClaim) {
	for _, obj := range c.List(kinds.ResourceClaim, "") {
		all = append(all, obj.(*resourcev1.ResourceClaim))
	}
	return all
}

func pod(c simtest.Cluster, name string) *v1.Pod { return c.Get(kinds.Pod, "default", name).(*v1.Pod) }

func TestAClaimComesFromItsTemplateAndGoesWithItsPod(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.Pod("p", "0", gated+fromTemplate))
	simtest.Equal(t, c.ClaimRefusal(pod(c, "p")).Cause, sim.TemplateMissing)
	before, start := c.Dump(), c.Checkpoint()

	c.Apply(simtest.DeviceTemplate(""))
	claim := claims(c)[0]
	simtest.Equal(t, c.ClaimRefusal(pod(c, "p")), nil)
	simtest.Equal(t, pod(c, "p").Status.ResourceClaimStatuses, []v1.PodResourceClaimStatus{{Name: "gpu", ResourceClaimName: &claim.Name}})
	simtest.Equal(t, []string{claim.GenerateName, claim.Annotations[resourcev1.PodResourceClaimAnnotation], claim.OwnerReferences[0].Name}, []string{"p-gpu-", "gpu", "p"})
	simtest.Equal(t, claim.Spec.Devices.Requests[0].Exactly.Count, 1)

	c.Must("delete resourceclaim " + claim.Name)
	simtest.Equal(t, c.ClaimRefusal(pod(c, "p")).Cause, sim.ClaimDeleted)
	c.Must("delete pod p")
	simtest.Equal(t, len(claims(c)), 0)

	c.Rollback(start)
	simtest.Equal(t, c.Dump(), before)
	simtest.Equal(t, c.ClaimRefusal(pod(c, "p")).Cause, sim.TemplateMissing)
	c.Apply(simtest.DeviceTemplate(""))
	simtest.Equal(t, claims(c)[0].Name, claim.Name)
}

func TestAnOldClaimIsMadeAgain(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.DeviceTemplate(""),
		`{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, spec: {}, metadata: {name: p-gpu, uid: p-gpu, creationTimestamp: "2020-01-01T00:00:00Z",
  ownerReferences: [{apiVersion: v1, kind: Pod, name: p, uid: p, controller: true}]}}`,
		`{apiVersion: v1, kind: Pod, metadata: {name: p, uid: p, creationTimestamp: "2020-01-01T02:00:00Z"}, spec: {containers: [{name: main, image: nginx}], `+gated+fromTemplate+`},
  status: {phase: Pending, resourceClaimStatuses: [{name: gpu, resourceClaimName: p-gpu}]}}`)
	c.Must("delete resourceclaim p-gpu")
	simtest.Equal(t, *pod(c, "p").Status.ResourceClaimStatuses[0].ResourceClaimName, claims(c)[0].Name)
}

func TestAQuotaLeavesThePodWithoutItsClaim(t *testing.T) {
	class := strings.Replace(simtest.DeviceClass, "spec: {", "spec: {extendedResourceName: example.com/gpu", 1)
	for _, hard := range []string{"count/resourceclaims.resource.k8s.io: 1", "gpu.deviceclass.resource.k8s.io/devices: 3", "requests.example.com/gpu: 3"} {
		c := simtest.Load(t, simtest.Nodes("a", 1), class, simtest.Quota(hard), simtest.DeviceTemplate("count: 2"),
			simtest.Pod("first", "0", gated+fromTemplate), simtest.Pod("second", "0", gated+fromTemplate))
		simtest.Equal(t, c.ClaimRefusal(pod(c, "second")).Cause, sim.QuotaExceeded)
		c.Must("delete pod first")
		simtest.Equal(t, claims(c)[0].OwnerReferences[0].Name, "second")
	}
}

func TestAdminAccessNeedsTheNamespacesLabel(t *testing.T) {
	const label = "label namespace default resource.kubernetes.io/admin-access"
	template := simtest.DeviceTemplate("adminAccess: true")
	c := simtest.Load(t, simtest.Nodes("a", 1), template)
	c.WantFindings("StepRefused: admin access to devices requires")
	c.Must(label + "=true")
	c.Apply(template)
	c.Must(label + "-")
	c.Apply(simtest.Pod("p", "0", gated+fromTemplate))
	simtest.Equal(t, c.ClaimRefusal(pod(c, "p")).Cause, sim.AdminAccessRefused)
	c.Must(label + "=true")
	simtest.Equal(t, len(claims(c)), 1)
}

func TestASharedClaimIsFreedWithItsLastPod(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 2), simtest.AllocatedClaim("shared", "a1", ""),
		simtest.Pod("one", "0", "nodeName: a1, "+shared), simtest.Pod("two", "0", "nodeName: a1, "+shared))
	c.WantStates("Pod/one 1/1", "Pod/two 1/1")
	simtest.Equal(t, len(claims(c)[0].Status.ReservedFor), 2)
	start := c.Checkpoint()

	c.Must("delete pod one")
	simtest.Equal(t, claims(c)[0].Status.Allocation != nil, true)
	c.Must("delete pod two")
	simtest.Equal(t, claims(c)[0].Status, resourcev1.ResourceClaimStatus{})
	simtest.Equal(t, len(claims(c)[0].Finalizers), 0)

	c.Rollback(start)
	c.Must("delete resourceclaim shared --wait=false", "delete pod one")
	simtest.Equal(t, claims(c)[0].DeletionTimestamp != nil, true)
	c.Must("delete pod two")
	simtest.Equal(t, len(claims(c)), 0)
}

func TestAPodThatNamesItsNodeDoesNotStartWithoutItsDevices(t *testing.T) {
	for why, spec := range map[string]string{
		"has no devices":     "nodeName: a1, " + fromTemplate,
		"are not on node a2": "nodeName: a2, " + shared,
		"does not exist":     "nodeName: a1, resourceClaims: [{name: gpu, resourceClaimName: other}]",
	} {
		c := simtest.Load(t, simtest.Nodes("a", 2), simtest.DeviceTemplate(""), simtest.AllocatedClaim("shared", "a1", ""), simtest.Pod("p", "0", spec))
		if d := c.WhyWaiting(pod(c, "p")); d.Outcome != sim.NotStarted || d.Reason != sim.ReasonUnprepared || !strings.Contains(d.Message, why) {
			t.Errorf("got %+v, want a pod that has not started since its claim %s", d, why)
		}
	}
}

func TestAFinishedPodLosesItsGeneratedClaim(t *testing.T) {
	claim := strings.Replace(simtest.AllocatedClaim("p-gpu", "a1", "", "p"), "metadata: {", "metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: p, uid: p, controller: true}], ", 1)
	simtest.Equal(t, len(claims(simtest.Load(t, simtest.Nodes("a", 1), claim, storedPod("Running")))), 1)
	simtest.Equal(t, len(claims(simtest.Load(t, simtest.Nodes("a", 1), claim, storedPod("Succeeded")))), 0)
	// A dump may leave the pod out, and its device is no freer for that.
	simtest.Equal(t, len(claims(simtest.Load(t, simtest.Nodes("a", 1), claim))[0].Status.ReservedFor), 1)
}

func storedPod(phase string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: p, uid: p}, spec: {nodeName: a1, containers: [{name: main, image: nginx}], %s},
  status: {phase: %s, resourceClaimStatuses: [{name: gpu, resourceClaimName: p-gpu}]}}`, fromTemplate, phase)
}

func TestWhatADumpLeavesOutIsNotJudged(t *testing.T) {
	const node = `{apiVersion: v1, kind: Node, metadata: {name: a1, uid: a1, annotations: {%s}}, status: {allocatable: {cpu: 4, pods: 9}}}`
	const listed = "berth.dev/listed: 'deviceclasses,resourceslices,devicetaintrules,resourceclaimtemplates,resourceclaims'"
	oldClass := `{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu, uid: gpu},
  spec: {selectors: [{cel: {expression: "'stripped-4ddbb67bf993867e13253c146a339ed3' == ''"}}]}}`
	template, slice := simtest.DeviceTemplate(""), simtest.DeviceSlice("a1", 1, "")
	for name, test := range map[string]struct {
		mark    string
		objects []string
		add     string
	}{
		"nodes and pods":       {"", nil, "deviceclasses,resourceslices,resourceclaimtemplates,resourceclaims"},
		"no slices":            {"", []string{template, simtest.DeviceClass}, "resourceslices"},
		"an older snapshot":    {"", []string{template, slice, oldClass}, "deviceclasses"},
		"a holder is unseen":   {listed, []string{template, slice, simtest.DeviceClass, storedPod("Running")}, "add resourceclaims to"},
		"a snapshot with none": {listed, []string{template, simtest.DeviceClass}, ""},
		"manifests bring all":  {"", []string{template, slice, simtest.DeviceClass}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			c := simtest.Load(t, append(test.objects, fmt.Sprintf(node, test.mark), simtest.Pod("new", "0", fromTemplate))...)
			var message string
			if obj := pod(c, "new"); c.IsUnsupported(obj) {
				message = c.WhyWaiting(obj).Message
			}
			if withheld := strings.Contains(message, "to the dump"); withheld != (test.add != "") || !strings.Contains(message, test.add) {
				t.Errorf("got %q, want advice to add %q", message, test.add)
			}
		})
	}
}

func TestAPodIsJudgedOnceTheUnseenHolderHasGone(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.DeviceClass, simtest.DeviceSlice("a1", 1, ""), simtest.DeviceTemplate(""),
		storedPod("Running"), simtest.Pod("new", "0", fromTemplate))
	start := c.Checkpoint()
	for range 2 {
		simtest.Equal(t, c.IsUnsupported(pod(c, "new")), true)
		c.Must("delete pod p")
		c.WantStates("Pod/new 1/1")
		c.Rollback(start)
	}
}

func TestAKubeletAdmitsAnExtendedResourceFromDevices(t *testing.T) {
	options := simtest.Options()
	options.Engine.Profiles[0].Fit.IgnoredResources = []string{"example.com/other"} // With this the kubelet repeats every check.
	c := simtest.LoadWith(t, options, strings.Replace(simtest.Nodes("a", 1), "memory:", "example.com/gpu: 0, memory:", 1), simtest.DeviceSlice("a1", 1, ""),
		strings.Replace(simtest.DeviceClass, "spec: {", "spec: {extendedResourceName: example.com/gpu", 1),
		strings.Replace(simtest.Pod("p", "0", ""), "requests:", "limits: {example.com/gpu: 1}, requests:", 1))
	c.WantStates("Pod/p 1/1")
	simtest.Equal(t, pod(c, "p").Status.ExtendedResourceClaimStatus.ResourceClaimName, claims(c)[0].Name)
	c.Must("delete pod p")
	simtest.Equal(t, len(claims(c)), 0)
}

func TestOtherClaimsRollOutWhereADumpLacksTheReplicaSet(t *testing.T) {
	const old = `{apiVersion: v1, kind: Pod, status: {phase: Running}, metadata: {name: old, uid: old, labels: {app: web, pod-template-hash: abc},
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-abc, uid: set, controller: true}]},
  spec: {nodeName: a1, containers: [{name: main, image: nginx, resources: {requests: {cpu: "1"}}}], ` + shared + `}}`
	for spec, want := range map[string]int{shared: 1, fromTemplate: 2} {
		c := simtest.Load(t, simtest.Nodes("a", 1), old, simtest.Workload("Deployment", "web", "1", "", spec))
		simtest.Equal(t, len(c.PodNames()), want)
	}
}

func TestDevicesComeAndGoWithTheirNode(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.DeviceSlice("a1", 2, "taints: [{key: hot, effect: NoSchedule}], attributes: {parentUUID: {string: GPU-1}}"))
	c.Must("add nodes 2 --like a1", "delete node a1")
	var pools []string
	for _, obj := range c.List(kinds.ResourceSlice, "") {
		spec := obj.(*resourcev1.ResourceSlice).Spec
		simtest.Equal(t, *spec.Devices[1].Attributes["parentUUID"].StringValue == "GPU-1", false)
		simtest.Equal(t, spec.Devices[0].Attributes, spec.Devices[1].Attributes)
		pools = append(pools, fmt.Sprintf("%s on %s: %d devices, %d taints", spec.Pool.Name, *spec.NodeName, len(spec.Devices), len(spec.Devices[0].Taints)))
	}
	simtest.Equal(t, pools, []string{"a1-1 on a1-1: 2 devices, 0 taints", "a1-2 on a1-2: 2 devices, 0 taints"})
}
