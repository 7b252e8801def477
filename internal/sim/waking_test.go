package sim_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

// The workloads of this test are many and demanding, so that some pods nearly always wait.
var demandingWorkloads = []string{"w0", "w1", "w2", "w3", "w4", "w5"}

func (r generator) demandingWorkload(name string) string {
	key, peer := r.pick(v1.LabelHostname, v1.LabelTopologyZone, "rack"), r.pick(name, r.pick(demandingWorkloads...))
	term := fmt.Sprintf("{requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: %s, labelSelector: {matchLabels: {app: %s}}}]}", key, peer)
	spread := fmt.Sprintf("topologySpreadConstraints: [{%s}]", simtest.Fields(
		fmt.Sprintf("maxSkew: 1, whenUnsatisfiable: DoNotSchedule, topologyKey: %s, labelSelector: {matchLabels: {app: %s}}", key, peer),
		r.pick("", "", "nodeTaintsPolicy: Honor", "minDomains: 3")))
	podSpec := simtest.Fields(
		r.pick("", "", "priorityClassName: urgent"),
		r.pick("", "", "", "nodeSelector: {disk: ssd}"),
		r.pick("", "", "", "tolerations: [{key: x, operator: Exists}]"),
		r.pick("", spread, spread, "affinity: {podAntiAffinity: "+term+"}", "affinity: {podAffinity: "+term+"}"),
		r.pick("", "", "", "", "volumes: [{name: shared, persistentVolumeClaim: {claimName: shared}}]"))
	kind, spec := "Deployment", fmt.Sprint("replicas: ", 1+r.IntN(6))
	if name == "w0" {
		kind, spec = "StatefulSet", simtest.Fields(spec, "podManagementPolicy: Parallel", simtest.ClaimTemplate)
	}
	return simtest.Workload(kind, name, r.pick("100m", "100m", "500m", "2"), spec, podSpec)
}

func (r generator) helpfulStep() string {
	node, name := r.pick("a1", "a2", "a3", "b1", "b2", "c1"), r.pick(demandingWorkloads[1:]...)
	switch r.IntN(6) {
	case 0:
		return simtest.ApplyStep(r.t, r.demandingWorkload(name))
	case 1:
		claim := "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: shared}, spec: {accessModes: [%s], resources: {requests: {storage: 1Gi}}}}"
		return simtest.ApplyStep(r.t, r.pick(simtest.Nodes("c", 1), simtest.Nodes("b", 2), fmt.Sprintf(claim, r.pick("ReadWriteOncePod", "ReadWriteMany"))))
	}
	return r.pick(
		"cordon "+node, "uncordon "+node, "drain "+node+" --force", "lose nodes "+node, "delete node "+node, "add nodes 1 --like "+node,
		"taint node "+node+" x:"+r.pick("NoSchedule", "NoExecute"), "taint node "+node+" x-",
		"label node "+node+" --overwrite "+r.pick("disk=ssd", "disk-", "rack=r1", "rack=r2", "rack=r3", "rack-", v1.LabelTopologyZone+"="+r.pick("a", "b", "c")),
		"label node "+node+" --overwrite "+r.pick("disk=ssd", "rack=r1", "rack=r2"),
		fmt.Sprintf("scale deploy/%s --replicas=%d", name, r.IntN(7)), "rollout restart deploy/"+name,
		"delete pod -l app="+r.pick(demandingWorkloads...)+r.pick("", " --force"), "label pod -l app="+name+" app=none --overwrite",
	)
}

// Three clusters take the same steps and trials. One wakes a pod only for what could help it, one wakes every pod
// at every change, and one does that without caches. A failure is replayed by -run with the subtest's name.
func TestWakingChangesOnlySpeed(t *testing.T) {
	played, helped := 0, 0
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			played++
			r := generator{rand.New(rand.NewPCG(seed, 2)), t}
			documents := []string{simtest.Nodes("a", 3), simtest.Nodes("b", 2), simtest.UrgentClass, simtest.StorageClass(r.pick("Immediate", "WaitForFirstConsumer"))}
			for _, name := range demandingWorkloads {
				documents = append(documents, r.demandingWorkload(name))
			}
			options := simtest.Options()
			precise := simtest.LoadWith(t, options, documents...)
			options.Engine.WakeEveryPod = true
			clusters := []simtest.Cluster{simtest.LoadWith(t, options, documents...)}
			options.Engine.NoCaches = true
			clusters = append(clusters, simtest.LoadWith(t, options, documents...), precise)

			for range 20 {
				line, isTrial, waiting := r.helpfulStep(), r.IntN(4) == 0, precise.Counts().Waiting
				t.Logf("%s (rolled back: %t)", line, isTrial)
				var histories [][]sim.Decision
				for _, c := range clusters {
					checkpoint := c.Checkpoint()
					histories = append(histories, append(c.Try(line).Decisions, c.Waiting()...))
					if isTrial {
						c.Rollback(checkpoint)
					}
				}
				for _, history := range histories[1:] {
					simtest.Equal(t, lines(history), lines(histories[0]))
				}
				if precise.Counts().Waiting < waiting {
					helped++
				}
			}
		})
	}
	if played > 1 && helped < played {
		t.Errorf("in %d histories only %d steps ended some pod's wait, so the test shows little", played, helped)
	}
}

func lines(decisions []sim.Decision) (all []string) {
	for _, d := range decisions {
		all = append(all, fmt.Sprint(d))
	}
	return all
}
