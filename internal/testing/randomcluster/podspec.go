package randomcluster

import (
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

type podPart struct {
	likelihood float64 // times the world's spice
	add        func(*world, *corev1.Pod, *corev1.PodSpec)
}

var podParts = []podPart{
	{1, (*world).prioritise}, {1, (*world).addInitContainers}, {1, (*world).addScalars}, {0.7, (*world).addPodResources},
	{0.7, (*world).addHostPort}, {3, (*world).addTolerations}, {0.3, (*world).addFeature}, {0.3, (*world).addImageVolume},
	{0.8, (*world).addNodeSelector}, {1, (*world).requireNodes}, {2, (*world).preferNodes},
	{0.7, (*world).requirePods}, {1, (*world).forbidPods}, {2, (*world).preferPods}, {2, (*world).addSpread},
}

func (w *world) requests() corev1.ResourceList {
	requests := corev1.ResourceList{}
	if w.chance(0.85) {
		requests[corev1.ResourceCPU] = quantity(w, "0", "10m", "100m", "250m", "333m", "500m", "1", "2500m")
	}
	if w.chance(0.85) {
		requests[corev1.ResourceMemory] = quantity(w, "0", "1500m", "64Mi", "200M", "512Mi", "1Gi", "1536Mi", "5Gi")
	}
	return requests
}

func (w *world) container() corev1.Container {
	return corev1.Container{
		Name:      fmt.Sprint("c", w.next()),
		Image:     pick(w, "web:1", "web@sha256:1", "db", "host:5000/model", "tiny:1", "other:2"),
		Resources: corev1.ResourceRequirements{Requests: w.requests()},
	}
}

func (w *world) prioritise(_ *corev1.Pod, spec *corev1.PodSpec) {
	spec.Priority = ptr.To(pick[int32](w, -10, 1, 100, 100, 1000, 2_000_000_000))
	if w.chance(0.1) {
		spec.PreemptionPolicy = ptr.To(corev1.PreemptNever)
	}
}

func (w *world) addInitContainers(_ *corev1.Pod, spec *corev1.PodSpec) {
	spec.InitContainers = several(w, 3, func() corev1.Container {
		c := w.container()
		if w.chance(0.5) {
			c.RestartPolicy = ptr.To(corev1.ContainerRestartPolicyAlways)
		}
		return c
	})
}

func (w *world) addScalars(_ *corev1.Pod, spec *corev1.PodSpec) {
	name := pick(w, gpu, gpu, licence, hugePages, corev1.ResourceEphemeralStorage)
	spec.Containers[0].Resources.Requests[name] = w.amountOf(name, 2)
}

func (w *world) addPodResources(_ *corev1.Pod, spec *corev1.PodSpec) {
	if w.chance(0.5) {
		spec.Overhead = w.requests()
	} else {
		spec.Resources = &corev1.ResourceRequirements{Requests: w.requests()}
	}
}

func (w *world) addHostPort(_ *corev1.Pod, spec *corev1.PodSpec) {
	c := &spec.Containers[0]
	if len(spec.InitContainers) > 0 && w.chance(0.5) {
		c = &spec.InitContainers[0]
	}
	c.Ports = several(w, 2, func() corev1.ContainerPort {
		return corev1.ContainerPort{
			ContainerPort: 80, HostPort: pick[int32](w, 0, 80, 80, 443),
			Protocol: pick(w, "", corev1.ProtocolTCP, corev1.ProtocolUDP), HostIP: pick(w, "", "0.0.0.0", "127.0.0.1", "127.0.0.2"),
		}
	})
}

func (w *world) addTolerations(_ *corev1.Pod, spec *corev1.PodSpec) {
	spec.Tolerations = several(w, 3, func() corev1.Toleration {
		t := corev1.Toleration{Key: pick(w, pick(w, taintKeys...), pick(w, taintKeys...), corev1.TaintNodeUnschedulable), Effect: pick(w, "", pick(w, effects...))}
		switch w.IntN(8) {
		case 0:
			t.Key, t.Operator = "", corev1.TolerationOpExists
		case 1, 2, 3:
			t.Operator = corev1.TolerationOpExists
		case 4:
			t.Operator, t.Value = corev1.TolerationOpGt, "1"
		default:
			t.Operator, t.Value = pick(w, "", corev1.TolerationOpEqual), pick(w, "", "yes")
		}
		return t
	})
}

func (w *world) addFeature(_ *corev1.Pod, spec *corev1.PodSpec) {
	if w.chance(0.5) {
		spec.HostNetwork, spec.HostUsers = true, ptr.To(false)
	} else {
		spec.Containers[0].RestartPolicyRules = []corev1.ContainerRestartRule{{Action: corev1.ContainerRestartRuleActionRestartAllContainers}}
	}
}

func (w *world) addImageVolume(_ *corev1.Pod, spec *corev1.PodSpec) {
	source := corev1.VolumeSource{Image: &corev1.ImageVolumeSource{Reference: w.container().Image}}
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: fmt.Sprint("v", w.next()), VolumeSource: source})
}

