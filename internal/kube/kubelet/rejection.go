package kubelet

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// rejectionPrefix starts the status message of a rejected pod.
const rejectionPrefix = "Pod was rejected"

// These reasons, and OutOf with any resource, mark a rejected pod whose message is lost or is an older kubelet's.
// Admit gives only the first lot.
var (
	checkedReasons   = []string{"NodeAffinity", "NodePorts", "TaintToleration", "PodOSSelectorNodeLabelDoesNotMatch", "PodOSNotSupported"}
	uncheckedReasons = []string{"UnexpectedAdmissionError", "TopologyAffinityError", "SMTAlignmentError", "SysctlForbidden"}
)

// IsChecked reports whether Admit makes the check that a rejection with this reason has failed.
func IsChecked(reason string) bool {
	return strings.HasPrefix(reason, "OutOf") || slices.Contains(checkedReasons, reason)
}

// A Rejection is why the kubelet fails a pod instead of starting it.
type Rejection struct {
	Reason  string // the pod's status.reason
	Message string // the pod's status.message
	Detail  string // Message without "Pod was rejected: ", as the kubelet's event has it
}

func reject(reason, format string, args ...any) *Rejection {
	detail := fmt.Sprintf(format, args...)
	return &Rejection{Reason: reason, Message: rejectionPrefix + ": " + detail, Detail: detail}
}

// RejectionOf returns the rejection that a pod's status records, or nil.
func RejectionOf(pod *v1.Pod) *Rejection {
	status := &pod.Status
	if status.Phase != v1.PodFailed {
		return nil
	}
	if !strings.HasPrefix(status.Message, rejectionPrefix) && !IsChecked(status.Reason) && !slices.Contains(uncheckedReasons, status.Reason) {
		return nil
	}
	return &Rejection{Reason: status.Reason, Message: status.Message, Detail: strings.TrimPrefix(status.Message, rejectionPrefix+": ")}
}
