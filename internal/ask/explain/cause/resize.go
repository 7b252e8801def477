package cause

import (
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// OfResize words why a running pod does not have what its spec requests, from the pod alone.
func OfResize(pod *v1.Pod, r *podspec.Resize) Cause {
	node, changed := pod.Spec.NodeName, r.Changed()
	state := "Deferred until " + node + " has room"
	if r.Infeasible {
		state = "Infeasible on " + node + ", and is not tried again"
	}
	c := Cause{Kind: Kubelet, Clause: "the pod runs with its earlier resources, because its resize is " + state}
	if len(changed) > 0 {
		c.Clause = fmt.Sprintf("the pod runs with %s, because its resize to %s is %s", amounts(r.Granted, changed), amounts(r.Wanted, changed), state)
		c.Details = append(c.Details, fmt.Sprintf("the scheduler counts %s for it when it places other pods", amounts(r.Counted, changed)))
	}
	if r.Message != "" {
		c.Details = append(c.Details, "the kubelet says: "+r.Message)
	}
	return c
}

func amounts(list v1.ResourceList, names []v1.ResourceName) string {
	var words []string
	for _, name := range names {
		words = append(words, fmt.Sprintf("%s %s", list.Name(name, ""), name))
	}
	return phrase.Series(words, "and")
}

// resizeOrigins tells of the pods whose resize bears on what a node lacks for this pod.
func resizeOrigins(p *problem.Problem) (origins []string) {
	const mostTold = 3
	short := problem.Where(p.Fit.Eligible(), func(c *problem.Class) bool { return c.Has(engine.TooLittleFree) })
	if len(short) == 0 {
		return nil
	}
	resizing := p.Resizing()
	for _, m := range short {
		for _, pod := range resizing[m.Node] {
			r := podspec.PendingResize(pod)
			var names []v1.ResourceName
			for _, name := range r.Changed() {
				if m.Like(&engine.Blocker{Kind: engine.TooLittleFree, Resource: name}) != nil {
					names = append(names, name)
				}
			}
			if len(names) > 0 && len(origins) < mostTold {
				origins = append(origins, fmt.Sprintf("pod %s/%s takes %s of %s: it runs with %s, and its resize to %s is %s",
					pod.Namespace, pod.Name, amounts(r.Counted, names), m.Node, amounts(r.Granted, names), amounts(r.Wanted, names), r.State()))
			}
		}
	}
	return origins
}
