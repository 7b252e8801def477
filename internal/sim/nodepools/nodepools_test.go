package nodepools_test

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/nodetype"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/nodepools"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

// sizes returns the types small (2 cpu) and large (8 cpu), in the zones a, b and c.
func sizes(t testing.TB) nodetype.Catalog {
	t.Helper()
	var documents []string
	for i, name := range []string{"small", "large"} {
		for _, zone := range []string{"a", "b", "c"} {
			documents = append(documents, fmt.Sprintf(`apiVersion: v1
kind: Node
metadata:
  name: %[1]s-%[2]s
  annotations: {berth.dev/hourly-price: "%[3]d"}
  labels: {node.kubernetes.io/instance-type: %[1]s, topology.kubernetes.io/zone: %[2]s, karpenter.k8s.aws/instance-cpu: "%[3]d", tier: %[1]s}
status: {allocatable: {cpu: "%[3]d", memory: 16Gi, pods: "110"}}`, name, zone, 2+6*i))
		}
	}
	catalog, _, err := manifest.ReadNodeTypes(t.Context(), "-", strings.NewReader(strings.Join(documents, "\n---\n")))
	if err != nil {
		t.Fatal(err)
	}
	return catalog
}

func withGroups(t testing.TB, types nodetype.Catalog, groups ...string) sim.Options {
	t.Helper()
	options := simtest.Options()
	options.NodeTypes = types
	for _, text := range groups {
		g, err := nodepools.ParseGroup(text)
		if err != nil {
			t.Fatal(err)
		}
		options.Groups = append(options.Groups, g)
	}
	return options
}

func load(t testing.TB, options sim.Options, documents ...string) simtest.Cluster {
	t.Helper()
	return simtest.LoadWith(t, options, documents...)
}

func loadWithSizes(t testing.TB, documents ...string) simtest.Cluster {
	t.Helper()
	return load(t, withGroups(t, sizes(t)), documents...)
}

// nodePool writes one with more fields in its spec and in its template's, and with requirements.
func nodePool(name, spec, templateSpec string, requirements ...string) string {
	template := simtest.Fields("nodeClassRef: {group: example.com, kind: NodeClass, name: default}", "requirements: ["+strings.Join(requirements, ", ")+"]", templateSpec)
	return fmt.Sprintf("apiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata: {name: %s}\nspec: {%s}", name, simtest.Fields("template: {spec: {"+template+"}}", spec))
}

func requirement(key, operator string, values ...string) string {
	if len(values) == 0 {
		return fmt.Sprintf("{key: %s, operator: %s}", key, operator)
	}
	return fmt.Sprintf(`{key: %s, operator: %s, values: ["%s"]}`, key, operator, strings.Join(values, `", "`))
}

func web(replicas int, cpu, podSpec string) string {
	return simtest.Workload("Deployment", "web", cpu, fmt.Sprint("replicas: ", replicas), podSpec)
}

func spread(app, key string) string {
	return fmt.Sprintf("topologySpreadConstraints: [{maxSkew: 1, topologyKey: %s, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: %s}}}]", key, app)
}

func podTerm(kind, app, key string) string {
	return fmt.Sprintf("affinity: {%s: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: %s, labelSelector: {matchLabels: {app: %s}}}]}}", kind, key, app)
}

func wantAdded(t testing.TB, c simtest.Cluster, want ...string) {
	t.Helper()
	var got []string
	for _, n := range c.AddedNodes() {
		got = append(got, n.Name+" "+n.Type)
	}
	simtest.Equal(t, got, want)
}

// wantCauses compares what each pool says about the last pod that waits.
func wantCauses(t testing.TB, c simtest.Cluster, want ...nodepools.Cause) {
	t.Helper()
	var got []nodepools.Cause
	if waiting := c.Waiting(); len(waiting) > 0 {
		last := waiting[len(waiting)-1]
		for _, r := range c.WhyNoNewNode(c.Get(kinds.Pod, last.Namespace, last.Pod).(*v1.Pod)) {
			got = append(got, r.Cause)
		}
	}
	simtest.Equal(t, got, want)
}

const (
	cpuLabel = "karpenter.k8s.aws/instance-cpu"
	gpuTaint = "taints: [{key: gpu, effect: NoSchedule}]"
)

