package explain

import (
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
)

// withheld stands in for the diagnosis of a problem whose cause may be only that the cluster would not list some kinds.
func (e *Explainer) withheld(p *problem.Problem) (Diagnosis, bool) {
	obj := p.Workload.Object
	if p.Pod != nil {
		obj = p.Pod
	}
	var resources []string
	for _, kind := range podspec.ReferredKinds(obj, e.options.Unlisted) {
		resources = append(resources, kind.Resource)
	}
	if len(resources) == 0 || p.Step != "" {
		return Diagnosis{}, false
	}
	d := about(p.Workload.Ref, p.Pod)
	d.Outcome = problem.Unsupported
	d.lead("the pod depends on "+phrase.Some(resources)+", which you may not list, so berth cannot tell where it can run",
		"with no manifests and steps, explain tells what the cluster itself reports")
	return d, true
}
