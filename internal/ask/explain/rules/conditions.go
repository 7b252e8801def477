package rules

import (
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/kube"
)

// A nodeCondition is what a taint that a controller sets says about a node.
type nodeCondition struct {
	state string // after "is"
	// reported is the condition in the node's status, if there is one.
	reported v1.NodeConditionType
	remedy   string
}

var nodeConditions = map[string]nodeCondition{
	v1.TaintNodeUnreachable:        {"unreachable", v1.NodeReady, "its kubelet reports again"},
	v1.TaintNodeNotReady:           {"not ready", v1.NodeReady, "its kubelet reports it Ready"},
	v1.TaintNodeMemoryPressure:     {"low on memory (MemoryPressure)", v1.NodeMemoryPressure, "its pods use less memory"},
	v1.TaintNodeDiskPressure:       {"low on disk space (DiskPressure)", v1.NodeDiskPressure, "its disk is cleaned up or grown"},
	v1.TaintNodePIDPressure:        {"low on process IDs (PIDPressure)", v1.NodePIDPressure, "its pods run fewer processes"},
	v1.TaintNodeNetworkUnavailable: {"without a pod network (NetworkUnavailable)", v1.NodeNetworkUnavailable, "the network plugin has set it up"},
	v1.TaintNodeUnschedulable:      {state: "cordoned"},
	v1.TaintNodeOutOfService:       {state: "marked as out of service"},

	"node.cloudprovider.kubernetes.io/uninitialized": {state: "not yet initialized", remedy: "the cloud controller manager has initialized it"},
	"node.cloudprovider.kubernetes.io/shutdown":      {state: "shut down", remedy: "its machine is started"},
	"ToBeDeletedByClusterAutoscaler":                 {state: "being removed by the cluster autoscaler"},
	"karpenter.sh/disrupted":                         {state: "being removed by Karpenter"},
	"karpenter.sh/unregistered":                      {state: "not yet registered by Karpenter"},
}

func conditionOf(taint *v1.Taint) nodeCondition {
	if known, ok := nodeConditions[taint.Key]; ok {
		return known
	}
	if kube.IsTerminationTaint(taint) {
		return nodeCondition{state: "about to be taken away by its provider (" + taint.Key + ")"}
	}
	if agent, ok := strings.CutSuffix(taint.Key, "/agent-not-ready"); ok {
		return nodeCondition{state: "waiting for the agent of " + agent, remedy: "that agent's pod is ready there"}
	}
	return nodeCondition{state: "held back by a controller's taint " + taint.ToString()}
}

// conditionDetails gives the node's own words, and what ends the taint.
func conditionDetails(p *problem.Problem, o Obstacle) (details []string) {
	if !problem.IsConditionTaint(o.Taint) {
		return nil
	}
	condition := conditionOf(o.Taint)
	if node := p.Nodes.Get(o.Nodes[0].Node); node != nil {
		for _, c := range node.Status.Conditions {
			if c.Type == condition.reported && c.Message != "" {
				details = append(details, fmt.Sprintf("the %s condition of %s says: %s", c.Type, o.nearest(), c.Message))
			}
		}
	}
	if condition.remedy != "" {
		details = append(details, fmt.Sprintf("the taint %s leaves a node by itself once %s, so mend the node and do not tolerate it", o.Taint.Key, condition.remedy))
	}
	return details
}
