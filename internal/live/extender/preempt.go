package extender

import (
	"context"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// Preempts reports whether any of the extenders has a say in preemption.
func (c Chain) Preempts() bool {
	return slices.ContainsFunc(c, func(x *Client) bool { return x.PreemptVerb != "" })
}

// Preempt lets each extender in turn drop candidates, and change their victims.
func (c Chain) Preempt(ctx context.Context, pod *v1.Pod, offered engine.Candidates) *engine.PreemptionAnswer {
	answer := &engine.PreemptionAnswer{Offered: offered, Kept: offered}
	for _, x := range c {
		if x.PreemptVerb == "" || len(answer.Kept) == 0 {
			continue
		}
		if kept, err := x.preempt(ctx, pod, answer.Kept); err == nil {
			answer.Kept = kept
		} else if !x.Ignores(pod, err) {
			return &engine.PreemptionAnswer{Err: err}
		}
	}
	return answer
}

func (x *Client) preempt(ctx context.Context, pod *v1.Pod, offered engine.Candidates) (engine.Candidates, error) {
	result, err := call[extenderv1.ExtenderPreemptionResult](ctx, x, x.PreemptVerb, x.preemptionArgs(pod, offered))
	if err != nil {
		return nil, err
	}
	kept := engine.Candidates{}
	for _, node := range slices.Sorted(maps.Keys(result.NodeNameToMetaVictims)) {
		candidate, ok := offered[node]
		if !ok {
			return nil, fmt.Errorf("nodeinfo not found for node name %q", node)
		}
		chosen := ptr.Deref(result.NodeNameToMetaVictims[node], extenderv1.MetaVictims{})
		candidate.Victims, candidate.BudgetsBroken = nil, int(chosen.NumPDBViolations)
		for _, victim := range chosen.Pods {
			at := slices.IndexFunc(candidate.Pods, func(p *v1.Pod) bool { return victim != nil && string(p.UID) == victim.UID })
			if at < 0 {
				return nil, fmt.Errorf("extender: %s claims to preempt pod (UID: %v) on node: %s, but the pod is not found on that node", x.URLPrefix, victim, node)
			}
			candidate.Victims = append(candidate.Victims, candidate.Pods[at])
		}
		if len(candidate.Victims) > 0 {
			kept[node] = candidate
		} else if !x.Ignorable {
			return nil, engine.NoVictimsError(node)
		}
	}
	return kept, nil
}

func (x *Client) preemptionArgs(pod *v1.Pod, candidates engine.Candidates) *extenderv1.ExtenderPreemptionArgs {
	whole, byUID := map[string]*extenderv1.Victims{}, map[string]*extenderv1.MetaVictims{}
	for node, c := range candidates {
		whole[node] = &extenderv1.Victims{Pods: c.Victims, NumPDBViolations: int64(c.BudgetsBroken)}
		byUID[node] = &extenderv1.MetaVictims{NumPDBViolations: int64(c.BudgetsBroken)}
		for _, victim := range c.Victims {
			byUID[node].Pods = append(byUID[node].Pods, &extenderv1.MetaPod{UID: string(victim.UID)})
		}
	}
	if x.NodeCacheCapable {
		return &extenderv1.ExtenderPreemptionArgs{Pod: pod, NodeNameToMetaVictims: byUID}
	}
	return &extenderv1.ExtenderPreemptionArgs{Pod: pod, NodeNameToVictims: whole}
}
