package queue_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

const (
	spread   = "topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}, %s}]"
	terms    = "{requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {matchLabels: {app: web}}}]}"
	tiedToB  = "storageClassName: late, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [b]}]}]}}"
	noneMade = "kubernetes.io/no-provisioner"
)

func decode(t *testing.T, document string) runtime.Object {
	t.Helper()
	obj, _, err := scheme.Codecs.UniversalDeserializer().Decode([]byte("---\n"+document), nil, nil)
	if err != nil {
		t.Fatalf("%v\n%s", err, document)
	}
	return obj
}

func object(kind, name, fields string) string {
	version := "v1"
	if kind == "StorageClass" || strings.HasPrefix(kind, "CSI") {
		version = "storage.k8s.io/v1"
	}
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}", version, kind, name, fields)
}

func zonalNode(name, zone string, slots int, spec string) string {
	return object("Node", name+", labels: {pool: main, zone: "+zone+"}", fmt.Sprintf("spec: {%s}, status: {allocatable: {pods: %d}}", spec, slots))
}

func claimOf(name, spec string) string {
	return object("PersistentVolumeClaim", name, "spec: {resources: {requests: {storage: 1Gi}}, "+spec+"}")
}

func boundClaim(name, volume string) string {
	return claimOf(name+`, annotations: {pv.kubernetes.io/bind-completed: "yes"}`, "volumeName: "+volume)
}

func volumeOf(name, handle, spec string) string {
	return object("PersistentVolume", name, "status: {phase: Available}, spec: {capacity: {storage: 1Gi}, csi: {driver: disk, volumeHandle: "+handle+"}, "+spec+"}")
}

func lateClass(provisioner string) string {
	return object("StorageClass", "late", "volumeBindingMode: WaitForFirstConsumer, provisioner: "+provisioner)
}

func mounting(claim string) string {
	return "volumes: [{name: data, persistentVolumeClaim: {claimName: " + claim + "}}]"
}

