package admission

import (
	"cmp"
	"iter"
	"maps"
	"reflect"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A Template admits pods that differ only in their metadata. The work on the spec is done once, and
// again only after a class or a LimitRange has changed.
type Template struct {
	chain    *Chain
	written  *v1.Pod
	revision uint64 // the chain's, when draft was made
	draft    draft
}

// A draft is what admission makes of a template. Its pods share its maps and slices.
type draft struct {
	pod      *v1.Pod
	unjoined v1.PodSpec // before label keys joined the selectors
	joined   []string   // those keys
	added    labels.Set // annotations that admission adds
	origins  []Origin

	// At most one of these is set.
	unresolved *denial         // a class is missing or contradicts the pod
	faults     field.ErrorList // the pod is invalid
	outOfRange *denial         // a LimitRange forbids it
}

// Template prepares for pods like this one, which must not change afterwards.
func (c *Chain) Template(pod *v1.Pod) *Template {
	return &Template{chain: c, written: pod}
}

// Origins says where the pods get what their manifest does not show.
func (t *Template) Origins() []Origin { return t.current().origins }

// Admit returns the pod that an API server would store for this metadata. The pod shares the maps and
// slices of its spec with its siblings: a caller may replace them, but not change them.
func (t *Template) Admit(meta metav1.ObjectMeta) (*v1.Pod, error) {
	d := t.current()
	if d.unresolved != nil {
		// These plugins run before the server has generated a name.
		return nil, forbidden(kinds.Pod, cmp.Or(meta.GenerateName, meta.Name), d.unresolved)
	}
	pod := new(*d.pod)
	pod.ObjectMeta = meta
	pod.Generation = 1
	if len(d.added) > 0 {
		pod.Annotations = d.pod.Annotations
		if !maps.Equal(meta.Annotations, t.written.Annotations) {
			pod.Annotations = labels.Merge(meta.Annotations, d.added)
		}
	}
	faults := d.faults
	if len(faults) == 0 && !identical(meta.Labels, t.written.Labels) {
		faults = d.relabel(pod)
	}
	if err := invalid(pod, faults); err != nil {
		return nil, err
	}
	denied := d.outOfRange
	if l := t.chain.ledgers[pod.Namespace]; denied == nil && l != nil {
		denied = l.afford(pod)
	}
	if denied != nil {
		return nil, forbidden(kinds.Pod, cmp.Or(meta.Name, meta.GenerateName), denied)
	}
	return pod, nil
}

func identical(a, b map[string]string) bool {
	return reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer()
}

// relabel redoes what depends on the labels that a pod has of its own, such as a StatefulSet's ordinal.
func (d *draft) relabel(pod *v1.Pod) field.ErrorList {
	for _, key := range d.joined {
		value, has := pod.Labels[key]
		if typical, had := d.pod.Labels[key]; has != had || value != typical {
			pod.Spec = d.unjoined
			joinLabelKeys(pod)
			break
		}
	}
	// Controllers build these values from valid names, so only their length can be wrong.
	const longestLabelValue = 63
	for _, value := range pod.Labels {
		if len(value) > longestLabelValue {
			var c checker
			c.labels(pod.Labels, metadataPath.Child("labels"))
			return c.errs
		}
	}
	return nil
}

func (t *Template) current() *draft {
	if t.revision != t.chain.revision {
		t.draft, t.revision = t.chain.prepare(t.written), t.chain.revision
	}
	return &t.draft
}

// prepare follows the server's order: defaults, mutating plugins, the registry, validation, validating plugins.
func (c *Chain) prepare(written *v1.Pod) draft {
	pod := written.DeepCopy()
	pod.TypeMeta = metav1.TypeMeta{APIVersion: kinds.Pod.APIVersion, Kind: kinds.Pod.Name}
	pod.Status = v1.PodStatus{Phase: v1.PodPending}
	d := draft{pod: pod}
	if d.faults = CheckLimits(pod); len(d.faults) > 0 {
		return d
	}
	d.origins = defaultPod(pod)
	c.applyLimitRanges(&d)
	if d.unresolved = c.applyPriority(&d); d.unresolved != nil {
		return d
	}
	tolerateOutages(&pod.Spec)
	if d.unresolved = c.applyRuntimeClass(&d); d.unresolved != nil {
		return d
	}
	if d.faults = CheckLimits(pod); len(d.faults) > 0 {
		return d
	}
	d.origins = append(d.origins, defaultPodLevelResources(pod)...)
	d.unjoined = pod.Spec
	d.joined = joinLabelKeys(pod)
	pod.Status.QOSClass = QOSClass(pod)
	if len(pod.Spec.SchedulingGates) > 0 {
		pod.Status.Conditions = []v1.PodCondition{{
			Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: v1.PodReasonSchedulingGated,
			Message: "Scheduling is blocked due to non-empty scheduling gates",
		}}
	}
	named := *pod
	if named.GenerateName == "" {
		fill(&named.Name, "template")
	}
	if d.faults = Validate(&named); len(d.faults) == 0 {
		d.outOfRange = c.checkPodLimits(pod)
	}
	return d
}

// joinLabelKeys adds the pod's values for matchLabelKeys and mismatchLabelKeys to copies of its
// selectors, and returns the keys.
func joinLabelKeys(pod *v1.Pod) (keys []string) {
	spec := &pod.Spec
	spec.Affinity = spec.Affinity.DeepCopy()
	spec.TopologySpreadConstraints = (&v1.PodSpec{TopologySpreadConstraints: spec.TopologySpreadConstraints}).DeepCopy().TopologySpreadConstraints
	join := func(selector *metav1.LabelSelector, operator metav1.LabelSelectorOperator, labelKeys []string) {
		keys = append(keys, labelKeys...)
		for _, key := range labelKeys {
			if value, ok := pod.Labels[key]; ok && selector != nil {
				selector.MatchExpressions = append(selector.MatchExpressions,
					metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
			}
		}
	}
	for term := range podAffinityTerms(spec) {
		join(term.LabelSelector, metav1.LabelSelectorOpIn, term.MatchLabelKeys)
		join(term.LabelSelector, metav1.LabelSelectorOpNotIn, term.MismatchLabelKeys)
	}
	for _, constraint := range spec.TopologySpreadConstraints {
		join(constraint.LabelSelector, metav1.LabelSelectorOpIn, constraint.MatchLabelKeys)
	}
	return keys
}

// podAffinityTerms yields every term, required or preferred, of affinity and of anti-affinity.
func podAffinityTerms(spec *v1.PodSpec) iter.Seq[v1.PodAffinityTerm] {
	return func(yield func(v1.PodAffinityTerm) bool) {
		if spec.Affinity == nil {
			return
		}
		for _, affinity := range [...]*v1.PodAffinity{spec.Affinity.PodAffinity, (*v1.PodAffinity)(spec.Affinity.PodAntiAffinity)} {
			if affinity == nil {
				continue
			}
			for _, term := range affinity.RequiredDuringSchedulingIgnoredDuringExecution {
				if !yield(term) {
					return
				}
			}
			for _, preferred := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
				if !yield(preferred.PodAffinityTerm) {
					return
				}
			}
		}
	}
}

// readmitPod restores what admission gave a pod and a manifest that is applied again lacks.
func readmitPod(old, pod *v1.Pod) {
	fill(&pod.Spec.Priority, old.Spec.Priority)
	fill(&pod.Spec.PreemptionPolicy, old.Spec.PreemptionPolicy)
	if !same(old.Spec.Resources, pod.Spec.Resources) {
		defaultPodLevelResources(pod)
	}
	if !same(old.Spec.Tolerations, pod.Spec.Tolerations) {
		tolerateOutages(&pod.Spec)
	}
}
