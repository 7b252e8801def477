package explain_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/berth-sched/berth/internal/ask/explain"
	"github.com/berth-sched/berth/internal/ask/explain/candidates"
	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/explain/rules"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

// node writes a node with 4 cpus. The other arguments are more fields of its labels, its allocatable and its spec.
func node(name, labels, allocatable, spec string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s}}, spec: {%s}, status: {allocatable: {%s}}}`,
		name, simtest.Fields("kubernetes.io/hostname: "+name, labels), spec, simtest.Fields("cpu: 4, memory: 16Gi, pods: 110", allocatable))
}

func taint(key string) string { return "taints: [{key: " + key + ", effect: NoSchedule}]" }

func limited(limits string) string {
	return `{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: main, image: web, resources: {limits: {memory: 1Gi, ` + limits + `}}}]}}`
}

func TestAdvice(t *testing.T) {
	const controlPlane = "node-role.kubernetes.io/control-plane"
	type actions = []fix.Action
	plain, full := node("n1", "", "", ""), simtest.Pod("hog", "4", "nodeName: n1")
	selects := func(selector string) string { return deployment("1", "", "nodeSelector: {"+selector+"}") }
	near := func(selector string) string {
		return deployment("1", "", "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {"+selector+"}}}]}}")
	}
	claim := func(class string) string {
		return `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {` + class + `accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
	}
	mounts := deployment("1", "", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]")
	const disk = `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disk}, provisioner: disk.example.com}`
	for _, test := range []struct {
		name      string
		documents []string
		// cause and summary are pieces of the first sentence and of the first fix. all are the actions of every fix, in order.
		cause, summary string
		all            actions
	}{
		{"a trim comes before a node", []string{plain, simtest.Pod("hog", "2200m", ""), deployment("2", "", "")},
			"has only 1800m free", "from 2 to 1800m", actions{fix.LowerRequest, candidates.AddNodes}},
		{"a deep cut comes after one", []string{plain, simtest.Pod("hog", "3600m", ""), deployment("2", "", "")},
			"has only 400m free", "Add 1 node", actions{candidates.AddNodes, fix.LowerRequest}},
		{"a larger node", []string{plain, deployment("12", "", "")},
			"only 4 in all", "Add 1 node with 16 cpu", actions{candidates.AddOtherNodes, fix.LowerRequest}},
		{"a larger node beside a DaemonSet", []string{plain, simtest.Workload("DaemonSet", "agent", "2", "", ""), deployment("4", "", "")},
			"has only 2 free", "Add 1 node with 8 cpu", actions{candidates.AddOtherNodes, fix.LowerRequest}},
		{"a GPU node as the model", []string{plain, node("n2", "", "nvidia.com/mig-1g.5gb: 7", ""), limited("nvidia.com/mig-7g.40gb: 1")},
			"offer only", "otherwise like n2", actions{candidates.AddOtherNodes, rules.UseRelatedResource}},
		{"larger nodes in each zone", []string{simtest.Nodes("a", 1), simtest.Nodes("b", 1), deployment("12", "replicas: 4",
			"topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]")},
			"needs 12 cpu", "2 nodes with 16 cpu (otherwise like a1) and 2 nodes with 16 cpu (otherwise like b1)", actions{candidates.AddOtherNodes, fix.LowerRequest}},
		{"a far larger node of a common size", []string{plain, deployment("48", "", "")},
			"only 4 in all", "Add 1 node with 64 cpu", actions{candidates.AddOtherNodes, fix.LowerRequest}},
		{"no node for an absurd request", []string{plain, deployment("500", "", "")},
			"needs 500 cpu", "from 500 to 4", actions{fix.LowerRequest}},

		{"another GPU model", []string{node("n1", "example.com/gpu-model: t4", "", ""), selects("example.com/gpu-model: a100")},
			"its only value is t4", "with example.com/gpu-model=a100", actions{candidates.AddOtherNodes, rules.DropRequirement}},
		{"a model one letter away", []string{node("n1", "accelerator: tesla-v100", "", ""), selects("accelerator: tesla-a100")},
			"its only value is tesla-v100", "with accelerator=tesla-a100", actions{candidates.AddOtherNodes, rules.DropRequirement}},
		{"the opposite value", []string{node("n1", "lifecycle: spot", "", ""), selects("lifecycle: non-spot")},
			"its only value is spot", "with lifecycle=non-spot", actions{candidates.AddOtherNodes, rules.DropRequirement}},
		{"an architecture as a key", []string{plain, selects("arm64: 'true'")},
			"no node has", "Add 1 node with", actions{candidates.AddOtherNodes, rules.DropRequirement}},
		{"a provider's label", []string{plain, selects("eks.amazonaws.com/nodegroup: batch")},
			"no node has", "Add 1 node with", actions{candidates.AddOtherNodes, rules.DropRequirement}},
		{"a key with other values", []string{plain, node("n2", "team: red", "", ""), selects("team: blue")},
			"its only value is red", "Add 1 node with", actions{candidates.AddOtherNodes, rules.DropRequirement, rules.LabelNodes, rules.RelabelNodes}},
		{"a label that nobody has set", []string{plain, selects("team: blue")},
			"no node has", "Label n1", actions{rules.LabelNodes, candidates.AddOtherNodes, rules.DropRequirement}},
		{"a key without its prefix", []string{node("n1", "example.com/team: red", "", ""), selects("team: red")},
			"spell it example.com/team=red", "Change team=red", actions{rules.CorrectRequirement, rules.DropRequirement}},
		{"a part of a value", []string{node("n1", "nvidia.com/gpu.product: NVIDIA-A100-80GB", "", ""), selects("nvidia.com/gpu.product: a100")},
			"its only value is NVIDIA-A100-80GB", "to nvidia.com/gpu.product=NVIDIA-A100-80GB", actions{rules.SelectRelatedValue, candidates.AddOtherNodes, rules.DropRequirement}},
		{"a typo in the second term", []string{node("n1", "pool: batch", "", ""), deployment("1", "", `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
  {matchExpressions: [{key: kubernetes.io/arch, operator: In, values: [arm64]}]}, {matchExpressions: [{key: pool, operator: In, values: [Batch]}]}]}}}`)},
			"kubernetes.io/arch=arm64 or pool=Batch", "Change pool=Batch", actions{rules.CorrectRequirement, candidates.AddOtherNodes, rules.DropNodeAffinity}},
		{"a pod label's value", []string{plain, simtest.Workload("Deployment", "redis-cache", "1", "", ""), near("app: redis")},
			"app is redis-cache", "to app=redis-cache", actions{rules.SelectOtherValue, rules.PreferAffinity}},
		{"another size of huge page", []string{node("n1", "", "hugepages-1Gi: 4Gi, hugepages-2Mi: 0", ""), limited("hugepages-2Mi: 100Mi")},
			"offer only hugepages-1Gi", "Ask for hugepages-1Gi", actions{rules.UseRelatedResource, candidates.AddOtherNodes}},

		{"a worker before the control plane", []string{plain, full, node("cp", "", "", taint(controlPlane)), deployment("4", "", "")},
			"n1 has none free", "Add 1 node like n1", actions{candidates.AddNodes}},
		{"no label for the control plane", []string{node("n1", "disk: hdd", "", ""), node("cp", "", "", taint(controlPlane)), selects("disk: ssd")},
			"its only value is hdd", "Add 1 node with disk=ssd", actions{candidates.AddOtherNodes, rules.DropRequirement, rules.RelabelNodes}},
		{"a worker before an untainted control plane", []string{node("cp", controlPlane+": ''", "", ""), plain, selects("team: blue")},
			"no node has", "Label n1", actions{rules.LabelNodes, candidates.AddOtherNodes, rules.DropRequirement}},
		{"Rancher's control plane", []string{node("n1", "", "", taint("node-role.kubernetes.io/controlplane")), deployment("1", "", "")},
			"controlplane", "Add 1 worker node", actions{candidates.AddOtherNodes}},
		{"a first worker before a GPU node", []string{node("cp", "", "", taint(controlPlane)), node("gpu", "", "example.com/gpu: 1", taint("example.com/gpu")), deployment("1", "", "")},
			"untolerated taint", "Add 1 worker node", actions{candidates.AddOtherNodes, rules.Tolerate, rules.RemoveTaint}},
		{"a Linux node as the model", []string{node("cp", "kubernetes.io/os: linux", "", taint(controlPlane)), node("win", "kubernetes.io/os: windows", "", ""), selects("kubernetes.io/os: linux")},
			"untolerated taint", "worker node the size of cp", actions{candidates.AddOtherNodes, rules.DropRequirement}},
		{"a first worker", []string{node("n1", "", "", taint("CriticalAddonsOnly")), deployment("1", "", "")},
			"CriticalAddonsOnly", "Add 1 worker node", actions{candidates.AddOtherNodes}},
		{"a node before another's pool", []string{plain, full, node("gpu", "", "", taint("gpu")), deployment("4", "", "")},
			"n1, the only node whose taints the pod tolerates", "Add 1 node like n1", actions{candidates.AddNodes, rules.Tolerate, rules.RemoveTaint}},
		{"a device picks the tainted node", []string{plain, node("gpu", "", "example.com/gpu: 1", taint("gpu")), limited("example.com/gpu: 1")},
			"the only node that could hold the pod, has the untolerated taint gpu", "Tolerate the taint gpu", actions{rules.Tolerate, rules.RemoveTaint}},
		{"a node that is about to go", []string{node("n1", "", "", taint("aws-node-termination-handler/spot-itn")), deployment("1", "", "")},
			"about to be taken away", "Add 1 node like n1", actions{candidates.AddNodes}},
		{"the control plane's old name", []string{plain, node("cp", controlPlane+": ''", "", taint(controlPlane)), selects("node-role.kubernetes.io/master: ''")},
			"spell it " + controlPlane, "and tolerate", actions{rules.CorrectRequirement, rules.Tolerate, rules.DropRequirement}},
		{"a condition's taint", []string{node("n1", "", "", taint("node.cloudprovider.kubernetes.io/uninitialized")), deployment("1", "", "")},
			"n1 is not yet initialized", "Add 1 node like n1", actions{candidates.AddNodes}},

		{"no default class", []string{plain, disk, claim(""), mounts},
			"none is the default", "Make disk the default", actions{rules.MakeClassDefault, rules.SetClaimClass, rules.CreateVolume}},
		{"a disk before a file share", []string{plain, disk, `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: a}, provisioner: efs.csi.aws.com}`, claim(""), mounts},
			"has a and disk", "Make disk the default", actions{rules.MakeClassDefault, rules.SetClaimClass, rules.CreateVolume}},
		{"a missing claim and no default class", []string{plain, disk, mounts}, "does not exist", "Create the claim data.", actions{rules.CreateClaim}},
		{"another cloud's class", []string{plain, disk, claim("storageClassName: gp2, "), mounts},
			"the cluster has disk", "gp2 as a copy of disk", actions{rules.CreateClass, rules.CreateVolume}},
		{"another scheduler", []string{plain, deployment("1", "", "schedulerName: packer")},
			"packer", "--config", actions{rules.AddProfile, rules.UseDefaultScheduler}},
		{"long node names", []string{node("ip-1.eu.internal", "", "", "unschedulable: true"), node("ip-2.eu.internal", "", "", taint("gpu")), deployment("1", "", "")},
			"ip-2, the only node not cordoned", "Uncordon ip-1.", actions{rules.Uncordon, candidates.AddNodes, rules.Tolerate, rules.RemoveTaint}},
	} {
		t.Run(test.name, func(t *testing.T) {
			d := explainOne(t, simtest.Load(t, test.documents...), explain.Options{})
			if !strings.Contains(d.Cause, test.cause) || len(d.Fixes) == 0 || !strings.Contains(d.Fixes[0].Summary, test.summary) {
				t.Fatalf("want %q and %q; got %q and %+v, and tried %q", test.cause, test.summary, d.Cause, d.Fixes, d.Tried)
			}
			wantCauseAndActions(t, d, test.cause, test.all)
		})
	}
}

