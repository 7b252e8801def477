package randompools

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A workload is the pods of a Deployment, a StatefulSet or a DaemonSet.
type workload struct {
	name string
	v1.PodSpec
}

func newWorkload(name string, requests v1.ResourceList) *workload {
	container := v1.Container{Name: "app", Image: "app:1", Resources: v1.ResourceRequirements{Requests: requests}}
	if amount, ok := requests[gpu]; ok {
		container.Resources.Limits = v1.ResourceList{gpu: amount}
	}
	return &workload{name: name, PodSpec: v1.PodSpec{Containers: []v1.Container{container}, Affinity: &v1.Affinity{}}}
}

func (w *workload) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": w.name}}
}

func (w *workload) template() v1.PodTemplateSpec {
	return v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: w.selector().MatchLabels}, Spec: w.PodSpec}
}

func (w *workload) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: w.name, Namespace: metav1.NamespaceDefault}
}

func (w *workload) spreadOver(key string, maxSkew int) {
	w.TopologySpreadConstraints = append(w.TopologySpreadConstraints, v1.TopologySpreadConstraint{
		MaxSkew: int32(maxSkew), TopologyKey: key, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: w.selector(),
	})
}

func (w *workload) keepApart(key string) {
	w.Affinity.PodAntiAffinity = &v1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{TopologyKey: key, LabelSelector: w.selector()}},
	}
}

func (g *generator) addDeployment(w *workload, replicas int) {
	d := kinds.Deployment.New().(*appsv1.Deployment)
	d.ObjectMeta, d.Spec = w.meta(), appsv1.DeploymentSpec{Replicas: new(int32(replicas)), Selector: w.selector(), Template: w.template()}
	g.workloads, g.Compared = append(g.workloads, d), append(g.Compared, "deployment/"+w.name)
}

// addDaemonSet does not have it compared, since it has as many pods as nodes happen to be bought.
func (g *generator) addDaemonSet(w *workload) {
	w.PriorityClassName = "system-node-critical"
	set := kinds.DaemonSet.New().(*appsv1.DaemonSet)
	set.ObjectMeta, set.Spec = w.meta(), appsv1.DaemonSetSpec{Selector: w.selector(), Template: w.template()}
	g.workloads = append(g.workloads, set)
}

func (g *generator) addDaemonSets() {
	for i := range g.IntN(4) {
		w := newWorkload(fmt.Sprintf("agent-%d", i), amounts(pick[int64](g, 100, 200, 300), pick[int64](g, 128, 512)))
		switch g.IntN(4) {
		case 0: // only on nodes with no taint
			g.use(narrowDaemonSet)
		case 1:
			g.use(narrowDaemonSet)
			key := pick(g, v1.LabelArchStable, familyLabel)
			w.NodeSelector = map[string]string{key: pick(g, g.valuesOf(key)...)}
			w.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}}
		default:
			g.use(daemonSet)
			w.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}}
		}
		g.addDaemonSet(w)
	}
}
