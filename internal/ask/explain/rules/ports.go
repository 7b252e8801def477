package rules

import (
	"fmt"
	"strconv"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

var ports = rule{kinds: []engine.BlockerKind{engine.PortInUse}, place: placeConflicts, clause: portClause, leaves: "with its host port free", candidates: portCandidates}

// The actions for a host port that is taken.
const (
	DropHostPort    fix.Action = "DropHostPort"
	DropHostNetwork fix.Action = "DropHostNetwork"
)

func portClause(p *problem.Problem, o Obstacle) string {
	clause := fmt.Sprintf("host port %d is taken by %s on %s", o.Port, namePods(p, o.pods()), o.where())
	if p.Pod.Spec.HostNetwork {
		return fmt.Sprintf("%s (hostNetwork makes every containerPort a host port)", clause)
	}
	return clause
}

func portCandidates(p *problem.Problem, b *engine.Blocker, group []*problem.Miss) []fix.Candidate {
	port := strconv.Itoa(int(b.Port))
	action, does := DropHostPort, "drop host port "+port
	if p.Pod.Spec.HostNetwork {
		action, does = DropHostNetwork, "turn off hostNetwork and host port "+port
	}
	givesUp := fix.Loses("the pods cannot be reached at their node's address, so they need a Service")
	drop := fix.EditPod(p, action.On(port), fix.CostRelax, does, givesUp, func(spec *v1.PodSpec) {
		spec.HostNetwork = false
		for c := range kube.Containers(spec) {
			for i := range c.Ports {
				if c.Ports[i].HostPort == b.Port {
					c.Ports[i].HostPort = 0
				}
			}
		}
	})
	return append([]fix.Candidate{drop}, makeRoom(p, b, group[0])...)
}
