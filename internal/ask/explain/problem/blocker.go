package problem

import (
	"fmt"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// Identity is equal for blockers that differ only in the node's own names and numbers.
func Identity(b *engine.Blocker) string {
	if facts := b.Devices; facts != nil { // The name of a claim from a template is each pod's own.
		return fmt.Sprint(b.Kind, b.Resource, b.Index, facts.Request, facts.Cause, facts.Unusable)
	}
	id := string(b.Kind) + " " + string(b.Resource) + b.TopologyKey + b.Selector + b.Claim
	switch {
	case b.Taint != nil:
		id += b.Taint.Key + ":" + string(b.Taint.Effect)
	case b.Requirement != nil:
		id += engine.DescribeRequirement(b.Requirement)
	case b.Port != 0:
		id += strconv.Itoa(int(b.Port))
	}
	return id
}

// distanceOf is how much a blocker counts against a node. One that comes and goes with other
// pods counts for less than one that somebody has set on the node.
func distanceOf(b *engine.Blocker) float64 {
	switch b.Kind {
	case engine.Cordoned:
		return 1
	case engine.TooLittleFree, engine.NodeTooSmall:
		lacking := 1 - b.Free.AsApproximateFloat64()/b.Needs.AsApproximateFloat64()
		if b.Kind == engine.NodeTooSmall {
			return 3 + lacking
		}
		return 1 + lacking
	case engine.SpreadSkewed, engine.SpreadLabelMissing, engine.PortInUse, engine.AntiAffinityOwn, engine.AntiAffinityOthers:
		return 2
	case engine.UntoleratedTaint:
		if kube.IsSystemTaint(b.Taint) || IsConditionTaint(b.Taint) {
			return 5
		}
		return 3
	case engine.DevicesInUse, engine.DevicesUndecided:
		return 2
	case engine.DevicesAbsent:
		return 4
	case engine.VolumeElsewhere, engine.DevicesElsewhere:
		return 8
	}
	return 3.5
}

// IsDueToPods reports whether a blocker could go if other pods left.
func IsDueToPods(b engine.Blocker) bool {
	switch b.Kind {
	case engine.TooLittleFree, engine.PortInUse, engine.AntiAffinityOwn, engine.AntiAffinityOthers, engine.SpreadSkewed, engine.VolumeInUse:
		return true
	case engine.DevicesInUse:
		return len(b.Pods) > 0
	}
	return false
}

// NewNodeHasToo reports whether a new node from the same pool would also have the blocker.
func NewNodeHasToo(b engine.Blocker) bool {
	switch b.Kind {
	case engine.Cordoned, engine.TooLittleFree, engine.PortInUse, engine.VolumeLimit, engine.SpreadSkewed, engine.DevicesInUse:
		return false
	case engine.UntoleratedTaint:
		return !IsConditionTaint(b.Taint)
	case engine.AntiAffinityOwn, engine.AntiAffinityOthers:
		return b.TopologyKey != v1.LabelHostname
	}
	return true
}

// IsConditionTaint reports whether a taint tells of the node's state. Its controller would put it
// back if it were removed, and a toleration would send the pod to a node that is unhealthy or about to go.
func IsConditionTaint(taint *v1.Taint) bool {
	return strings.HasPrefix(taint.Key, "node.kubernetes.io/") || strings.HasPrefix(taint.Key, "node.cloudprovider.kubernetes.io/") ||
		taint.Key == "ToBeDeletedByClusterAutoscaler" || taint.Key == "karpenter.sh/disrupted" ||
		kube.IsTerminationTaint(taint) || kube.IsStartupTaint(taint)
}
