package diagnose

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/admission"
)

// limitRangerNote is where the API server records what a LimitRange gave a pod.
const limitRangerNote = "kubernetes.io/limit-ranger"

// origins says where the pod got the rules that its manifest does not show.
func (t *trouble) origins() []admission.Origin {
	if t.command != "" {
		return nil
	}
	origins := t.admissionOrigins()
	note := func(format string, args ...any) {
		origins = append(origins, admission.Origin{Detail: fmt.Sprintf(format, args...)})
	}
	if t.pod != nil && t.outdated(t.pod) {
		note("the pod was made from an old revision of %s, not from its present template", title(t.workload.Ref))
	}
	if t.survey == nil {
		return origins
	}
	told := map[string]bool{}
	for _, group := range t.survey.groups {
		for _, b := range group[0].blockers {
			if told[identity(&b)] {
				continue
			}
			told[identity(&b)] = true
			switch {
			case b.Kind == engine.AntiAffinityOthers && len(b.Pods) > 0 && t.isPredecessor(b.Pods[0].Object()):
				note("the anti-affinity against %s is that of the old revision's pods", b.Selector)
			case b.Kind == engine.AntiAffinityOthers && len(b.Pods) > 0:
				if other := t.workloadOf(b.Pods[0].Object()); other.Ref != t.workload.Ref {
					note("the anti-affinity against %s belongs to %s in namespace %s", b.Selector, title(other.Ref), other.Namespace)
				}
			case b.Kind == engine.EnforcedAffinity && b.Requirement != nil:
				note("the scheduler's configuration adds the node affinity %s", engine.DescribeRequirement(b.Requirement))
			case b.Rule == engine.PodTopologySpread && b.Index < 0:
				note("the scheduler's configuration adds the spread by %s", b.TopologyKey)
			}
		}
	}
	return origins
}

// admissionOrigins admits the manifest again, and keeps what holds of the pod that exists.
func (t *trouble) admissionOrigins() []admission.Origin {
	var origins []admission.Origin
	var today *v1.Pod
	if template := t.admissionTemplate(); template != nil && (t.pod == nil || !t.outdated(t.pod)) {
		origins = filter(template.Origins(), func(o admission.Origin) bool { return o.Field != admission.FieldLimit || t.pod == nil })
		today, _ = template.Admit(metav1.ObjectMeta{Namespace: t.workload.Namespace, Name: t.workload.Name})
	}
	if t.pod == nil {
		return origins
	}
	if today != nil && !equality.Semantic.DeepEqual(requestsOf(&today.Spec), requestsOf(&t.pod.Spec)) {
		origins = filter(origins, func(o admission.Origin) bool { return o.Field != admission.FieldRequest })
	}
	note, ranged := strings.CutPrefix(t.pod.Annotations[limitRangerNote], "LimitRanger plugin set: ")
	if ranged && strings.Contains(note, "request") && !slices.ContainsFunc(origins, fromLimitRange) {
		requests := requestsOf(&t.pod.Spec)
		for _, name := range slices.Sorted(maps.Keys(requests)) {
			if amount := requests[name]; setsRequest(note, name) {
				origins = append(origins, admission.Origin{Field: admission.FieldRequest, Resource: name, Source: "LimitRange/", Detail: fmt.Sprintf(
					"a LimitRange, as it stood when the pod was created, brought its %s request to %s", name, &amount)})
			}
		}
	}
	return origins
}

func fromLimitRange(o admission.Origin) bool { return strings.HasPrefix(o.Source, "LimitRange/") }

// setsRequest reads a note such as "cpu, memory request for container web; cpu limit for container web".
func setsRequest(note string, name v1.ResourceName) bool {
	return slices.ContainsFunc(strings.Split(note, "; "), func(part string) bool {
		names, _, ok := strings.Cut(part, " request for ")
		return ok && slices.Contains(strings.Split(names, ", "), string(name))
	})
}

func (t *trouble) admissionTemplate() *admission.Template {
	obj := t.workload.Object
	if pod, ok := obj.(*v1.Pod); ok {
		obj = asWritten(pod)
	}
	if obj == nil || specOf(obj) == nil {
		return nil
	}
	return t.cluster.Admission().Template(&v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: t.workload.Namespace}, Spec: *specOf(obj)})
}

// asWritten returns a pod or a Job as its manifest has it, or as near to that as the cluster knows.
func asWritten(stored kinds.Object) kinds.Object {
	kind := kinds.Of(stored)
	written := kind.New()
	record := stored.GetAnnotations()[v1.LastAppliedConfigAnnotation]
	if json.Unmarshal([]byte(record), written) == nil && written.GetName() == stored.GetName() && len(specOf(written).Containers) > 0 {
		return written
	}
	written = kind.New()
	written.SetName(stored.GetName())
	written.SetNamespace(stored.GetNamespace())
	written.SetLabels(maps.Clone(stored.GetLabels()))
	switch stored := stored.(type) {
	case *v1.Pod:
		written.(*v1.Pod).Spec = *stored.Spec.DeepCopy()
	case *batchv1.Job:
		job := written.(*batchv1.Job)
		job.Spec = *stored.Spec.DeepCopy()
		if job.Spec.ManualSelector == nil || !*job.Spec.ManualSelector {
			job.Spec.Selector = nil
			dropJobLabels(job.Labels)
			dropJobLabels(job.Spec.Template.Labels)
		}
	}
	return written
}

// dropJobLabels removes the labels by which the API server ties pods to one Job.
func dropJobLabels(labels map[string]string) {
	for _, key := range []string{batchv1.ControllerUidLabel, batchv1.JobNameLabel, "controller-uid", "job-name"} {
		delete(labels, key)
	}
}

// placedAlike compares what admission gives two pods, and if asked their own rules too.
func placedAlike(a, b *v1.PodSpec, ownRules bool) bool {
	same := equality.Semantic.DeepEqual
	return same(requestsOf(a), requestsOf(b)) && same(a.NodeSelector, b.NodeSelector) &&
		(!ownRules || same(a.Affinity, b.Affinity) && same(a.Tolerations, b.Tolerations) && same(a.TopologySpreadConstraints, b.TopologySpreadConstraints))
}
