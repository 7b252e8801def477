package sim

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kubelet"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// sharedConditions are those of every pod that is scheduled or started at one instant.
type sharedConditions struct {
	at                 metav1.Time
	scheduled, running []v1.PodCondition
}

func (c *Cluster) conditions() *sharedConditions {
	if now := c.clock.now(); c.shared == nil || !c.shared.at.Equal(&now) {
		c.shared = &sharedConditions{at: now}
		for _, kind := range []v1.PodConditionType{v1.PodScheduled, v1.PodInitialized, v1.ContainersReady, v1.PodReady} {
			c.shared.running = append(c.shared.running, v1.PodCondition{Type: kind, Status: v1.ConditionTrue, LastTransitionTime: now})
		}
		c.shared.scheduled = c.shared.running[:1:1]
	}
	return c.shared
}

// startPods offers each kubelet the pods that name its node and have not started.
func (c *Cluster) startPods() {
	for _, p := range c.starting.take(byBirth) {
		if !p.is(unstarted) || p.node.obj == nil || p.unreachable || c.err != nil {
			continue
		}
		// A start time says that the kubelet of a real cluster has admitted the pod.
		if p.obj.Status.StartTime == nil && !c.admit(p) {
			continue
		}
		if c.awaitedClaim(p) != "" {
			continue
		}
		if kube.PodCondition(p.obj, v1.PodScheduled) == nil && p.obj.Status.StartTime == nil {
			c.decide(p, Decision{Outcome: Scheduled, Reason: ReasonNodeName})
		}
		state := p.podState
		state.obj = shallowCopy(p.obj)
		c.launch(p, state)
	}
}

// admit puts a pod through its kubelet's checks, and fails it or those that must make room for it.
func (c *Cluster) admit(p *pod) bool {
	victims, rejection := c.veto(p.obj, p.node)
	if rejection != nil {
		state := p.podState
		state.obj = shallowCopy(p.obj)
		c.reject(p, state, rejection)
		return false
	}
	for _, obj := range victims {
		victim := c.pods.get(keyOf(obj))
		obj = shallowCopy(c.disrupt(victim, kubelet.PreemptedReason, kubelet.PreemptedMessage))
		fail(obj, kubelet.PreemptedReason, kubelet.PreemptedMessage)
		c.updatePod(victim, obj)
	}
	return true
}

// veto asks a node's kubelet about a pod, and changes nothing.
func (c *Cluster) veto(obj *v1.Pod, n *node) ([]*v1.Pod, *kubelet.Rejection) {
	var admitted []*v1.Pod
	for _, p := range n.sortedPods() {
		if p.obj != obj && !p.is(finished) && (hasStarted(p.obj) || p.obj.Status.StartTime != nil) {
			admitted = append(admitted, p.obj)
		}
	}
	return kubelet.Admit(n.obj, admitted, obj)
}

// skipsKubeletCheck reports whether a profile could choose a node whose kubelet has no room for the pod.
func skipsKubeletCheck(p engine.Profile) bool {
	rules := []string{engine.NodeResourcesFit, engine.NodeAffinity, engine.NodePorts, engine.TaintToleration}
	return len(p.Fit.IgnoredResources)+len(p.Fit.IgnoredResourceGroups) > 0 ||
		slices.ContainsFunc(rules, func(rule string) bool { return !slices.Contains(p.Filters, rule) })
}

// launchScheduled starts a pod for which the scheduler has made all of the kubelet's costly checks.
func (c *Cluster) launchScheduled(p *pod, state podState, n *node) {
	if rejection := kubelet.AdmitScheduled(n.obj, state.obj); rejection != nil {
		c.reject(p, state, rejection)
		return
	}
	c.launch(p, state)
}

// launch starts a pod. The object in state is a copy that nobody has seen yet.
func (c *Cluster) launch(p *pod, state podState) {
	shared := c.conditions()
	state.obj.Status = v1.PodStatus{
		Phase: v1.PodRunning, QOSClass: state.obj.Status.QOSClass, Conditions: shared.running, StartTime: &shared.at,
	}
	if p.owner != nil {
		if wait := seconds(minReadySeconds(p.owner.obj)); wait > 0 {
			state.warming = true
			p.warmUp = c.after(wait, func() {
				warm := p.podState
				warm.warming = false
				c.changePod(p, warm)
			})
		}
	}
	c.changePod(p, state)
}

// reject fails a pod. The object in state is a copy that nobody has seen yet.
func (c *Cluster) reject(p *pod, state podState, rejection *kubelet.Rejection) {
	c.decide(p, Decision{Outcome: Rejected, Node: state.obj.Spec.NodeName, Reason: rejection.Reason, Message: rejection.Message})
	fail(state.obj, rejection.Reason, rejection.Message)
	state.vetoed = true
	c.changePod(p, state)
	if o := p.owner; o != nil {
		assign(&c.journal, &o.rejections, o.rejections.add(p, c.history.step))
	}
}

func fail(obj *v1.Pod, reason, message string) {
	obj.Status.Phase, obj.Status.Reason, obj.Status.Message = v1.PodFailed, reason, message
	obj.Status.Conditions = slices.DeleteFunc(slices.Clone(obj.Status.Conditions), func(condition v1.PodCondition) bool {
		return condition.Type == v1.PodReady || condition.Type == v1.ContainersReady
	})
}

// awaitedClaim names a claim that a bound pod cannot mount yet, or is "".
func (c *Cluster) awaitedClaim(p *pod) string {
	for name := range kube.ClaimNames(p.obj) {
		claim := lookup[*v1.PersistentVolumeClaim](c, p.obj.Namespace, name)
		// A dump may lack the claims of a pod that a real kubelet has taken on.
		if claim == nil && p.obj.Status.StartTime == nil || claim != nil && !kube.IsBound(claim) {
			return name
		}
	}
	return ""
}

// whyNotStarted explains a pod that has a node and does not run.
func (c *Cluster) whyNotStarted(p *pod) string {
	switch {
	case p.node.obj == nil:
		return fmt.Sprintf("node %q does not exist", p.node.name)
	case p.unreachable:
		return fmt.Sprintf("node %q is not ready, so its kubelet does not start the pod", p.node.name)
	}
	return fmt.Sprintf("persistentvolumeclaim %q is not bound, so the kubelet cannot mount it", c.awaitedClaim(p))
}

// stopPods finishes the deletion of pods whose kubelets answer.
func (c *Cluster) stopPods() {
	for _, p := range c.stopping.take(byBirth) {
		switch {
		case p.obj == nil:
		case !p.unreachable || p.is(finished):
			c.removePod(p)
		case !p.overdue && c.hasQuota(p.obj.Namespace):
			c.after(p.obj.DeletionTimestamp.Sub(c.clock.now().Time), func() {
				if state := p.podState; state.obj != nil && !state.overdue {
					state.overdue = true
					c.changePod(p, state)
				}
			})
		}
	}
}