func TestAFixNamesTheOwner(t *testing.T) {
	for metadata, want := range map[string]string{
		"annotations: {meta.helm.sh/release-name: shop}":                            "the values of release shop",
		"annotations: {argocd.argoproj.io/tracking-id: 'shop:apps/Deployment:x/y'}": "Application shop",
		"labels: {kustomize.toolkit.fluxcd.io/name: apps}":                          "Kustomization apps",
		"labels: {app.kubernetes.io/managed-by: Helm}, ownerReferences: [{apiVersion: example.com/v1, kind: Shop, name: main, uid: u, controller: true}]": "in Shop main",
		"labels: {team: red}": "",
	} {
		web := strings.Replace(deployment("4100m", "", ""), "name: web", "name: web, "+metadata, 1)
		fixes := explainOne(t, simtest.Load(t, node("n1", "", "", ""), web), explain.Options{}).Fixes
		if len(fixes) != 2 || !strings.Contains(fixes[0].Owner, want) || (want == "") != (fixes[0].Owner == "") || fixes[1].Owner != "" {
			t.Errorf("with %s, want %q for the patch and no owner for the new node; got %+v", metadata, want, fixes)
		}
	}
}

func TestABudgetOverPodsWithNoScaleGetsAPlainNumber(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 3), simtest.Workload("Job", "web", "3", "parallelism: 2", ""), simtest.Budget("web", "maxUnavailable: 1"))
	c.Try("drain " + c.List(kinds.Pod, "")[0].(*v1.Pod).Spec.NodeName)
	wantCauseAndActions(t, explainOne(t, c, explain.Options{}), "needs a replica count", []fix.Action{candidates.CountBudgetPods})
}

