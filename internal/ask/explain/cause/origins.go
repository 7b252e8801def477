package cause

import (
	"fmt"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// Origins words where the pod got the rules that its manifest does not show.
func Origins(p *problem.Problem) (origins []string) {
	if p.Step != "" {
		return nil
	}
	for _, origin := range p.AdmissionOrigins() {
		origins = append(origins, origin.Detail)
	}
	note := func(format string, args ...any) { origins = append(origins, fmt.Sprintf(format, args...)) }
	if mutations := p.Cluster.Mutations(p.Workload.Ref); mutations != "" {
		note("something in the cluster, such as a webhook, gives the pods %s", mutations)
	}
	if p.Pod != nil && p.IsOutdated(p.Pod) {
		note("the pod was made from an old revision of %s, not from its present template", phrase.Object(p.Workload.Ref))
	}
	if p.Fit == nil {
		return origins
	}
	origins = append(origins, resizeOrigins(p)...)
	told := map[string]bool{}
	for _, group := range p.Fit.Groups {
		for _, b := range group[0].Blockers {
			if told[problem.Identity(&b)] {
				continue
			}
			told[problem.Identity(&b)] = true
			switch {
			case b.Kind == engine.AntiAffinityOthers && len(b.Pods) > 0 && p.IsOldPod(b.Pods[0].Object()):
				note("the anti-affinity against %s is that of the old revision's pods", b.Selector)
			case b.Kind == engine.AntiAffinityOthers && len(b.Pods) > 0:
				if other := p.WorkloadOf(b.Pods[0].Object()); other.Ref != p.Workload.Ref {
					note("the anti-affinity against %s belongs to %s in namespace %s", b.Selector, phrase.Object(other.Ref), other.Namespace)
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