func TestWhatANodePoolAdds(t *testing.T) {
	general := nodePool("general", "", "")
	agent := simtest.Workload("DaemonSet", "agent", "1", "", "")
	zones := func(values ...string) string { return requirement(v1.LabelTopologyZone, "In", values...) }
	only := func(requirements ...string) string { return nodePool("general", "", "", requirements...) }
	// twoTerms requires either of two zones, and prefers zone-c.
	twoTerms := func(first, last string) string {
		return "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [" + zones("c") + "]}}], " +
			"requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [" + zones(first) + "]}, {matchExpressions: [" + zones(last) + "]}]}}}"
	}
	for _, test := range []struct {
		name      string
		documents []string
		added     []string
		causes    []nodepools.Cause
		unjudged  string
	}{
		{name: "nothing while there is room", documents: []string{general, simtest.Nodes("a", 1), web(2, "2", "")}},
		{name: "the cheapest type that holds the pods", documents: []string{general, web(2, "1", "")}, added: []string{"general-1 small-a"}},
		{name: "one large node for many", documents: []string{general, web(9, "1", "")}, added: []string{"general-1 large-a", "general-2 small-b"}},
		{name: "room for DaemonSets", documents: []string{general, agent, web(2, "1", "")}, added: []string{"general-1 large-a"}},
		{name: "nothing for a DaemonSet alone", documents: []string{general, agent}},
		{name: "no type large enough", documents: []string{general, agent, web(1, "8", "")}, causes: []nodepools.Cause{nodepools.TooSmall}},

		{name: "In", documents: []string{only(zones("b")), web(1, "1", "")}, added: []string{"general-1 small-b"}},
		{name: "NotIn", documents: []string{only(requirement(v1.LabelInstanceTypeStable, "NotIn", "small")), web(1, "1", "")}, added: []string{"general-1 large-a"}},
		{name: "Gt", documents: []string{only(requirement(cpuLabel, "Gt", "2")), web(1, "1", "")}, added: []string{"general-1 large-a"}},
		{name: "Gte", documents: []string{only(requirement(cpuLabel, "Gte", "8")), web(1, "1", "")}, added: []string{"general-1 large-a"}},
		{name: "Lt", documents: []string{only(requirement(cpuLabel, "Lt", "8")), web(1, "3", "")}, causes: []nodepools.Cause{nodepools.TooSmall}},
		{name: "Lte", documents: []string{only(requirement(cpuLabel, "Lte", "8")), web(1, "3", "")}, added: []string{"general-1 large-a"}},
		{name: "DoesNotExist", documents: []string{only(requirement(cpuLabel, "DoesNotExist")), web(1, "1", "")}, causes: []nodepools.Cause{nodepools.NoTypes}},
		{name: "Exists", documents: []string{only(requirement("team", "Exists")), web(1, "1", "nodeSelector: {team: red}")}, added: []string{"general-1 small-a"}},
		{name: "a label that the pool allows", documents: []string{only(requirement("team", "In", "red", "blue")), web(1, "1", "nodeSelector: {team: blue}")}, added: []string{"general-1 small-a"}},
		{name: "a value that it does not", documents: []string{only(requirement("team", "In", "red")), web(1, "1", "nodeSelector: {team: blue}")}, causes: []nodepools.Cause{nodepools.Requirement}},
		{name: "a way to pay", documents: []string{general, web(1, "1", "nodeSelector: {karpenter.sh/capacity-type: spot, karpenter.sh/nodepool: general}")}, added: []string{"general-1 small-a"}},
		{name: "a label that the provider may not know", documents: []string{general, web(1, "1", "nodeSelector: {tier: large}")}, added: []string{"general-1 large-a"}, unjudged: "the label tier"},
		{
			name: "a label that the types do not state", documents: []string{only(requirement(v1.LabelArchStable, "In", "arm64")), web(1, "1", "")},
			added: []string{"general-1 small-a"}, unjudged: "a requirement on kubernetes.io/arch",
		},
		{name: "minValues that are reached", documents: []string{only("{key: " + cpuLabel + ", operator: Exists, minValues: 2}"), web(1, "1", "")}, added: []string{"general-1 small-a"}},
		{name: "minValues that are not", documents: []string{only("{key: " + cpuLabel + ", operator: Exists, minValues: 2}"), web(1, "3", "")}, causes: []nodepools.Cause{nodepools.MinValues}},

		{name: "a taint", documents: []string{nodePool("gpu", "", gpuTaint), web(1, "1", "")}, causes: []nodepools.Cause{nodepools.Taint}},
		{name: "a toleration", documents: []string{nodePool("gpu", "", gpuTaint), web(1, "1", "tolerations: [{key: gpu, operator: Exists}]")}, added: []string{"gpu-1 small-a"}},
		{name: "a startup taint", documents: []string{nodePool("general", "", "startupTaints: [{key: cni, effect: NoSchedule}]"), web(1, "1", "")}, added: []string{"general-1 small-a"}},
		{name: "a limit", documents: []string{nodePool("general", "limits: {cpu: 11}", ""), web(12, "1", "")}, added: []string{"general-1 large-a", "general-2 small-b"}, causes: []nodepools.Cause{nodepools.LimitReached}},
		{name: "a limit on nodes", documents: []string{nodePool("general", "limits: {nodes: 1}", ""), web(9, "1", "")}, added: []string{"general-1 large-a"}, causes: []nodepools.Cause{nodepools.LimitReached}},
		{
			name: "the heavier pool first", documents: []string{nodePool("first", "weight: 9, limits: {cpu: 2}", ""), nodePool("second", "weight: 1", ""), web(4, "1", "")},
			added: []string{"first-1 small-a", "second-1 small-b"},
		},
		{name: "a static pool", documents: []string{nodePool("fixed", "replicas: 2", ""), web(5, "1", "")}, added: []string{"fixed-1 small-a", "fixed-2 small-a"}, causes: []nodepools.Cause{nodepools.Static}},
		{
			name: "a pool that is not ready", causes: []nodepools.Cause{nodepools.NotReady},
			documents: []string{strings.Replace(general, "name: general", "name: general, uid: u", 1) + "\nstatus: {conditions: [{type: Ready, status: 'False'}]}", web(1, "1", "")},
		},

		{name: "a zone for each pod of a spread", documents: []string{general, web(3, "100m", spread("web", v1.LabelTopologyZone))}, added: []string{"general-1 small-a", "general-2 small-b", "general-3 small-c"}},
		{
			name: "another pool's zone counts in a spread", added: []string{"general-1 small-a"}, causes: []nodepools.Cause{nodepools.Taint, nodepools.EmptyDomain},
			documents: []string{only(zones("a")), nodePool("gpu", "", gpuTaint, zones("b")), web(3, "2", spread("web", v1.LabelTopologyZone))},
		},
		{
			name: "anti-affinity", documents: []string{general, web(4, "1", podTerm("podAntiAffinity", "web", v1.LabelTopologyZone))},
			added: []string{"general-1 small-a", "general-2 small-b", "general-3 small-c"}, causes: []nodepools.Cause{nodepools.Blocked},
		},
		{
			name: "anti-affinity against a PreferNoSchedule taint", added: []string{"soft-1 small-a"}, unjudged: "Karpenter may add no node",
			documents: []string{nodePool("soft", "", "taints: [{key: spot, effect: PreferNoSchedule}]"), web(1, "1", podTerm("podAntiAffinity", "web", v1.LabelTopologyZone))},
		},
		{name: "affinity to a pod that waits too", documents: []string{general, web(1, "2", podTerm("podAffinity", "cache", v1.LabelHostname)), simtest.Pod("cache", "1", "")}, added: []string{"general-1 large-a"}},
		{name: "affinity to a DaemonSet", documents: []string{general, agent, web(1, "1", podTerm("podAffinity", "agent", v1.LabelHostname))}, causes: []nodepools.Cause{nodepools.NeedsPeer}},
		{
			name: "a preference", added: []string{"general-1 small-c"},
			documents: []string{general, web(1, "1", "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: ["+zones("c")+"]}}]}}")},
		},
		{
			name: "a preference that cannot be met", added: []string{"general-1 small-a"},
			documents: []string{general, web(1, "1", "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: ["+zones("z")+"]}}]}}")},
		},
		{name: "a first term against a preference", documents: []string{general, web(1, "1", twoTerms("b", "z"))}, causes: []nodepools.Cause{nodepools.TermDropped}},
		{name: "a last term against a preference", documents: []string{general, web(1, "1", twoTerms("z", "b"))}, added: []string{"general-1 small-b"}},
		{name: "a pod that names a host", documents: []string{general, web(1, "1", "nodeSelector: {kubernetes.io/hostname: general-1}")}, causes: []nodepools.Cause{nodepools.PodIgnored}},
		{name: "a gated pod", documents: []string{general, simtest.Pod("gated", "1", "schedulingGates: [{name: later}]")}},
		{name: "another scheduler's pod", documents: []string{general, web(1, "1", "schedulerName: other")}},
		{name: "a missing claim", documents: []string{general, web(1, "1", "volumes: [{name: v, persistentVolumeClaim: {claimName: gone}}]")}, causes: []nodepools.Cause{nodepools.Blocked}},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := loadWithSizes(t, test.documents...)
			wantAdded(t, c, test.added...)
			wantCauses(t, c, test.causes...)
			got := ""
			for _, u := range c.Unjudged() {
				got += u.Reason
			}
			if !strings.Contains(got, test.unjudged) || test.unjudged == "" && got != "" {
				t.Errorf("not judged: %q; want %q", got, test.unjudged)
			}
		})
	}
}

