package sim

import (
	"strings"
	"testing"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

func application() []string {
	return []string{
		workloadYAML("Deployment", "web", "100m", "replicas: 4", "priorityClassName: urgent"),
		workloadYAML("StatefulSet", "db", "100m", "replicas: 2", ""),
		workloadYAML("DaemonSet", "logs", "100m", "", ""),
	}
}

// A dump may lack any layer between the workloads and their pods.
func TestPartialDumpsMoveNothing(t *testing.T) {
	whole := load(t, append(application(), nodes("a", 2), urgentClass)...)
	for name, dump := range map[string]string{
		"everything":     whole.dump(),
		"nodes and pods": whole.dump(kinds.Node, kinds.Pod),
		"no Deployments": whole.dump(kinds.Node, kinds.Pod, kinds.ReplicaSet, kinds.ControllerRevision),
		"no history":     whole.dump(kinds.Node, kinds.Pod, kinds.Deployment, kinds.StatefulSet, kinds.DaemonSet),
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, len(load(t, dump).Decisions()), 0)

			w := load(t, append(application(), dump)...)
			equal(t, w.podNames(), whole.podNames())
			equal(t, len(w.Decisions()), 0)
			w.wantStates("StatefulSet/db 2/2", "DaemonSet/logs 2/2", "Deployment/web 4/4")

			changed := strings.ReplaceAll(strings.Join(application(), "\n---\n"), "100m", "200m")
			w = load(t, changed, dump)
			equal(t, len(w.Decisions()), 8)
			w.wantStates("StatefulSet/db 2/2", "DaemonSet/logs 2/2", "Deployment/web 4/4")
		})
	}
}

func TestPodsOfAbsentOwnersAreReplacedByTheirLike(t *testing.T) {
	whole := load(t, append(application(), nodes("a", 2), urgentClass, budgetYAML("web", "maxUnavailable: 1"))...)
	w := load(t, whole.dump(kinds.Node, kinds.Pod, kinds.PodDisruptionBudget))
	result := w.run("drain a1 --ignore-daemonsets")
	equal(t, len(timeline(result, Scheduled, byNode)), 3)
	equal(t, len(w.PodsOn("a1")), 1)
	equal(t, w.Counts().Running, 8)

	w.run("delete pod -l app=logs")
	equal(t, len(w.PodsOn("a1")), 1)

	w.run("uncordon a1", "lose nodes a2")
	equal(t, w.Counts().Running, 5) // web and one daemon
	w.wantFindings("Stranded: stays Terminating")
	w.run("delete node a2")
	equal(t, w.Counts().Running, 7)
}
