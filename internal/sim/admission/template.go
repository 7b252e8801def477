package admission

import (
	"cmp"
	"maps"
	"reflect"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	podresource "k8s.io/component-helpers/resource"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/defaults"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/podsecurity"
	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/kube/validation"
)

// A Template admits pods that differ only in their metadata. The work on the spec is done once, and
// again only after a class, a LimitRange or a Pod Security level has changed.
type Template struct {
	chain     *Chain
	written   *v1.Pod
	revision  uint64 // the chain's, when prototype was made
	prototype prototype
}

// A prototype is what admission makes of a template. Its pods share its maps and slices.
type prototype struct {
	pod          *v1.Pod
	mergedKeys   []string    // the matchLabelKeys and mismatchLabelKeys, which are merged into the selectors
	unmerged     *v1.PodSpec // before that, if there are any
	mergesSpread bool        // the release merges those of spread constraints too
	added        labels.Set  // annotations that admission adds
	origins      []Origin

	// At most one of these is set.
	unresolved *denial         // a class is missing or contradicts the pod
	errs       field.ErrorList // the pod is invalid
	disallowed *denial         // a LimitRange or Pod Security forbids it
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
	if denied := cmp.Or(t.chain.checkServiceAccount(d.pod), d.unresolved); denied != nil {
		// These plugins run before the server has generated a name.
		return nil, forbidden(kinds.Pod, cmp.Or(meta.GenerateName, meta.Name), denied)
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
	errs := d.errs
	if len(errs) == 0 && !identical(meta.Labels, t.written.Labels) {
		errs = d.relabel(pod)
	}
	if err := invalid(pod, errs); err != nil {
		return nil, err
	}
	denied := d.disallowed
	if q := t.chain.quotas[pod.Namespace]; denied == nil && q != nil {
		denied = q.check(pod)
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
func (d *prototype) relabel(pod *v1.Pod) field.ErrorList {
	for _, key := range d.mergedKeys {
		value, has := pod.Labels[key]
		if typical, had := d.pod.Labels[key]; has != had || value != typical {
			pod.Spec = *d.unmerged
			d.mergeLabelKeys(pod)
			break
		}
	}
	// Controllers build these values from valid names, so only their length can be wrong.
	const longestLabelValue = 63
	for _, value := range pod.Labels {
		if len(value) > longestLabelValue {
			return validation.ValidateLabels(pod.Labels)
		}
	}
	return nil
}

func (t *Template) current() *prototype {
	if t.revision != t.chain.revision {
		t.prototype, t.revision = t.chain.prepare(t.written), t.chain.revision
	}
	return &t.prototype
}

// prepare follows the server's order: defaults, mutating plugins, the registry, validation, validating plugins.
// The pod shares much with the written one, so a plugin replaces what it changes.
func (c *Chain) prepare(written *v1.Pod) prototype {
	pod := defaults.Copy(written)
	pod.TypeMeta = metav1.TypeMeta{APIVersion: kinds.Pod.APIVersion, Kind: kinds.Pod.Name}
	pod.Status = v1.PodStatus{Phase: v1.PodPending}
	d := prototype{pod: pod, mergesSpread: c.release.Has(release.MergesSpreadKeys)}
	if d.errs = validation.CheckLimits(pod); len(d.errs) > 0 {
		return d
	}
	defaults.Set(pod)
	d.origins = originsOfDefaults(&written.Spec, &pod.Spec)
	lateDefaults := c.release.Has(release.LatePodLevelDefaults)
	if !lateDefaults {
		d.notePodLimits(defaults.SetPodLevelRequests(pod))
	}
	c.applyLimitRanges(&d)
	if d.unresolved = c.applyPriority(&d); d.unresolved != nil {
		return d
	}
	addDefaultTolerations(&pod.Spec)
	if d.unresolved = c.applyRuntimeClass(&d); d.unresolved != nil {
		return d
	}
	if filled := c.security.filled[pod.Namespace]; filled != 0 {
		pod.Spec.SecurityContext = pod.Spec.SecurityContext.DeepCopy()
		podsecurity.Fill(&pod.Spec, filled)
	}
	if d.errs = validation.CheckLimits(pod); len(d.errs) > 0 {
		return d
	}
	if lateDefaults {
		d.notePodLimits(defaults.SetPodLevelResources(pod))
	}
	if d.mergedKeys = labelKeys(&pod.Spec); len(d.mergedKeys) > 0 {
		d.unmerged = new(pod.Spec)
		d.mergeLabelKeys(pod)
	}
	pod.Status.QOSClass = kube.QOSClass(pod)
	if pod.Spec.Resources != nil && !podresource.IsPodLevelResourcesSet(pod) && c.release.Has(release.EmptyResourcesAreBestEffort) {
		pod.Status.QOSClass = v1.PodQOSBestEffort
	}
	if len(pod.Spec.SchedulingGates) > 0 {
		pod.Status.Conditions = []v1.PodCondition{{
			Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: v1.PodReasonSchedulingGated,
			Message: "Scheduling is blocked due to non-empty scheduling gates",
		}}
	}
	named := pod
	if pod.Name == "" && pod.GenerateName == "" {
		named = new(*pod)
		named.Name = "template"
	}
	if d.errs = validation.Validate(named); len(d.errs) == 0 {
		d.disallowed = cmp.Or(c.checkPodLimits(pod), c.checkPodSecurity(pod))
	}
	return d
}

// notePodLimits notes the pod-level requests that were taken from the pod's own limits.
func (d *prototype) notePodLimits(names []v1.ResourceName) {
	for _, name := range names {
		d.origins = append(d.origins, requestFromLimit("the pod", d.pod.Spec.Resources.Limits, name))
	}
}

// mergeLabelKeys adds the pod's values for matchLabelKeys and mismatchLabelKeys to copies of its selectors.
func (d *prototype) mergeLabelKeys(pod *v1.Pod) {
	spec := &pod.Spec
	spec.Affinity = spec.Affinity.DeepCopy()
	spec.TopologySpreadConstraints = (&v1.PodSpec{TopologySpreadConstraints: spec.TopologySpreadConstraints}).DeepCopy().TopologySpreadConstraints
	merge := func(selector *metav1.LabelSelector, operator metav1.LabelSelectorOperator, keys []string) {
		for _, key := range keys {
			if value, ok := pod.Labels[key]; ok && selector != nil {
				selector.MatchExpressions = append(selector.MatchExpressions,
					metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
			}
		}
	}
	for term := range kube.PodAffinityTerms(spec) {
		merge(term.LabelSelector, metav1.LabelSelectorOpIn, term.MatchLabelKeys)
		merge(term.LabelSelector, metav1.LabelSelectorOpNotIn, term.MismatchLabelKeys)
	}
	for _, constraint := range spec.TopologySpreadConstraints {
		if d.mergesSpread {
			merge(constraint.LabelSelector, metav1.LabelSelectorOpIn, constraint.MatchLabelKeys)
		}
	}
}

func labelKeys(spec *v1.PodSpec) (keys []string) {
	for term := range kube.PodAffinityTerms(spec) {
		keys = append(append(keys, term.MatchLabelKeys...), term.MismatchLabelKeys...)
	}
	for _, constraint := range spec.TopologySpreadConstraints {
		keys = append(keys, constraint.MatchLabelKeys...)
	}
	return keys
}

// readmitPod restores what admission gave a pod, which its manifest lacks when it is applied again.
func readmitPod(old, pod *v1.Pod) {
	pod.Spec.Priority = cmp.Or(pod.Spec.Priority, old.Spec.Priority)
	pod.Spec.PreemptionPolicy = cmp.Or(pod.Spec.PreemptionPolicy, old.Spec.PreemptionPolicy)
	// The stored pod has the defaults of whichever release made it.
	for _, complete := range []func(*v1.Pod) []v1.ResourceName{defaults.SetPodLevelRequests, defaults.SetPodLevelResources} {
		if !same(old.Spec.Resources, pod.Spec.Resources) {
			complete(pod)
		}
	}
	if !same(old.Spec.Tolerations, pod.Spec.Tolerations) {
		addDefaultTolerations(&pod.Spec)
	}
}