func TestARefusalNamesWhatIsLackingMost(t *testing.T) {
	c := loadWithSizes(t, nodePool("general", "", ""), `{apiVersion: v1, kind: Pod, metadata: {name: train},
  spec: {containers: [{name: c, image: c, resources: {limits: {memory: 20Gi, nvidia.com/gpu: 1}}}]}}`)
	simtest.Equal(t, c.WhyNoNewNode(c.Get(kinds.Pod, "default", "train").(*v1.Pod))[0].Resource, "nvidia.com/gpu")
}

func TestFixedNodesStayAsTheyAre(t *testing.T) {
	options := withGroups(t, sizes(t), zoneA+":max=5")
	options.FixedNodes = true
	c := load(t, options, nodePool("general", "", ""), nodePool("fixed", "replicas: 1", ""), web(1, "1", ""))
	wantAdded(t, c)
	wantCauses(t, c)
}

func TestDaemonSetsGetTheirRoomFirst(t *testing.T) {
	c := loadWithSizes(t, nodePool("general", "limits: {nodes: 1}", ""), simtest.UrgentClass, simtest.Workload("DaemonSet", "agent", "1", "", ""),
		web(8, "1", "priorityClassName: urgent, tolerations: [{operator: Exists}]"))
	simtest.Equal(t, c.Decisions()[0].Workload.Name, "agent")
}