func (w *world) addNodeSelector(_ *corev1.Pod, spec *corev1.PodSpec) {
	spec.NodeSelector = pick(w, map[string]string{"disk": "ssd"}, map[string]string{corev1.LabelTopologyZone: pick(w, zones...)},
		map[string]string{"disk": "hdd", "generation": "new"}, map[string]string{})
}

func affinityOf(spec *corev1.PodSpec) *corev1.Affinity {
	if spec.Affinity == nil {
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{}, PodAffinity: &corev1.PodAffinity{}, PodAntiAffinity: &corev1.PodAntiAffinity{}}
	}
	return spec.Affinity
}

func nodeAffinityOf(spec *corev1.PodSpec) *corev1.NodeAffinity { return affinityOf(spec).NodeAffinity }

func (w *world) requireNodes(_ *corev1.Pod, spec *corev1.PodSpec) {
	nodeAffinityOf(spec).RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: several(w, 3, w.nodeTerm)}
}

func (w *world) preferNodes(_ *corev1.Pod, spec *corev1.PodSpec) {
	nodeAffinityOf(spec).PreferredDuringSchedulingIgnoredDuringExecution = several(w, 3, func() corev1.PreferredSchedulingTerm {
		return corev1.PreferredSchedulingTerm{Weight: 1 + w.Int32N(100), Preference: w.nodeTerm()}
	})
}

func (w *world) nodeTerm() (term corev1.NodeSelectorTerm) {
	if w.chance(0.85) {
		term.MatchExpressions = several(w, 2, w.nodeRequirement)
	}
	if w.chance(0.2) {
		term.MatchFields = several(w, 2, func() corev1.NodeSelectorRequirement {
			op := pick(w, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn)
			return corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: op, Values: []string{w.nodeName()}}
		})
	}
	return term
}

func (w *world) nodeRequirement() corev1.NodeSelectorRequirement {
	switch w.IntN(4) {
	case 0:
		return corev1.NodeSelectorRequirement{Key: pick(w, "disk", "rack", "absent"), Operator: pick(w, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist)}
	case 1:
		bound := strconv.Itoa(w.IntN(6))
		if w.chance(0.03) {
			bound = "many"
		}
		return corev1.NodeSelectorRequirement{Key: "generation", Operator: pick(w, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt), Values: []string{bound}}
	default:
		values := map[string][]string{corev1.LabelTopologyZone: zones, "disk": {"ssd", "hdd"}, "rack": {"r0", "r1", "r2"}, corev1.LabelHostname: {w.nodeName()}}
		key := pick(w, topologyKeys...)
		op := pick(w, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn)
		return corev1.NodeSelectorRequirement{Key: key, Operator: op, Values: several(w, 3, func() string { return pick(w, values[key]...) })}
	}
}

// podSelector often picks the pod's own kind, as real ones do.
func (w *world) podSelector(pod *corev1.Pod) *metav1.LabelSelector {
	switch w.IntN(12) {
	case 0:
		return pick(w, nil, &metav1.LabelSelector{})
	case 1, 2, 3:
		return &metav1.LabelSelector{MatchLabels: map[string]string{"revision": pod.Labels["revision"]}}
	case 4, 5, 6:
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": pod.Labels["app"]}}
	case 7, 8:
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": pick(w, apps...), "tier": pick(w, tiers...)}}
	default:
		return &metav1.LabelSelector{MatchExpressions: several(w, 2, func() metav1.LabelSelectorRequirement { return w.labelRequirement("app", apps) })}
	}
}

