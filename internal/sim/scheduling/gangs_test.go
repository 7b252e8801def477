package scheduling_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/berth-sched/berth/internal/testing/simtest"
)

// marked adds to the metadata of the object itself.
func marked(document, metadata string) string {
	return strings.Replace(document, "metadata: {name:", "metadata: {"+metadata+", name:", 1)
}

func withPodLabel(document, key string) string {
	at := strings.LastIndex(document, "labels: {") + len("labels: {")
	return document[:at] + key + ": gang, " + document[at:]
}

func unjudged(c simtest.Cluster) (names []string) {
	for _, note := range c.Unjudged() {
		names = append(names, note.Kind+"/"+note.Name)
	}
	slices.Sort(names)
	return names
}

func TestGangsAreNotJudged(t *testing.T) {
	const queued = "labels: {kueue.x-k8s.io/queue-name: batch}"
	c := simtest.Load(t, simtest.Nodes("a", 1),
		simtest.Workload("Deployment", "plain", "0", "replicas: 2", ""),
		withPodLabel(simtest.Workload("Deployment", "coscheduled", "0", "replicas: 3", ""), "scheduling.x-k8s.io/pod-group"),
		withPodLabel(simtest.Pod("too-large", "64", ""), "kueue.x-k8s.io/pod-group-name"),
		marked(simtest.Pod("annotated", "0", ""), "annotations: {scheduling.k8s.io/group-name: gang}"),
		marked(simtest.Pod("foreign", "0", "schedulerName: volcano"), "annotations: {scheduling.k8s.io/group-name: gang}"),
		marked(simtest.Workload("Job", "queued", "0", "", ""), queued),
		marked(simtest.Workload("Job", "suspended", "0", "suspend: true", ""), queued),
		simtest.Workload("Job", "paused", "0", "suspend: true", ""))
	simtest.Equal(t, unjudged(c), []string{"Deployment/coscheduled", "Job/queued", "Job/suspended", "Pod/annotated", "Pod/too-large"})
}

func TestARunningGangIsJudgedUntilItHasToMove(t *testing.T) {
	for _, key := range []string{"pod-group.scheduling.sigs.k8s.io", "pod-group.scheduling.sigs.k8s.io/name"} {
		before := simtest.Load(t, simtest.Nodes("a", 1), withPodLabel(simtest.Workload("Deployment", "train", "1", "replicas: 2", ""), key))
		c := simtest.Load(t, before.Dump(), simtest.Nodes("b", 1))
		simtest.Equal(t, unjudged(c), nil)
		c.Must("delete pod " + c.PodNames()[0])
		simtest.Equal(t, unjudged(c), []string{"Deployment/train"})
	}
}
