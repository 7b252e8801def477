package whatif_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A randomCluster is one in which no tie or race can change where pods end up:
//   - each workload asks for a resource of its own, so that none takes another's room, but for vip, which preempts filler,
//     or for one of which there is plenty;
//   - each template can run on one node only, but for agent and herd, which fill every node that they can,
//     and roaming, which the scores place;
//   - a step after which two nodes would race for the volume, or tie for a roaming pod, is drawn again.
type randomCluster struct {
	*rand.Rand
	scored   scoredParts
	revision int
	family   func() string
	// broken is the kind and name of the workload whose pods do not run.
	broken                  string
	accountFile, shardsFile string
}

var nodeNames = []string{"n1", "n2", "n3"}

func (w *randomCluster) pick(choices ...string) string { return choices[w.IntN(len(choices))] }
func (w *randomCluster) node() string                  { return w.pick(nodeNames...) }

func (w *randomCluster) cluster() string {
	docs := []string{
		`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: vip}, value: 100}`,
		`{apiVersion: v1, kind: Namespace, metadata: {name: capped}}`,
		`{apiVersion: v1, kind: LimitRange, metadata: {name: sizes, namespace: capped}, spec: {limits: [{type: Container, defaultRequest: {cpu: 100m}, max: {cpu: 400m}}]}}`,
		`{apiVersion: v1, kind: ResourceQuota, metadata: {name: cap, namespace: capped}, spec: {hard: {pods: 4}}}`,
		`{apiVersion: v1, kind: Namespace, metadata: {name: ` + guarded + `}}`,
		storeVolume,
	}
	for _, name := range nodeNames {
		docs = append(docs, fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {home: %[1]s, open: "yes"}}, status: {capacity: {
  %s, pods: 110, x.io/web: %d, x.io/db: %d, x.io/api: 20, x.io/render: 20, x.io/filler: 3, x.io/herd: %d, x.io/agent: 2, x.io/lone: 1, x.io/plenty: 99}}}`,
			name, w.scored.nodeSize(), 3+w.IntN(4), 2+w.IntN(3), 1+w.IntN(2)))
	}
	return strings.Join(docs, "\n---\n")
}

func (w *randomCluster) podSpec(resource, home, extra string) string {
	if home != "" {
		home = "home: " + home + ", "
	}
	toleration := w.pick("", "", `{key: repair, operator: Exists}`, `{key: repair, operator: Exists, effect: NoSchedule}`)
	return fmt.Sprintf(`{%snodeSelector: {%sopen: "yes"}, tolerations: [%s], containers: [{name: app, image: app, resources: {limits: {x.io/%s: 1}}}]}`,
		extra, home, toleration, resource)
}

func workload(kind, namespace, name, fields, podSpec string) string {
	version, selector := "apps/v1", "selector: {matchLabels: {app: "+name+"}}, "
	if kind == "Job" {
		version, selector = "batch/v1", ""
	}
	return fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: %s}, spec: {%s%stemplate: {metadata: {labels: {app: %[3]s}}, spec: %[7]s}}}`,
		version, kind, name, namespace, selector, fields, podSpec)
}

func (w *randomCluster) strategy() string {
	return w.pick("", "strategy: {type: Recreate}, ", "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}, ",
		"strategy: {rollingUpdate: {maxSurge: 50%, maxUnavailable: 0}}, ", "strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 40%}}, ")
}