func (w *world) labelRequirement(key string, values []string) metav1.LabelSelectorRequirement {
	if w.chance(0.25) {
		return metav1.LabelSelectorRequirement{Key: key, Operator: pick(w, metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist)}
	}
	op := pick(w, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn)
	return metav1.LabelSelectorRequirement{Key: key, Operator: op, Values: several(w, 3, func() string { return pick(w, values...) })}
}

func (w *world) podTerm(pod *corev1.Pod) corev1.PodAffinityTerm {
	term := corev1.PodAffinityTerm{TopologyKey: pick(w, topologyKeys...), LabelSelector: w.podSelector(pod)}
	if w.chance(0.2) {
		term.Namespaces = several(w, 2, func() string { return pick(w, namespaces...) })
	}
	if w.chance(0.2) {
		term.NamespaceSelector = &metav1.LabelSelector{}
		if w.chance(0.7) {
			term.NamespaceSelector.MatchExpressions = []metav1.LabelSelectorRequirement{w.labelRequirement("team", []string{"red", "blue"})}
		}
	}
	// The API server joins these keys to the selector; the scheduler reads only the result.
	if term.LabelSelector != nil && w.chance(0.2) {
		joined := metav1.LabelSelectorRequirement{Key: "revision", Operator: metav1.LabelSelectorOpIn, Values: []string{pod.Labels["revision"]}}
		if term.MatchLabelKeys = []string{joined.Key}; w.chance(0.5) {
			term.MatchLabelKeys, term.MismatchLabelKeys, joined.Operator = nil, term.MatchLabelKeys, metav1.LabelSelectorOpNotIn
		}
		term.LabelSelector.MatchExpressions = append(term.LabelSelector.MatchExpressions, joined)
	}
	return term
}

func (w *world) podTerms(pod *corev1.Pod) []corev1.PodAffinityTerm {
	return several(w, 2, func() corev1.PodAffinityTerm { return w.podTerm(pod) })
}

func (w *world) requirePods(pod *corev1.Pod, spec *corev1.PodSpec) {
	affinityOf(spec).PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution = w.podTerms(pod)
}

func (w *world) forbidPods(pod *corev1.Pod, spec *corev1.PodSpec) {
	affinityOf(spec).PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution = w.podTerms(pod)
}

func (w *world) preferPods(pod *corev1.Pod, spec *corev1.PodSpec) {
	affinity := affinityOf(spec)
	list := pick(w, &affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution, &affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	for _, term := range w.podTerms(pod) {
		*list = append(*list, corev1.WeightedPodAffinityTerm{Weight: pick(w, 100, 1+w.Int32N(100)), PodAffinityTerm: term})
	}
}

func (w *world) addSpread(pod *corev1.Pod, spec *corev1.PodSpec) {
	policy := func() *corev1.NodeInclusionPolicy {
		return pick(w, nil, ptr.To(corev1.NodeInclusionPolicyHonor), ptr.To(corev1.NodeInclusionPolicyIgnore))
	}
	spec.TopologySpreadConstraints = several(w, 3, func() corev1.TopologySpreadConstraint {
		c := corev1.TopologySpreadConstraint{
			TopologyKey: pick(w, topologyKeys...), MaxSkew: pick[int32](w, 1, 1, 2, 5), LabelSelector: w.podSelector(pod),
			WhenUnsatisfiable:  pick(w, corev1.DoNotSchedule, corev1.ScheduleAnyway),
			NodeAffinityPolicy: policy(), NodeTaintsPolicy: policy(),
		}
		if c.WhenUnsatisfiable == corev1.DoNotSchedule && w.chance(0.2) {
			c.MinDomains = ptr.To(1 + w.Int32N(5))
		}
		if w.chance(0.2) {
			c.MatchLabelKeys = []string{pick(w, "revision", "tier", "absent")}
		}
		return c
	})
}
