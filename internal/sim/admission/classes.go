package admission

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// defaultPriorityClass returns the global default. Should a cluster have several, the lowest counts.
func (c *Chain) defaultPriorityClass() (lowest *schedulingv1.PriorityClass) {
	for _, name := range keys(c.priorityClasses) {
		if class := c.priorityClasses[name]; class.GlobalDefault && (lowest == nil || class.Value < lowest.Value) {
			lowest = class
		}
	}
	return lowest
}

func (c *Chain) applyPriority(d *prototype) *denial {
	spec := &d.pod.Spec
	deny := func(format string, args ...any) *denial {
		return deniedByClass(kinds.PriorityClass, spec.PriorityClassName, format, args...)
	}
	class := c.priorityClasses[spec.PriorityClassName]
	value, system := kube.SystemPriority(spec.PriorityClassName)
	switch {
	case spec.PriorityClassName == "":
		if class = c.defaultPriorityClass(); class != nil {
			spec.PriorityClassName = class.Name
			d.origins = append(d.origins, Origin{
				Field: FieldPriority, From: SourcePriorityClass, Name: class.Name,
				Detail: fmt.Sprintf("PriorityClass %s is the global default, and gives priority %d", class.Name, class.Value),
			})
		}
	case class == nil && !system:
		return deny("no PriorityClass with name %s was found", spec.PriorityClassName)
	}
	policy := v1.PreemptLowerPriority
	if class != nil {
		value = class.Value
		if class.PreemptionPolicy != nil {
			policy = *class.PreemptionPolicy
		}
	}
	spec.Priority = cmp.Or(spec.Priority, &value)
	spec.PreemptionPolicy = cmp.Or(spec.PreemptionPolicy, &policy)
	const contradiction = "must not be provided in pod spec; priority admission controller computed %v from the given PriorityClass name"
	if *spec.Priority != value {
		return deny("the integer value of priority (%d) "+contradiction, *spec.Priority, value)
	}
	if *spec.PreemptionPolicy != policy {
		return deny("the string value of PreemptionPolicy (%s) "+contradiction, *spec.PreemptionPolicy, policy)
	}
	return nil
}

// addDefaultTolerations lets a pod stay five minutes on a node that is not ready or unreachable.
func addDefaultTolerations(spec *v1.PodSpec) {
	for _, key := range [...]string{v1.TaintNodeNotReady, v1.TaintNodeUnreachable} {
		// The plugin looks at neither the operator nor the value.
		mentions := func(t v1.Toleration) bool {
			return (t.Key == key || t.Key == "") && (t.Effect == v1.TaintEffectNoExecute || t.Effect == "")
		}
		if !slices.ContainsFunc(spec.Tolerations, mentions) {
			spec.Tolerations = append(slices.Clip(spec.Tolerations),
				v1.Toleration{Key: key, Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoExecute, TolerationSeconds: new(int64(300))})
		}
	}
}

func (c *Chain) applyRuntimeClass(d *prototype) *denial {
	spec := &d.pod.Spec
	const strayOverhead = "pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead"
	deny := func(format string, args ...any) *denial {
		return deniedByClass(kinds.RuntimeClass, ptr.Deref(spec.RuntimeClassName, ""), format, args...)
	}
	if spec.RuntimeClassName == nil {
		if len(spec.Overhead) > 0 {
			return deny(strayOverhead)
		}
		return nil
	}
	class := c.runtimeClasses[*spec.RuntimeClassName]
	if class == nil {
		return deny("pod rejected: RuntimeClass %q not found", *spec.RuntimeClassName)
	}
	record := func(o Origin, what string) {
		o.From, o.Name, o.Detail = SourceRuntimeClass, class.Name, "RuntimeClass "+class.Name+" adds "+what
		d.origins = append(d.origins, o)
	}
	switch {
	case class.Overhead == nil && len(spec.Overhead) > 0:
		return deny(strayOverhead)
	case class.Overhead == nil:
	case len(spec.Overhead) > 0 && !same(spec.Overhead, class.Overhead.PodFixed):
		return deny("pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead")
	default:
		for _, name := range kube.FillResources(&spec.Overhead, class.Overhead.PodFixed) {
			record(Origin{Field: FieldOverhead, Resource: name}, fmt.Sprintf("an overhead of %s %s", name, amount(spec.Overhead, name)))
		}
	}
	if class.Scheduling == nil {
		return nil
	}
	selector := class.Scheduling.NodeSelector
	for _, key := range keys(selector) {
		if own, ok := spec.NodeSelector[key]; ok && own != selector[key] {
			return deny("conflict: runtimeClass.scheduling.nodeSelector[%s] = %s; pod.spec.nodeSelector[%s] = %s", key, selector[key], key, own)
		}
	}
	if len(selector) > 0 {
		spec.NodeSelector = labels.Merge(spec.NodeSelector, selector)
		record(Origin{Field: FieldNodeSelector, NodeSelector: selector}, "the node selector "+labels.Set(selector).String())
	}
	if len(class.Scheduling.Tolerations) > 0 {
		record(Origin{Field: FieldTolerations}, "tolerations")
	}
	spec.Tolerations = withoutRedundant(slices.Concat(spec.Tolerations, class.Scheduling.Tolerations))
	return nil
}

// withoutRedundant drops each toleration that another covers. Of equal ones, the first stays.
func withoutRedundant(all []v1.Toleration) (kept []v1.Toleration) {
	for i, t := range all {
		covered := func(other v1.Toleration) bool { return covers(other, t) }
		coveredByWider := func(other v1.Toleration) bool { return covers(other, t) && !same(other, t) }
		if !slices.ContainsFunc(kept, covered) && !slices.ContainsFunc(all[i+1:], coveredByWider) {
			kept = append(kept, t)
		}
	}
	return kept
}

// covers reports whether wide tolerates every taint that narrow does, for at least as long.
func covers(wide, narrow v1.Toleration) bool {
	exists := wide.Operator == v1.TolerationOpExists
	key := wide.Key == narrow.Key || wide.Key == "" && exists
	value := exists || narrow.Operator == v1.TolerationOpEqual && wide.Value == narrow.Value
	effect := wide.Effect == narrow.Effect || wide.Effect == ""
	lasts := wide.TolerationSeconds == nil || narrow.TolerationSeconds != nil && *narrow.TolerationSeconds <= *wide.TolerationSeconds
	return same(wide, narrow) || key && value && effect && lasts
}