func (w *randomCluster) workloads() string {
	contested := w.node()
	return strings.Join([]string{
		workload("Deployment", "default", "web", "replicas: 3, "+w.strategy(), w.podSpec("web", w.node(), "")),
		workload("Deployment", "capped", "api", "replicas: 2, "+w.strategy(), w.podSpec("api", w.node(), "")),
		workload("StatefulSet", "default", "db", "replicas: 2, ", w.podSpec("db", w.node(), "")),
		workload("DaemonSet", "default", "agent", "", w.podSpec("agent", "", "")),
		workload("ReplicaSet", "default", "herd", "replicas: 7, ", w.podSpec("herd", "", "")),
		workload("ReplicaSet", "default", "filler", "replicas: 3, ", w.podSpec("filler", contested, "")),
		workload("ReplicaSet", "default", "vip", "replicas: 0, ", w.podSpec("filler", contested, "priorityClassName: vip, ")),
		workload("Job", "default", "render", "parallelism: 2, completions: 4, backoffLimit: 1000, podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}, ",
			w.podSpec("render", w.node(), "restartPolicy: Never, ")),
		`{apiVersion: v1, kind: Pod, metadata: {name: lone, labels: {app: lone}}, spec: ` + w.podSpec("lone", w.node(), "") + `}`,
		fmt.Sprintf(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: herd}, spec: {minAvailable: %d, selector: {matchLabels: {app: herd}}}}`, 1+w.IntN(4)),
		w.storeWorkload(),
		roamingWorkload,
		w.guardedWorkloads(),
	}, "\n---\n")
}

// newTemplate is the flag of a patch that starts a rollout.
func (w *randomCluster) newTemplate(spec string) string {
	w.revision++
	return fmt.Sprintf(`-p '{"spec":{"template":{"metadata":{"labels":{"rev":"%d"}},"spec":{%s}}}}'`, w.revision, spec)
}

func (w *randomCluster) newHome() string { return `"nodeSelector":{"home":"` + w.node() + `"}` }

// step returns a command that may well be refused. Steps come in runs of one family, since most faults take several to show.
func (w *randomCluster) step() string {
	if w.family == nil || w.IntN(3) == 0 {
		families := []func() string{w.workloadStep, w.workloadStep, w.storeStep, w.guardedStep, w.guardedStep, w.shardsStep, w.brokenStep}
		w.family = families[w.IntN(len(families))]
	}
	if w.IntN(4) == 0 {
		return w.nodeStep()
	}
	return w.family()
}

func (w *randomCluster) workloadStep() string {
	rolling := w.pick("deploy/web", "deploy/web", "-n capped deploy/api", "sts/db")
	return w.pick(
		fmt.Sprintf("scale %s --replicas=%d", rolling, w.IntN(7)),
		fmt.Sprintf("scale %s --replicas=%d", rolling, w.IntN(7)),
		fmt.Sprintf("scale rs/vip --replicas=%d", w.IntN(5)),
		fmt.Sprintf("patch %s %s", rolling, w.newTemplate("")),
		fmt.Sprintf("patch %s %s", rolling, w.newTemplate(w.newHome())),
		fmt.Sprintf("patch ds/agent %s", w.newTemplate("")),
		fmt.Sprintf("set resources %s --requests=cpu=%s", rolling, w.pick("200m", "300m", "500m", "100")),
		fmt.Sprintf(`patch sts/db -p '{"spec":{"updateStrategy":{"rollingUpdate":{"partition":%d}}}}'`, w.IntN(3)),
		fmt.Sprintf(`patch job/render -p '{"spec":{%s}}'`, w.pick(`"suspend":true`, `"suspend":false`, `"parallelism":1`, `"parallelism":6`)),
		// kubectl can wait for ever for a StatefulSet's pod to go, when a new pod of its name comes quickly.
		fmt.Sprintf("delete pods --wait=false -A -l app=%s", w.pick("web", "api", "db", "herd", "agent", "filler")),
	)
}

func (w *randomCluster) nodeStep() string {
	return w.pick(
		fmt.Sprintf("taint node %s repair:%s", w.node(), w.pick("NoSchedule", "NoExecute")),
		"taint nodes --all repair-",
		fmt.Sprintf("label node %s %s", w.node(), w.pick("open-", "open=yes")),
		fmt.Sprintf("cordon %s", w.node()),
		"uncordon -l home",
		fmt.Sprintf("drain %s --ignore-daemonsets %s", w.node(), w.pick("", "--force", "--force")),
	)
}
