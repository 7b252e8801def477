package problem

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/admission"
)

// AdmissionTemplate returns what admission makes of the workload's manifest today, or nil if the cluster does not hold that.
func (p *Problem) AdmissionTemplate() *admission.Template {
	obj := p.Workload.Object
	if pod, ok := obj.(*v1.Pod); ok {
		obj = podspec.AsWritten(pod)
	}
	if podspec.Of(obj) == nil {
		return nil
	}
	return p.Cluster.Admission().Template(&v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: p.Workload.Namespace}, Spec: *podspec.Of(obj)})
}

// AdmissionOrigins says what admission gave the pod. It admits the manifest again, and keeps what is true of the pod that exists.
func (p *Problem) AdmissionOrigins() []admission.Origin {
	var origins []admission.Origin
	var today *v1.Pod
	if template := p.AdmissionTemplate(); template != nil && (p.Pod == nil || !p.IsOutdated(p.Pod)) {
		origins = lists.Filter(template.Origins(), func(o admission.Origin) bool {
			// Devices and huge pages are meant to be asked for by their limit.
			usual := o.From == admission.SourceLimit && (kube.IsExtended(o.Resource) || kube.IsHugePages(o.Resource))
			return !usual && (o.Field != admission.FieldLimit || p.Pod == nil)
		})
		today, _ = template.Admit(metav1.ObjectMeta{Namespace: p.Workload.Namespace, Name: p.Workload.Name})
	}
	if p.Pod == nil {
		return origins
	}
	if today != nil && !equality.Semantic.DeepEqual(podspec.Requests(&today.Spec), podspec.Requests(&p.Pod.Spec)) {
		origins = lists.Filter(origins, func(o admission.Origin) bool { return o.Field != admission.FieldRequest })
	}
	if slices.ContainsFunc(origins, func(o admission.Origin) bool { return o.From == admission.SourceLimitRange }) {
		return origins
	}
	requests := podspec.Requests(&p.Pod.Spec)
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if amount := requests[name]; admission.LimitRangeSetRequest(p.Pod, name) {
			origins = append(origins, admission.Origin{Field: admission.FieldRequest, Resource: name, From: admission.SourceLimitRange, Detail: fmt.Sprintf(
				"a LimitRange, as it stood when the pod was created, brought its %s request to %s", name, &amount)})
		}
	}
	return origins
}