func TestAPodPreemptsAndItsVictimGetsTheNode(t *testing.T) {
	c := loadWithSizes(t, nodePool("general", "", ""), simtest.Nodes("a", 1), simtest.UrgentClass, web(2, "2", ""))
	c.Apply(simtest.Pod("urgent", "2", "priorityClassName: urgent"))
	wantAdded(t, c, "general-1 small-a")
	simtest.Equal(t, c.PodsOn("general-1")[0].Labels["app"], "web")
}

func TestADrainWaitsForNewNodes(t *testing.T) {
	c := loadWithSizes(t, nodePool("general", "", ""), simtest.Nodes("a", 1), web(2, "2", ""), simtest.Budget("web", "maxUnavailable: 1"))
	c.Must("drain a1")
	wantAdded(t, c, "general-1 small-a", "general-2 small-b")
	c.WantStates("Deployment/web 2/2")
}

func TestARolloutSurgesOntoANewNode(t *testing.T) {
	c := loadWithSizes(t, nodePool("general", "", ""), simtest.Nodes("a", 1), web(2, "2", ""))
	c.Must("rollout restart deploy/web")
	wantAdded(t, c, "general-1 small-a")
	c.WantFindings()
}

func TestALostZoneGetsNoNode(t *testing.T) {
	documents := []string{nodePool("general", "", ""), simtest.Nodes("a", 1), simtest.Nodes("b", 1), web(1, "3", "nodeSelector: {topology.kubernetes.io/zone: a}")}
	c := loadWithSizes(t, documents...)
	before := c.Checkpoint()
	c.Must("lose nodes -l " + zoneA)
	wantAdded(t, c)
	wantCauses(t, c, nodepools.DomainLost)

	c.Rollback(before)
	c.Must("lose nodes a1")
	wantAdded(t, c, "general-1 large-a")
}