func TestWarnings(t *testing.T) {
	const perNode = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}"
	const claims = "volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]"
	for _, test := range []struct {
		name             string
		documents, steps []string
		action           fix.Action
		want             string
	}{
		{"data in an emptyDir", []string{simtest.Nodes("a", 1), deployment("2100m", "replicas: 2", "volumes: [{name: index, emptyDir: {}}]")}, nil,
			fix.LowerRequest, "lose what is in their emptyDir"},
		{"a quorum", []string{simtest.Nodes("a", 3), simtest.Workload("StatefulSet", "web", "1", "replicas: 5", perNode)}, nil,
			candidates.ReplaceOldPods, "without a majority"},
		{"a second database", []string{simtest.Nodes("a", 1), simtest.StorageClass("WaitForFirstConsumer"), simtest.Workload("StatefulSet", "web", "1", claims, ""), simtest.Budget("web", "minAvailable: 1")},
			[]string{"add nodes 1 --like a1", "drain a1"}, candidates.AddReplica, "empty volume"},
		{"any platform", []string{node("n1", "kubernetes.io/arch: amd64", "", ""), deployment("1", "", "nodeSelector: {kubernetes.io/arch: arm64}")}, nil,
			rules.DropRequirement, "images are built"},
		{"another platform", []string{node("n1", "", "", taint("os, value: windows")), deployment("1", "", "")}, nil, rules.Tolerate, "images are built"},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := simtest.Load(t, test.documents...)
			c.Try(test.steps...)
			fixes := explainOne(t, c, explain.Options{}).Fixes
			i := slices.IndexFunc(fixes, func(f explain.Fix) bool { return slices.Contains(f.Actions, test.action) })
			if i < 0 || !strings.Contains(fixes[i].Warning, test.want) {
				t.Fatalf("want %s with a warning of %q; got %+v", test.action, test.want, fixes)
			}
			if slices.ContainsFunc(fixes[i:], func(f explain.Fix) bool { return f.Warning == "" }) {
				t.Errorf("it comes before a fix that needs no warning: %+v", fixes)
			}
		})
	}
}

