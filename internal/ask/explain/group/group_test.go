package group_test

import (
	"strings"
	"testing"

	"github.com/berth-sched/berth/internal/ask/explain/group"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func TestWhatIsOneProblem(t *testing.T) {
	pod := simtest.Pod
	onePerNode := func(name string) string {
		return simtest.Workload("Deployment", name, "1m", "replicas: 3", "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "+
			"[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: "+name+"}}}]}}")
	}
	claim := func(name string) string {
		return "volumes: [{name: v, persistentVolumeClaim: {claimName: " + name + "}}]"
	}
	const onA1, onA2 = "nodeSelector: {kubernetes.io/hostname: a1}", "nodeSelector: {kubernetes.io/hostname: a2}"
	for _, test := range []struct {
		name             string
		steps, documents []string
		want             []string
	}{
		{"any size of request", nil, []string{pod("x1", "3", onA1), pod("x2", "3", onA2), pod("a", "2", ""), pod("b", "3", ""), pod("c", "1500m", "")}, []string{"a b c"}},
		{"too large for an empty node", nil, []string{pod("x1", "3", onA1), pod("x2", "3", onA2), pod("a", "2", ""), pod("b", "9", ""), pod("c", "99", "")}, []string{"a", "b c"}},
		{"a shortage in each pool", nil, []string{pod("x1", "3", onA1), pod("x2", "3", onA2), pod("a", "2", onA1), pod("b", "2", onA2), pod("c", "3", onA1)}, []string{"a c", "b"}},
		{"too large for any pool", nil, []string{pod("a", "9", onA1), pod("b", "8", onA2), pod("c", "7", "")}, []string{"a b c"}},
		{"a node that is closed beside the point", []string{"cordon a1"}, []string{pod("a", "9", ""), pod("b", "1", onA1), pod("c", "9", onA1)}, []string{"a", "b c"}},
		{"each taint", []string{"taint node a1 x:NoSchedule", "taint node a2 y:NoSchedule"},
			[]string{pod("a", "1", "tolerations: [{key: z, operator: Exists}]"), pod("b", "2", ""), pod("c", "1", onA2)}, []string{"a b", "c"}},
		{"the label that no node has", nil, []string{
			pod("a", "1", "nodeSelector: {disk: ssd}"), pod("b", "1", "nodeSelector: {disk: ssd, kubernetes.io/hostname: a2}"), pod("c", "1", "nodeSelector: {disk: nvme}"),
		}, []string{"a b", "c"}},
		{"replicas that avoid each other", nil, []string{onePerNode("a"), onePerNode("b"), pod("c", "9", "")}, []string{"a b", "c"}},
		{"each missing claim", nil, []string{pod("a", "1", claim("x")), pod("b", "2", claim("x")), pod("c", "1", claim("z"))}, []string{"a b", "c"}},
		{"each gate and scheduler", nil, []string{
			pod("a", "1", "schedulingGates: [{name: x}]"), pod("b", "2", "schedulingGates: [{name: x}]"), pod("c", "1", "schedulingGates: [{name: z}]"),
			pod("d", "1", "schedulerName: x"), pod("e", "2", "schedulerName: x"), pod("f", "1", "schedulerName: z"),
		}, []string{"a b", "c", "d e", "f"}},
		{"what admission refuses them for", nil, []string{
			simtest.Quota("cpu: 1"), pod("a", "2", ""), pod("b", "3", ""), pod("c", "1m", "priorityClassName: x"), pod("d", "1m", "priorityClassName: z"),
		}, []string{"a b", "c", "d"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			documents := []string{simtest.Nodes("a", 2)}
			if test.steps == nil {
				documents = append(documents, test.documents...)
			}
			c := simtest.Load(t, documents...)
			if test.steps != nil {
				c.Must(test.steps...)
				c.Apply(test.documents...)
			}
			classifier := group.NewClassifier(problem.NewFinder(c.Cluster))
			var got []string
			for _, members := range lists.GroupBy(trial.Observe(c.Cluster).Stuck, func(w sim.Workload) group.Key { return classifier.OfWorkload(w).Key }) {
				var names []string
				for _, w := range members {
					names = append(names, w.Name)
				}
				got = append(got, strings.Join(names, " "))
			}
			simtest.Equal(t, got, test.want)
		})
	}
}