func TestANodeComesInTheZoneOfAVolume(t *testing.T) {
	const volume = `apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  csi: {driver: disk.example.com, volumeHandle: disk}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [c]}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], storageClassName: "", volumeName: disk, resources: {requests: {storage: 1Gi}}}`
	c := loadWithSizes(t, nodePool("general", "", ""), simtest.Nodes("a", 1), volume, web(1, "1", "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]"))
	wantAdded(t, c, "general-1 small-c")
}

func TestANodePoolWithoutTypes(t *testing.T) {
	own := strings.Replace(simtest.Nodes("a", 1), "labels: {", "labels: {karpenter.sh/nodepool: general, node.kubernetes.io/instance-type: medium, ", 1)
	general := nodePool("general", "", "")
	for _, test := range []struct {
		name      string
		documents []string
		added     []string
		cause     nodepools.Cause
	}{
		{name: "grows by its like", documents: []string{general, own, web(2, "3", "")}, added: []string{"general-1 a1"}},
		{name: "may have larger types", documents: []string{general, own, web(1, "5", "")}, cause: nodepools.OtherTypes},
		{name: "may have other zones", documents: []string{general, own, web(1, "1", "nodeSelector: {topology.kubernetes.io/zone: b}")}, cause: nodepools.OtherTypes},
		{name: "may have smaller types", documents: []string{nodePool("general", "limits: {cpu: 6}", ""), own, web(5, "1", "")}, cause: nodepools.OtherTypes},
		{name: "has no node", documents: []string{general, simtest.Nodes("b", 1), web(2, "3", "")}, cause: nodepools.OtherTypes},
		{name: "is surely at its limit", documents: []string{nodePool("general", "limits: {cpu: 6}", ""), own, web(2, "3", "")}, cause: nodepools.LimitReached},
		{name: "surely has its taint", documents: []string{nodePool("gpu", "", gpuTaint), simtest.Nodes("b", 1), web(2, "3", "")}, cause: nodepools.Taint},
		{name: "surely lacks a label", documents: []string{general, own, web(1, "1", "nodeSelector: {team: red}")}, cause: nodepools.Requirement},
		{name: "has all the types that it lists", documents: []string{nodePool("general", "", "", requirement(v1.LabelInstanceTypeStable, "In", "medium")), own, web(1, "5", "")}, cause: nodepools.TooSmall},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := simtest.Load(t, test.documents...)
			if wantAdded(t, c, test.added...); test.cause != "" {
				wantCauses(t, c, test.cause)
				simtest.Equal(t, c.Waiting()[0].IsUnsure(), test.cause == nodepools.OtherTypes)
			}
		})
	}
}

func TestAPodThatNeedsDevicesIsNotJudged(t *testing.T) {
	const claim = `apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: gpu}
spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}}}`
	c := loadWithSizes(t, nodePool("general", "", ""), simtest.Nodes("a", 1), claim, web(1, "1", "resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}]"))
	wantAdded(t, c)
	wantCauses(t, c, nodepools.Devices)
	simtest.Equal(t, c.Waiting()[0].IsUnsure(), true)
}

func TestAPodThatThePoolHasLongPassedOverIsNotJudged(t *testing.T) {
	pool := strings.Replace(nodePool("general", "", ""), "name: general", "name: general, uid: pool", 1) +
		"\nstatus: {conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-03-01T00:00:00Z'}]}"
	node := strings.Replace(simtest.Nodes("a", 1), "name: a1,", "name: a1, uid: node, creationTimestamp: '2026-03-01T12:00:00Z',", 1)
	for since, unjudged := range map[string]int{"10:00": 1, "11:59": 0} {
		pod := strings.Replace(simtest.Pod("big", "5", ""), "name: big,", "name: big, uid: pod, creationTimestamp: '2026-03-01T"+since+":00Z',", 1) +
			"\nstatus: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable, lastTransitionTime: '2026-03-01T" + since + ":00Z'}]}"
		c := loadWithSizes(t, pool, node, pod)
		wantAdded(t, c, "general-1 large-a")
		simtest.Equal(t, len(c.Unjudged()), unjudged)
	}
}

func TestDeletingAPoolThatHasNodesIsNotJudged(t *testing.T) {
	c := loadWithSizes(t, nodePool("general", "", ""), nodePool("gpu", "", gpuTaint), web(1, "1", ""))
	c.Must("delete nodepool gpu")
	simtest.Equal(t, len(c.Unjudged()), 0)
	c.Must("delete nodepool general")
	simtest.Equal(t, len(c.Unjudged()), 1)
}