func TestANarrowedBudgetCanStillBeMet(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 3), deployment("1", "replicas: 3", ""), simtest.Workload("Deployment", "ui", "1", "replicas: 3", ""), simtest.Budget("web", "maxUnavailable: 1"),
		`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: team}, spec: {minAvailable: 5, selector: {}}}`)
	c.Try("drain a1")
	for _, step := range explainOne(t, c, explain.Options{}).Fixes[0].Steps {
		c.Must(step.String())
	}
	team := c.Get(kinds.PodDisruptionBudget, "default", "team").(*policyv1.PodDisruptionBudget)
	simtest.Equal(t, team.Spec.MinAvailable.IntValue(), 2)
	simtest.Equal(t, team.Status.DisruptionsAllowed, 1)
}

func TestAFixForADrainPlacesEveryPodThatLeaves(t *testing.T) {
	for _, drain := range []string{"drain a1 a2", "drain a1 a2 a3 a4"} {
		load := func() simtest.Cluster {
			c := simtest.Load(t, simtest.Nodes("a", 4), deployment("3", "replicas: 4", ""), simtest.Budget("web", "maxUnavailable: 1"))
			c.Try(drain)
			return c
		}
		stuck, err := explain.New(load().Cluster, explain.Options{}).Stuck(t.Context(), explain.All)
		if err != nil || len(stuck) == 0 || stuck[0].Outcome != problem.NotEvicted || len(stuck[0].Fixes) == 0 {
			t.Fatalf("after %s, got %v and %+v; want a fix for the drain", drain, err, stuck)
		}
		simtest.Equal(t, stuck[0].Fixes[0].StillStuck, 0)
		for _, f := range stuck[0].Fixes {
			c := load()
			for _, step := range f.Steps {
				c.Must(step.String())
			}
			if w, _ := c.Workload(web); w.Running != 4-f.StillStuck || slices.Contains(f.Actions, rules.Uncordon) {
				t.Errorf("after %s, %q leaves %d of 4 pods running", drain, f.Summary, w.Running)
			}
		}
	}
}