// In each case the pod comes to fit on the node a, though no pod leaves it. Random clusters seldom hit on these.
func TestAChangeElsewhereWakesAPod(t *testing.T) {
	peerOn := func(node string) string {
		return object("Pod", "peer, labels: {app: web}", "spec: {nodeName: "+node+"}")
	}
	skewed := []string{peerOn("a"), zonalNode("full", "b", 0, "")}
	unbound := claimOf("own", "storageClassName: late")
	// The node has room for one volume, and has the one of the claim "other".
	atLimit := []string{
		object("CSINode", "a", "spec: {drivers: [{name: disk, allocatable: {count: 1}}]}"),
		boundClaim("own", "mine"), volumeOf("mine", "first", ""), boundClaim("other", "theirs"), volumeOf("theirs", "second", ""),
		object("Pod", "user", "spec: {nodeName: a, "+mounting("other")+"}"),
	}
	for name, test := range map[string]struct {
		cluster      []string
		spec         string
		set, removed string
	}{
		"the emptiest zone goes":       {cluster: skewed, spec: fmt.Sprintf(spread, ""), removed: skewed[1]},
		"the emptiest zone is renamed": {cluster: skewed, spec: fmt.Sprintf(spread, ""), set: zonalNode("full", "a", 0, "")},
		"the emptiest zone is tainted": {
			cluster: skewed, spec: fmt.Sprintf(spread, "nodeTaintsPolicy: Honor"), set: zonalNode("full", "b", 0, "taints: [{key: x, effect: NoSchedule}]"),
		},
		"the emptiest zone leaves the pool": {
			cluster: skewed, spec: "nodeSelector: {pool: main}, " + fmt.Sprintf(spread, ""), set: strings.Replace(skewed[1], "main", "other", 1),
		},
		"an avoided pod's node leaves the zone": {
			cluster: []string{zonalNode("full", "a", 1, ""), peerOn("full")}, spec: "affinity: {podAntiAffinity: " + terms + "}", set: zonalNode("full", "b", 1, ""),
		},
		"a wanted pod's node joins the zone": {
			cluster: []string{zonalNode("full", "b", 1, ""), peerOn("full")}, spec: "affinity: {podAffinity: " + terms + "}", set: zonalNode("full", "a", 1, ""),
		},
		"the class comes": {cluster: []string{unbound}, spec: mounting("own"), set: lateClass("disk")},
		"the driver stops reporting capacity": {
			cluster: []string{unbound, lateClass("disk"), object("CSIDriver", "disk", "spec: {storageCapacity: true}")},
			spec:    mounting("own"), set: object("CSIDriver", "disk", "spec: {storageCapacity: false}"),
		},
		"the claim's volume comes": {cluster: []string{boundClaim("own", "mine")}, spec: mounting("own"), set: volumeOf("mine", "first", "")},
		"a free volume comes":      {cluster: []string{unbound, lateClass(noneMade)}, spec: mounting("own"), set: volumeOf("new", "first", "storageClassName: late")},
		"a promised volume comes": {
			cluster: []string{unbound, lateClass(noneMade)}, spec: mounting("own"), set: volumeOf("new", "first", "storageClassName: late, claimRef: {name: own}"),
		},
		"the node joins a free volume's zone": {
			cluster: []string{unbound, lateClass(noneMade), volumeOf("far", "first", tiedToB)}, spec: mounting("own"), set: zonalNode("a", "b", 9, ""),
		},
		"another pod's claim goes":  {cluster: atLimit, spec: mounting("own"), removed: atLimit[3]},
		"another pod's volume goes": {cluster: atLimit, spec: mounting("own"), removed: atLimit[4]},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.engine.Set(decode(t, zonalNode("a", "a", 9, "")))
			for _, document := range test.cluster {
				if pod, isPod := decode(t, document).(*corev1.Pod); isPod {
					f.engine.AddPod(pod)
				} else {
					f.engine.Set(decode(t, document))
				}
			}
			pod := f.engine.AddPod(decode(t, object("Pod", "web, labels: {app: web}", "spec: {"+test.spec+"}")).(*corev1.Pod))
			f.Add(pod)
			f.expectTries("web?")

			if test.set != "" {
				f.engine.Set(decode(t, test.set))
			} else {
				f.engine.Remove(decode(t, test.removed))
			}
			if d := f.engine.Schedule(pod); d.Outcome != engine.Fits {
				t.Fatalf("the change does not help: %s", d.Message())
			}
			f.expectTries("web")
		})
	}
}

func TestAPodSleepsThroughWhatCannotHelpIt(t *testing.T) {
	local := []string{claimOf("own", "storageClassName: late"), lateClass(noneMade), volumeOf("far", "first", tiedToB)}
	peer := func(name string) *corev1.Pod {
		return decode(t, object("Pod", name+", labels: {app: web}", "spec: {nodeName: a}")).(*corev1.Pod)
	}
	addPeer := func(e *engine.Engine) { e.AddPod(peer("second")) }
	addAndRemovePeer := func(e *engine.Engine) { e.RemovePod(e.AddPod(peer("second"))) }
	for name, test := range map[string]struct {
		cluster []string
		spec    string
		change  func(*engine.Engine)
	}{
		"one more pod to avoid":                  {nil, "affinity: {podAntiAffinity: " + terms + "}", addPeer},
		"a rule that a node selector makes moot": {nil, "nodeSelector: {pool: none}, affinity: {podAntiAffinity: " + terms + "}", addAndRemovePeer},
		"room on a node that has no volume":      {local, mounting("own"), addAndRemovePeer},
		"room, and no volume anywhere":           {local[:2], mounting("own"), addAndRemovePeer},
		"a free volume is taken": {local, mounting("own"), func(e *engine.Engine) {
			e.Set(decode(t, volumeOf("far", "first", tiedToB+", claimRef: {name: other}")))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			for _, document := range append([]string{zonalNode("a", "a", 9, "")}, test.cluster...) {
				f.engine.Set(decode(t, document))
			}
			f.engine.AddPod(peer("first"))
			f.Add(f.engine.AddPod(decode(t, object("Pod", "web", "spec: {"+test.spec+"}")).(*corev1.Pod)))
			f.expectTries("web?")
			test.change(f.engine)
			f.expectTries()
		})
	}
}
