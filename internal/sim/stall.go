package sim

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
)

// stalled says what a settled workload still waits for, if it is not where its spec would have it.
func (c *Cluster) stalled(o *owner) Finding {
	if o.obj == nil || o.obj.GetDeletionTimestamp() != nil {
		return Finding{}
	}
	switch obj := o.obj.(type) {
	case *appsv1.Deployment:
		if len(o.children) > 1 || len(o.children) == 1 && o.children[0].terminating > 0 {
			return c.rolloutOf(o, obj).stalled()
		}
	case *appsv1.StatefulSet:
		return c.rosterOf(o, obj).stalled()
	case *appsv1.DaemonSet:
		return c.stalledDaemonSet(o, c.coverageOf(o, obj))
	}
	return Finding{}
}

func (r *rollout) stalled() Finding {
	old := sumOf(r.old, setSize)
	switch leaving := sumOf(r.old, func(set *owner) int { return set.terminating }); {
	case r.deployment.Spec.Paused:
		return Finding{}
	case r.recreates() && leaving > 0 && r.replicas > 0 && (r.current == nil || setSize(r.current) == 0):
		p := firstUnavailable(r.old...)
		return r.c.stall(leaving, p, "the rollout makes no new pod until every old one is gone")
	case old == 0 || r.current == nil:
		return Finding{}
	}
	progress := fmt.Sprintf("the rollout is stuck with %d of %d new pods available and %d old left (maxSurge %d, maxUnavailable %d)",
		r.current.available, r.replicas, old, r.maxSurge, r.maxUnavailable)
	if r.c.refused[r.current] != nil {
		return Finding{Kind: Stalled, Count: old, Message: progress + ": it waits for a new pod, which admission refuses"}
	}
	return r.c.stall(old, cmp.Or(firstUnavailable(r.current), r.c.halted[r.current], firstUnavailable(r.old...)), progress)
}

func (r roster) stalled() Finding {
	gap, blocked := r.firstGap()
	blocker := r.pods[gap]
	if !blocked {
		i, _ := r.condemnedUnavailable.Min()
		blocker = r.pods[i]
	}
	outdated := len(highest(r.outdated, r.firstUpdated(), math.MaxInt))
	switch {
	case blocker == nil || blocker.is(available): // Another finding tells why a pod is missing.
		return Finding{}
	case r.ordered() && r.vacant.Len() > one(blocker.is(finished)):
		missing := r.vacant.Len() - one(blocker.is(finished))
		return r.c.stall(missing, blocker, fmt.Sprintf("%s not created, because pods start in order", countPods(missing)))
	case r.condemnedActive.Len() > 0:
		return r.c.stall(r.condemnedActive.Len(), blocker, fmt.Sprintf("the scale-down is stuck with %s to go", countPods(r.condemnedActive.Len())))
	}
	if outdated += len(highest(r.staleAndDown, r.firstUpdated(), math.MaxInt)); outdated == 0 {
		return Finding{}
	}
	f := r.c.stall(outdated, blocker, fmt.Sprintf("the rollout is stuck with %s to update", countPods(outdated)))
	if blocker.is(active) && blocker.obj.Labels[revisionLabel] != r.latest && r.ordered() {
		f.Message += "; that pod has an old template, and is replaced only if you delete it"
	}
	return f
}

func (c *Cluster) stalledDaemonSet(o *owner, v *coverage) Finding {
	left := v.replaceable.Len()
	if v.surges {
		left += v.disturbed
	}
	if !v.rolling || left == 0 {
		return Finding{}
	}
	progress := fmt.Sprintf("the rollout is stuck with %s to update", countPods(left))
	if c.refused[o] != nil {
		return Finding{Kind: Stalled, Count: left, Message: progress + ": it waits for a new pod, which admission refuses"}
	}
	return c.stall(left, firstUnavailable(o), progress)
}

// firstUnavailable returns the oldest pod of the owners that is neither available nor finished, or nil.
func firstUnavailable(owners ...*owner) *pod {
	var pods []*pod
	for _, o := range owners {
		pods = append(pods, keep(o.pods, func(p *pod) bool { return !p.is(available | finished) })...)
	}
	if len(pods) == 0 {
		return nil
	}
	return slices.MinFunc(pods, byBirth)
}

func (c *Cluster) stall(count int, awaited *pod, progress string) Finding {
	f := Finding{Kind: Stalled, Count: count, Message: progress}
	if awaited == nil || awaited.obj == nil {
		return f
	}
	var state string
	switch {
	case awaited.is(finished):
		state = "has failed"
	case awaited.is(terminating):
		state = fmt.Sprintf("stays Terminating on node %s", awaited.node.name)
	case awaited.unreachable:
		state = fmt.Sprintf("is on node %s, which is down", awaited.node.name)
	case awaited.is(unstarted):
		state = "is " + string(c.whyWaiting(awaited).Outcome)
	default:
		state = "is not ready"
	}
	f.Pod, f.Message = awaited.obj, fmt.Sprintf("%s: it waits for %s, which %s", progress, awaited.obj.Name, state)
	return f
}
