package randomcluster

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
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
}

func (w *world) addTemplate() {
	pod := &corev1.Pod{ObjectMeta: w.meta(pick(w, namespaces...), "set")}
	pod.Labels = map[string]string{"app": pick(w, apps...), "tier": pick(w, tiers...), "revision": pod.Name}
	if w.chance(0.1) {
		delete(pod.Labels, pick(w, "app", "tier"))
	}
	pod.Spec = w.podSpec(pod)
	t := &template{pod: pod, claim: w.chance(w.spice)}
	meta := metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
	selector := &metav1.LabelSelector{MatchLabels: maps.Clone(pod.Labels)}
	if w.chance(0.3) {
		delete(selector.MatchLabels, "revision")
	}
	var kind schema.GroupVersionKind
	switch w.IntN(8) {
	case 0, 1, 2, 3:
		t.owner, kind = &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Selector: selector}}, appsv1.SchemeGroupVersion.WithKind("ReplicaSet")
	case 4:
		t.owner, kind = &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Selector: selector}}, appsv1.SchemeGroupVersion.WithKind("StatefulSet")
		t.nameLabel = true
	case 5:
		t.owner = &corev1.ReplicationController{ObjectMeta: meta, Spec: corev1.ReplicationControllerSpec{Selector: selector.MatchLabels}}
		kind = corev1.SchemeGroupVersion.WithKind("ReplicationController")
	case 6:
		t.pin = w.chance(0.6)
	}
	if t.owner != nil {
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(t.owner, kind)}
		w.set(t.owner)
	}
	w.templates = append(w.templates, t)
}

func (w *world) newPod(t *template) *corev1.Pod {
	pod := t.pod.DeepCopy()
	meta := w.meta(pod.Namespace, "pod")
	pod.Name, pod.UID = meta.Name, meta.UID
	if t.nameLabel {
		pod.Labels[appsv1.StatefulSetPodNameLabel] = pod.Name
	}
	if t.pin {
		pinTo(&pod.Spec, w.nodeName())
	}
	if t.claim {
		w.addVolumes(pod)
	}
	// A near twin shows up anything that the engine wrongly leaves out of a shape.
	if w.chance(0.1) {
		pick(w, podParts...).add(w, pod, &pod.Spec)
	}
	return pod
}

func pinTo(spec *corev1.PodSpec, node string) {
	affinity := nodeAffinityOf(spec)
	if affinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1)}
	}
	terms := affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	for i := range terms {
		terms[i].MatchFields = []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}}
	}
}

func (w *world) changeOwner() {
	if t := pick(w, w.templates...); t.owner != nil && w.chance(0.5) {
		w.subject.Remove(t.owner)
	} else if t.owner != nil {
		w.subject.Set(t.owner)
	}
}

func (w *world) changeService() {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: pick(w, namespaces...), Name: pick(w, "one", "two", "three")}}
	service.Spec.Selector = pick(w, nil, map[string]string{"app": pick(w, apps...)}, map[string]string{"tier": pick(w, tiers...)},
		map[string]string{"app": pick(w, apps...), "tier": pick(w, tiers...)})
	w.setOrRemove(service)
}

// changeBudget keeps to one budget for each app, so that none overlap.
func (w *world) changeBudget() {
	app := pick(w, apps...)
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: pick(w, namespaces...), Name: app}}
	budget.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
	if w.chance(0.1) {
		budget.Spec.Selector = pick(w, nil, &metav1.LabelSelector{})
	}
	budget.Status.DisruptionsAllowed = pick[int32](w, 0, 0, 1, 2)
	if len(w.pods) > 0 {
		budget.Status.DisruptedPods = map[string]metav1.Time{pick(w, w.pods...).Name: *w.now()}
	}
	w.setOrRemove(budget)
}

func (w *world) setOrRemove(obj Object) {
	if w.chance(0.2) {
		w.subject.Remove(obj)
	} else {
		w.set(obj)
	}
}

func (w *world) relabelNamespace(name string) {
	labels := map[string]string{corev1.LabelMetadataName: name}
	if w.chance(0.7) {
		labels["team"] = pick(w, "red", "blue")
	}
	w.set(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}})
}

// resize gives a running pod a status that differs from its spec.
func (w *world) resize(pod *corev1.Pod) {
	pod.Status.ContainerStatuses = nil
	for _, c := range pod.Spec.Containers {
		status := corev1.ContainerStatus{Name: c.Name, AllocatedResources: pick(w, nil, c.Resources.Requests, w.requests())}
		if w.chance(0.7) {
			status.Resources = &corev1.ResourceRequirements{Requests: pick(w, nil, c.Resources.Requests, w.requests())}
		}
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, status)
	}
	if w.chance(0.3) {
		pod.Status.Resources, pod.Status.AllocatedResources = &corev1.ResourceRequirements{Requests: w.requests()}, pick(w, nil, w.requests())
	}
	if w.chance(0.3) {
		reason := pick(w, corev1.PodReasonInfeasible, corev1.PodReasonDeferred)
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodResizePending, Status: corev1.ConditionTrue, Reason: reason})
	}
}

func hasHostPort(pod *corev1.Pod) bool {
	return slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool { return len(c.Ports) > 0 })
}

func (w *world) podSpec(pod *corev1.Pod) corev1.PodSpec {
	spec := corev1.PodSpec{SchedulerName: pick(w, w.Schedulers...), Priority: ptr.To[int32](0)}
	spec.Containers = several(w, 2, w.container)
	for _, part := range podParts {
		if w.chance(w.spice * part.likelihood) {
			part.add(w, pod, &spec)
		}
	}
	if w.chance(0.5) {
		w.prioritise(pod, &spec)
	}
	return spec
}
