// Package benchload makes the clusters and workloads that berth's speed is measured on.
// Every pod is a deep copy, as it would be off the wire, so replicas share no memory.
package benchload

import (
	"fmt"
	"math/rand/v2"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/testing/randomcluster"
)

// A Load is a cluster and the pods to be placed in it.
type Load struct {
	// Cluster holds the nodes, the running pods, and whatever the new pods refer to.
	Cluster []randomcluster.Object
	Pods    []*corev1.Pod

	random *rand.Rand
	nodes  []*corev1.Node
	serial int
}

const runningPerNode = 6

var zones = []string{"zone-a", "zone-b", "zone-c"}

// newLoad starts with nodes of four sizes in three zones, unevenly used by sets of 30 replicas.
func newLoad(nodes int) *Load {
	l := &Load{random: rand.New(rand.NewPCG(1, 2))}
	l.Cluster = append(l.Cluster, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceDefault}})
	for i := range nodes {
		name, cores := fmt.Sprintf("node-%05d", i), int64(8<<l.random.IntN(4))
		size := resources(1000*cores, 1024*cores*int64(2<<l.random.IntN(2)))
		size[corev1.ResourcePods] = resource.MustParse("110")
		node := &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: map[string]string{
				corev1.LabelHostname: name, corev1.LabelOSStable: "linux",
				corev1.LabelTopologyZone: zones[i%len(zones)], "pool": fmt.Sprint("pool-", l.random.IntN(4)),
			}},
			Status: corev1.NodeStatus{Capacity: size, Allocatable: size},
		}
		l.nodes, l.Cluster = append(l.nodes, node), append(l.Cluster, node)
	}
	var template *corev1.Pod
	for i := range nodes * runningPerNode {
		if i%30 == 0 {
			template = l.replicaSet(l.template(resources(50+l.random.Int64N(400), 64+l.random.Int64N(900))))
		}
		l.run(l.replica(template), l.nodes[(i+l.random.IntN(3))%nodes])
	}
	return l
}

func resources(millicores, mebibytes int64) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(millicores, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(mebibytes<<20, resource.BinarySI),
	}
}

func (l *Load) someRequests() corev1.ResourceList {
	return resources(50+l.random.Int64N(950), 64+l.random.Int64N(1984))
}

func (l *Load) meta(prefix string) metav1.ObjectMeta {
	l.serial++
	name := fmt.Sprintf("%s-%d", prefix, l.serial)
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, UID: types.UID(name), ResourceVersion: "1"}
}

// template returns a pod with what admission would have given it.
func (l *Load) template(requests corev1.ResourceList) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: l.meta("app")}
	pod.Labels = map[string]string{"app": pod.Name}
	pod.Spec = corev1.PodSpec{
		SchedulerName: corev1.DefaultSchedulerName,
		Priority:      ptr.To[int32](0),
		Containers:    []corev1.Container{{Name: "main", Image: "example/" + pod.Name + ":1", Resources: corev1.ResourceRequirements{Requests: requests}}},
	}
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
			Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: ptr.To[int64](300),
		})
	}
	return pod
}

func (l *Load) replicaSet(template *corev1.Pod) *corev1.Pod {
	template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = fmt.Sprintf("%010x", l.random.Uint32())
	set := &appsv1.ReplicaSet{ObjectMeta: *template.ObjectMeta.DeepCopy()}
	set.Spec.Selector = metav1.SetAsLabelSelector(template.Labels)
	return l.own(template, set, "ReplicaSet")
}

func (l *Load) own(template *corev1.Pod, owner randomcluster.Object, kind string) *corev1.Pod {
	l.Cluster = append(l.Cluster, owner)
	template.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))}
	return template
}

func (l *Load) replica(template *corev1.Pod) *corev1.Pod {
	pod, meta := template.DeepCopy(), l.meta(template.Name)
	pod.Name, pod.UID = meta.Name, meta.UID
	return pod
}

func (l *Load) run(pod *corev1.Pod, node *corev1.Node) {
	pod.Spec.NodeName = node.Name
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &metav1.Time{Time: time.Unix(1_700_000_000+int64(l.serial), 0)}}
	l.Cluster = append(l.Cluster, pod)
}
