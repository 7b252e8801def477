package randomcluster

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	namespaces = []string{"default", "default", "default", "shop", "lab"}
	apps       = []string{"web", "db", "cache", "batch"}
	tiers      = []string{"front", "back"}
)

// A template is a workload: its replicas differ only as a controller's do.
type template struct {
	pod   *corev1.Pod
	owner Object // nil for bare pods
	// Each replica gets its own of these.
	nameLabel, pin, claim bool
	devices               deviceNeeds
}

func (g *generator) addTemplate() {
	pod := &corev1.Pod{ObjectMeta: g.meta(pick(g, namespaces...), "set")}
	pod.Labels = map[string]string{"app": pick(g, apps...), "tier": pick(g, tiers...), "revision": pod.Name}
	if g.chance(0.1) {
		delete(pod.Labels, pick(g, "app", "tier"))
	}
	pod.Spec = g.podSpec(pod)
	t := &template{pod: pod, claim: g.chance(g.density)}
	g.addDeviceNeeds(t)
	meta := metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
	selector := &metav1.LabelSelector{MatchLabels: maps.Clone(pod.Labels)}
	if g.chance(0.3) {
		delete(selector.MatchLabels, "revision")
	}
	var kind schema.GroupVersionKind
	switch g.IntN(8) {
	case 0, 1, 2, 3:
		t.owner, kind = &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Selector: selector}}, appsv1.SchemeGroupVersion.WithKind("ReplicaSet")
	case 4:
		t.owner, kind = &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Selector: selector}}, appsv1.SchemeGroupVersion.WithKind("StatefulSet")
		t.nameLabel = true
	case 5:
		t.owner = &corev1.ReplicationController{ObjectMeta: meta, Spec: corev1.ReplicationControllerSpec{Selector: selector.MatchLabels}}
		kind = corev1.SchemeGroupVersion.WithKind("ReplicationController")
	case 6:
		t.pin = g.chance(0.6)
	}
	if t.owner != nil {
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(t.owner, kind)}
		g.set(t.owner)
	}
	g.templates = append(g.templates, t)
}

func (g *generator) newPod(t *template) *corev1.Pod {
	pod := t.pod.DeepCopy()
	meta := g.meta(pod.Namespace, "pod")
	pod.Name, pod.UID = meta.Name, meta.UID
	if t.nameLabel {
		pod.Labels[appsv1.StatefulSetPodNameLabel] = pod.Name
	}
	if t.pin {
		pinTo(&pod.Spec, g.nodeName())
	}
	if t.claim {
		g.addVolumes(pod)
	}
	// A pod that is nearly a replica shows whether the engine takes it for one.
	if g.chance(0.1) {
		pick(g, podParts...).add(g, pod, &pod.Spec)
	}
	return pod
}

func (g *generator) changeOwner() {
	if t := pick(g, g.templates...); t.owner != nil && g.chance(0.5) {
		g.subject.Remove(t.owner)
	} else if t.owner != nil {
		g.subject.Set(t.owner)
	}
}

func (g *generator) changeService() {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: pick(g, namespaces...), Name: pick(g, "one", "two", "three")}}
	service.Spec.Selector = pick(g, nil, map[string]string{"app": pick(g, apps...)}, map[string]string{"tier": pick(g, tiers...)},
		map[string]string{"app": pick(g, apps...), "tier": pick(g, tiers...)})
	g.setOrRemove(service)
}

// changeBudget keeps to one budget for each app, so that none overlap.
func (g *generator) changeBudget() {
	app := pick(g, apps...)
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: pick(g, namespaces...), Name: app}}
	budget.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
	if g.chance(0.1) {
		budget.Spec.Selector = pick(g, nil, &metav1.LabelSelector{})
	}
	budget.Status.DisruptionsAllowed = pick[int32](g, 0, 0, 1, 2)
	if len(g.pods) > 0 {
		budget.Status.DisruptedPods = map[string]metav1.Time{pick(g, g.pods...).Name: *g.now()}
	}
	g.setOrRemove(budget)
}

func (g *generator) setOrRemove(obj Object) {
	if g.chance(0.2) {
		g.subject.Remove(obj)
	} else {
		g.set(obj)
	}
}

func (g *generator) relabelNamespace(name string) {
	labels := map[string]string{corev1.LabelMetadataName: name}
	if g.chance(0.7) {
		labels["team"] = pick(g, "red", "blue")
	}
	g.set(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}})
}
