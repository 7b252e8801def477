package reported

import (
	"slices"

	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// Lacks returns the unlisted kinds to which these subjects refer, or with no subject the workloads that are short of pods.
func (c *Cluster) Lacks(subjects []kube.Ref) (lacked []*kinds.Kind) {
	var concerned []*workload
	for _, ref := range subjects {
		_, named := c.find(ref)
		concerned = append(concerned, named...)
	}
	if len(subjects) == 0 {
		concerned = slices.DeleteFunc(c.sortedWorkloads(), func(w *workload) bool { return w.shortfall() == 0 })
	}
	note := func(obj kinds.Object) {
		for _, kind := range podspec.ReferredKinds(obj, c.input.Unlisted) {
			if !slices.Contains(lacked, kind) {
				lacked = append(lacked, kind)
			}
		}
	}
	for _, w := range concerned {
		for _, pod := range w.pods {
			note(pod)
		}
		for _, controller := range w.controllers {
			if w.lacksPodsOf(controller) {
				note(controller)
			}
		}
	}
	return lacked
}
