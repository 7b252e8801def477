// Package kubelet decides, as a node's kubelet does, whether a pod that is bound to the node may start there.
// A pod with spec.nodeName skips the scheduler, but not this.
package kubelet

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth-sched/berth/internal/kube"
)

// Admit decides on pod, given the others on its node; those that have finished, and pod itself, are ignored.
// A critical pod that lacks only room gets it: the victims end Failed, with PreemptedReason.
func Admit(node *v1.Node, running []*v1.Pod, pod *v1.Pod) (victims []*v1.Pod, rejection *Rejection) {
	if rejection := AdmitScheduled(node, pod); rejection != nil {
		return nil, rejection
	}
	others := slices.DeleteFunc(slices.Clone(running), func(other *v1.Pod) bool {
		return kube.IsFinished(other) || other.Name == pod.Name && other.Namespace == pod.Namespace && other.UID == pod.UID
	})
	short, failed := shortages(node, others, pod), failedPredicate(node, others, pod)
	switch {
	case len(short) > 0 && !isCritical(pod):
		s := short[0]
		return nil, reject("OutOf"+string(s.resource), "Node didn't have enough resource: %s, requested: %d, used: %d, capacity: %d",
			s.resource, s.requested, s.used, s.capacity)
	case failed != nil || len(short) == 0:
		return nil, failed
	}
	return preempt(pod, others, short)
}

// AdmitScheduled makes only the checks that the scheduler has not made for a pod that it has just placed.
func AdmitScheduled(node *v1.Node, pod *v1.Pod) *Rejection {
	label, labelled := pod.Labels[v1.LabelOSStable]
	if !labelled && pod.Spec.OS == nil {
		return nil
	}
	system := cmp.Or(node.Status.NodeInfo.OperatingSystem, node.Labels[v1.LabelOSStable], string(v1.Linux))
	if labelled && label != system {
		return reject("PodOSSelectorNodeLabelDoesNotMatch", "Failed to admit pod as the `kubernetes.io/os` label doesn't match node label")
	}
	if pod.Spec.OS != nil && string(pod.Spec.OS.Name) != system {
		return reject("PodOSNotSupported", "Failed to admit pod as the OS field doesn't match node OS")
	}
	return nil
}

func failedPredicate(node *v1.Node, others []*v1.Pod, pod *v1.Pod) *Rejection {
	failed := func(rule, why string) *Rejection { return reject(rule, "Predicate %s failed: %s", rule, why) }
	// A term that does not parse matches nothing, so its error adds nothing.
	if matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node); !matches {
		return failed("NodeAffinity", "node(s) didn't match Pod's node affinity/selector")
	}
	if wanted := hostPorts(pod); len(wanted) > 0 && slices.ContainsFunc(others, func(other *v1.Pod) bool { return portsConflict(wanted, hostPorts(other)) }) {
		return failed("NodePorts", "node(s) didn't have free ports for the requested pod ports")
	}
	evicts := func(taint v1.Taint) bool {
		return taint.Effect == v1.TaintEffectNoExecute && !kube.Tolerates(pod.Spec.Tolerations, &taint)
	}
	if slices.ContainsFunc(node.Spec.Taints, evicts) && !kube.IsMirror(pod) {
		return failed("TaintToleration", "node(s) had taints that the pod didn't tolerate")
	}
	return nil
}

// hostPorts are those of the containers that run for the pod's whole life.
func hostPorts(pod *v1.Pod) (ports []v1.ContainerPort) {
	collect := func(container *v1.Container) {
		for _, port := range container.Ports {
			if port.HostPort > 0 {
				ports = append(ports, port)
			}
		}
	}
	for i := range pod.Spec.InitContainers {
		if container := &pod.Spec.InitContainers[i]; kube.IsSidecar(container) {
			collect(container)
		}
	}
	for i := range pod.Spec.Containers {
		collect(&pod.Spec.Containers[i])
	}
	return ports
}

func portsConflict(wanted, held []v1.ContainerPort) bool {
	everywhere := func(address string) bool { return address == "" || address == "0.0.0.0" }
	for _, a := range wanted {
		for _, b := range held {
			if a.HostPort == b.HostPort && cmp.Or(a.Protocol, v1.ProtocolTCP) == cmp.Or(b.Protocol, v1.ProtocolTCP) &&
				(a.HostIP == b.HostIP || everywhere(a.HostIP) || everywhere(b.HostIP)) {
				return true
			}
		}
	}
	return false
}
