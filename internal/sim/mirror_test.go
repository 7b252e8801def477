package sim_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func describeState(c sim.State) (lines []string) {
	for _, w := range c.Workloads() {
		lines = append(lines, fmt.Sprintf("%s: %d of %d running, %d ready, %d waiting", w.Ref, w.Running, w.Wanted, w.Ready, w.Waiting))
	}
	for _, node := range c.List(kinds.Node, "") {
		requested := c.Engine().RequestedOn(node.GetName())
		lines = append(lines, fmt.Sprintf("%s: %d pods, cpu %d", node.GetName(), len(c.PodsOn(node.GetName())), requested.Cpu().MilliValue()))
	}
	return lines
}

// Each kind has a watch of its own, so a mirror is told of a step's changes in any order.
func TestAMirrorEndsLikeItsClusterInAnyOrderOfChanges(t *testing.T) {
	for seed := range uint64(5) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			c := simtest.Load(t, simtest.Nodes("a", 4), simtest.Pod("bare", "100m", ""), simtest.Workload("Deployment", "web", "100m", "replicas: 5", ""),
				simtest.Workload("StatefulSet", "db", "1", "replicas: 3", ""), simtest.Workload("DaemonSet", "agent", "100m", "", ""), simtest.Workload("Job", "once", "100m", "", ""))
			m, told := sim.NewMirror(simtest.Options().Engine), map[kube.Ref]kinds.Object{}
			for _, step := range []string{
				"cordon a4", "rollout restart deploy/web sts/db", "lose nodes a1", "delete node a1", "scale sts/db --replicas=20",
				"scale deploy/web --replicas=1500", "scale deploy/web --replicas=2", "delete deploy web", "create deployment web --image=a",
			} {
				c.Must(step)
				now := map[kube.Ref]kinds.Object{}
				for obj := range c.Objects() {
					now[kube.RefOf(obj)] = obj
				}
				maps.Copy(told, now)
				refs := slices.SortedFunc(maps.Keys(told), kube.Ref.Compare)
				random.Shuffle(len(refs), func(i, j int) { refs[i], refs[j] = refs[j], refs[i] })
				for _, ref := range refs {
					if obj := now[ref]; obj != nil {
						m.Put(obj)
					} else {
						m.Remove(ref)
					}
				}
				if told = now; !slices.Equal(describeState(m), describeState(c)) {
					t.Fatalf("after %q the mirror has\n%q\nand the cluster\n%q", step, describeState(m), describeState(c))
				}
			}
		})
	}
}

func TestAMirrorForgetsWhatHasGone(t *testing.T) {
	m := sim.NewMirror(simtest.Options().Engine)
	for i := range 5000 {
		pod := &v1.Pod{Spec: v1.PodSpec{NodeName: fmt.Sprint("node-", i)}}
		pod.Namespace, pod.Name = "default", "p"
		m.Put(pod)
		m.Remove(kube.RefOf(pod))
	}
	if records := m.NodeRecords(); records > 1001 {
		t.Errorf("an empty mirror has the records of %d nodes", records)
	}
}