func TestDataIsGivenUpOnlyWhereItIsOutOfReach(t *testing.T) {
	const claims = "volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: '', accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]"
	local := func(name, host string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], local: {path: /data},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%s]}]}]}}}}`, name, host)
	}
	for change, want := range map[string]bool{"delete node a1": true, "cordon a1": false, "label node a1 kubernetes.io/hostname=a1.internal --overwrite": false} {
		c := simtest.Load(t, simtest.Nodes("a", 2), local("first", "a1"), simtest.Workload("StatefulSet", "web", "1", claims, ""))
		c.Apply(local("spare", "a2"))
		c.Must(change, "delete pod web-0 --force")
		fixes := explainOne(t, c, explain.Options{}).Fixes
		at := slices.IndexFunc(fixes, func(f explain.Fix) bool { return slices.Contains(f.Actions, rules.DeleteClaim) })
		if want != (at >= 0) || want && at != len(fixes)-1 {
			t.Errorf("after %s, want deleting the claim as the last fix: %v; got %+v", change, want, fixes)
		}
	}
}

func TestAGroupThatSelectsTaintedNodesGetsTheTolerationFirst(t *testing.T) {
	documents := []string{node("n1", "", "", ""), node("n2", "pool: db", "", taint("pool"))}
	for i := range 8 {
		documents = append(documents, simtest.Workload("Deployment", fmt.Sprint("db", i), "100m", "", "nodeSelector: {pool: db}"))
	}
	groups, err := explain.New(simtest.Load(t, documents...).Cluster, explain.Options{}).Groups(t.Context(), explain.All)
	if err != nil || len(groups) != 1 || len(groups[0].Fixes) < 2 {
		t.Fatalf("got %v and %+v, want one group with several fixes", err, groups)
	}
	simtest.Equal(t, groups[0].Fixes[0].Actions, []fix.Action{rules.Tolerate})
}

func TestLargerNodesAreAddedForThePodsThatTakeThemFirst(t *testing.T) {
	c := simtest.Load(t, node("n1", "", "", ""), simtest.Workload("Deployment", "batch", "12", "replicas: 3", ""), deployment("12", "", ""))
	d, err := explain.New(c.Cluster, explain.Options{}).Explain(t.Context(), web)
	if err != nil || len(d.Fixes) == 0 {
		t.Fatalf("got %v and %+v, want a fix", err, d)
	}
	simtest.Equal(t, d.Fixes[0].Actions, []fix.Action{candidates.AddOtherNodes})
	simtest.Equal(t, d.Fixes[0].GivesUp, "the cost of 4 more nodes, as other waiting pods take room on them too")
}
