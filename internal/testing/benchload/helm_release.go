package benchload

import (
	"fmt"
	"math/rand/v2"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

const (
	nameLabel, instanceLabel = "app.kubernetes.io/name", "app.kubernetes.io/instance"
	diskClass                = "disk"
)

// A release holds the values that one chart's objects are rendered from.
type release struct {
	meta     metav1.ObjectMeta
	selector *metav1.LabelSelector
	replicas int32
	pod      corev1.PodSpec
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (h HelmShaped) release(random *rand.Rand, chart string, i int) *release {
	name := fmt.Sprint(chart, "-", i)
	r := &release{
		meta: metav1.ObjectMeta{Namespace: h.namespace(i), Name: name, Labels: map[string]string{
			nameLabel: chart, instanceLabel: name, "app.kubernetes.io/managed-by": "Helm", "helm.sh/chart": "chart-1.2.3",
		}},
		selector: &metav1.LabelSelector{MatchLabels: map[string]string{nameLabel: chart, instanceLabel: name}},
		replicas: oneOf[int32](random, 1, 2, 2, 2, 3, 3, 3, 4, 6, 12),
	}
	requests := resources(oneOf[int64](random, 100, 250, 500, 1000, 1500), oneOf[int64](random, 256, 512, 1024, 2048, 4096))
	overZones := oneOf(random, corev1.DoNotSchedule, corev1.ScheduleAnyway, corev1.ScheduleAnyway)
	r.pod = corev1.PodSpec{
		Containers:        chartContainers(name, requests),
		NodeSelector:      map[string]string{corev1.LabelOSStable: "linux"},
		PriorityClassName: oneOf(random, "low", "mid", "mid", "high"),
		TopologySpreadConstraints: []corev1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: r.selector},
			{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: overZones, LabelSelector: r.selector},
		},
		Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
				{Weight: 1, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: r.selector}},
			},
		}},
	}
	if random.Float64() < h.Pinned {
		p := pool(random.IntN(h.pools()))
		r.pod.NodeSelector[poolLabel] = p.name()
		for _, taint := range p.taints() {
			r.pod.Tolerations = append(r.pod.Tolerations, corev1.Toleration{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
		}
	}
	return r
}

func chartContainers(image string, requests corev1.ResourceList) []corev1.Container {
	return []corev1.Container{{
		Name: "app", Image: "registry.example/" + image + ":1.0",
		Ports:     []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}},
		Env:       []corev1.EnvVar{{Name: "V0", Value: "x"}, {Name: "V1", Value: "x"}, {Name: "V2", Value: "x"}},
		Resources: corev1.ResourceRequirements{Requests: requests},
	}}
}

// mistakes each leave a release with pods that no node can take.
var mistakes = []func(*release){
	func(r *release) {
		r.pod.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("40")
	},
	func(r *release) { r.pod.NodeSelector[poolLabel] = "retired-" + r.meta.Name },
	func(r *release) { r.pod.NodeSelector[poolLabel], r.pod.Tolerations = dedicatedPool.name(), nil },
	func(r *release) {
		r.pod.Containers[0].Resources.Limits = corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("1")}
	},
	func(r *release) {
		r.replicas = int32(len(zones)) + 2
		r.pod.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution = []corev1.PodAffinityTerm{
			{TopologyKey: corev1.LabelTopologyZone, LabelSelector: r.selector},
		}
	},
	func(r *release) {
		missing := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "missing"}
		r.pod.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: missing}}}
	},
}

func (r *release) template() corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: r.meta.Labels}, Spec: r.pod}
}

func (r *release) deployment() *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: r.meta, Spec: appsv1.DeploymentSpec{Replicas: &r.replicas, Selector: r.selector, Template: r.template()}}
}

func (r *release) statefulSet() *appsv1.StatefulSet {
	claim := corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: ptr.To(diskClass),
		AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("10Gi")}},
	}}
	return &appsv1.StatefulSet{ObjectMeta: r.meta, Spec: appsv1.StatefulSetSpec{
		Replicas: &r.replicas, Selector: r.selector, Template: r.template(),
		ServiceName: r.meta.Name, VolumeClaimTemplates: []corev1.PersistentVolumeClaim{claim},
	}}
}

func (r *release) service() *corev1.Service {
	return &corev1.Service{ObjectMeta: r.meta, Spec: corev1.ServiceSpec{Selector: r.selector.MatchLabels, Ports: []corev1.ServicePort{{Port: 80}}}}
}

// budgets returns a disruption budget, or none for a lone pod.
func (r *release) budgets() []kinds.Object {
	if r.replicas == 1 {
		return nil
	}
	spec := policyv1.PodDisruptionBudgetSpec{MaxUnavailable: ptr.To(intstr.FromInt32(1)), Selector: r.selector}
	return []kinds.Object{&policyv1.PodDisruptionBudget{ObjectMeta: r.meta, Spec: spec}}
}
