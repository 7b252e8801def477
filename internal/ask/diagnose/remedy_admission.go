package diagnose

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/admission"
	"github.com/berth-sched/berth/internal/text/suggest"
)

// admissionRemedies are for a workload whose pods are refused.
func (t *trouble) admissionRemedies() []remedy {
	if t.outcome != NotCreated || specOf(t.workload.Object) == nil {
		return nil
	}
	refusal, byQuota := errors.AsType[*admission.QuotaError](t.err)
	switch {
	case !byQuota:
		return slices.Concat(t.classRemedies(), t.limitRangeRemedies())
	case len(refusal.Unstated) > 0:
		return t.statingRemedies(refusal)
	}
	remedies := []remedy{t.raiseQuota(refusal)}
	for _, name := range slices.Sorted(maps.Keys(refusal.Requested)) {
		requested := v1.ResourceName(strings.TrimPrefix(string(name), v1.DefaultResourceRequestsPrefix))
		share := amountOf(requested, refusal.Hard[name]) / int64(max(t.workload.Wanted, 1))
		remedies = append(remedies, t.lowerRequest(specOf(t.workload.Object), requested, amountOf(requested, refusal.Hard[name]), share)...)
	}
	return remedies
}

// raiseQuota makes room for more and more pods.
func (t *trouble) raiseQuota(refusal *admission.QuotaError) remedy {
	names := slices.Sorted(maps.Keys(refusal.Requested))
	target := kube.Ref{Kind: kinds.ResourceQuota.Name, Namespace: t.workload.Namespace, Name: refusal.Quota}
	name := fmt.Sprintf("raise %v of %s", names, title(target))
	return remedy{name: name, cost: costTune - 5, strongest: shortfall(t.workload), dose: func(strength int) change {
		raised := v1.ResourceList{}
		var parts []string
		for _, name := range names {
			hard, more := refusal.Used[name].DeepCopy(), refusal.Requested[name].DeepCopy()
			more.Mul(int64(strength + 1))
			hard.Add(more)
			raised[name] = hard
			parts = append(parts, fmt.Sprintf("%s from %s to %s", name, new(refusal.Hard[name]), &hard))
		}
		return change{
			does:    fmt.Sprintf("raise the quota's %s", series(parts, "and")),
			givesUp: fmt.Sprintf("namespace %s may take more of the cluster", target.Namespace),
			target:  target, edit: func(obj kinds.Object) { maps.Copy(obj.(*v1.ResourceQuota).Spec.Hard, raised) },
		}
	}}
}

// modestAmounts are a start for containers that have never stated any.
var modestAmounts = v1.ResourceList{v1.ResourceCPU: resource.MustParse("100m"), v1.ResourceMemory: resource.MustParse("128Mi")}

// statingRemedies give containers the requests and limits that a quota insists on.
func (t *trouble) statingRemedies(refusal *admission.QuotaError) []remedy {
	does := "state " + describeUnstated(refusal)
	return []remedy{t.editPod(costRefine, does, "the amounts are a guess, so measure what the containers use", func(spec *v1.PodSpec) {
		for _, key := range slices.Backward(slices.Sorted(maps.Keys(refusal.Unstated))) {
			text, isLimit := strings.CutPrefix(string(key), "limits.")
			name := v1.ResourceName(strings.TrimPrefix(text, v1.DefaultResourceRequestsPrefix))
			for _, c := range containersOf(spec) {
				if !slices.Contains(refusal.Unstated[key], c.Name) {
					continue
				}
				list, amount := &c.Resources.Requests, modestAmounts[name]
				if request := c.Resources.Requests[name]; request.Cmp(amount) > 0 {
					amount = request
				}
				if isLimit {
					list = &c.Resources.Limits
				}
				setAmount(list, name, amount)
			}
		}
	})}
}

func setAmount(list *v1.ResourceList, name v1.ResourceName, amount resource.Quantity) {
	if *list == nil {
		*list = v1.ResourceList{}
	}
	(*list)[name] = amount
}

func describeUnstated(refusal *admission.QuotaError) string {
	var names, containers []string
	for name, lacking := range refusal.Unstated {
		names, containers = append(names, string(name)), append(containers, lacking...)
	}
	containers = distinct(containers)
	return fmt.Sprintf("%s for %s %s", series(distinct(names), "and"), agree(len(containers), "container", "containers"), some(containers))
}

// classRemedies are for a pod that names a class that does not exist.
func (t *trouble) classRemedies() (remedies []remedy) {
	mend := func(kind *kinds.Kind, name string, set func(*v1.PodSpec, string)) {
		if name == "" || t.cluster.Get(kind, "", name) != nil || !strings.Contains(t.message, name) {
			return
		}
		var known []string
		for _, class := range t.cluster.List(kind, "") {
			known = append(known, class.GetName())
		}
		if meant, ok := suggest.Nearest(name, known); ok {
			remedies = append(remedies, t.editPod(costSlip, fmt.Sprintf("change the %s to %s", kind, meant), "nothing, if that is the class that was meant",
				func(spec *v1.PodSpec) { set(spec, meant) }))
		}
		remedies = append(remedies, t.editPod(costRelax, fmt.Sprintf("do without the %s %s", kind, name), "whatever that class would give the pods",
			func(spec *v1.PodSpec) { set(spec, "") }))
	}
	spec := specOf(t.workload.Object)
	mend(kinds.PriorityClass, spec.PriorityClassName, func(spec *v1.PodSpec, name string) { spec.PriorityClassName = name })
	if spec.RuntimeClassName != nil {
		mend(kinds.RuntimeClass, *spec.RuntimeClassName, func(spec *v1.PodSpec, name string) {
			if spec.RuntimeClassName = &name; name == "" {
				spec.RuntimeClassName = nil
			}
		})
	}
	return remedies
}

// limitRangeRemedies bring the containers within the bounds of each LimitRange.
func (t *trouble) limitRangeRemedies() (remedies []remedy) {
	for _, bounds := range list[*v1.LimitRange](t.cluster, t.workload.Namespace) {
		does := "bring the containers' requests and limits within LimitRange " + bounds.Name
		remedies = append(remedies, t.editPod(costTune, does, "the containers get other amounts than they asked for", func(spec *v1.PodSpec) {
			for _, item := range bounds.Spec.Limits {
				for _, c := range containersOf(spec) {
					if item.Type == v1.LimitTypeContainer {
						clamp(&c.Resources, item)
					}
				}
			}
		}))
	}
	return remedies
}

func clamp(r *v1.ResourceRequirements, item v1.LimitRangeItem) {
	for _, list := range []v1.ResourceList{r.Requests, r.Limits} {
		for name, amount := range list {
			if most, bounded := item.Max[name]; bounded && amount.Cmp(most) > 0 {
				list[name] = most
			} else if least, bounded := item.Min[name]; bounded && amount.Cmp(least) < 0 {
				list[name] = least
			}
		}
	}
	// The default limit is given even to a container that requests more, which the server then refuses.
	for name, request := range r.Requests {
		if _, limited := r.Limits[name]; !limited && !item.Default.Name(name, "").IsZero() && request.Cmp(item.Default[name]) > 0 {
			setAmount(&r.Limits, name, request)
		}
	}
}
