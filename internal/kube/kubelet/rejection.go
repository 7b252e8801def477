package kubelet

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// rejectionPrefix starts the status message of a rejected pod.
const rejectionPrefix = "Pod was rejected"

// rejectionReasons, and OutOf with any resource, mark a rejected pod whose message is lost or is an older kubelet's.
var rejectionReasons = []string{
	"NodeAffinity", "NodePorts", "TaintToleration", "PodOSSelectorNodeLabelDoesNotMatch", "PodOSNotSupported",
	"UnexpectedAdmissionError", "TopologyAffinityError", "SMTAlignmentError", "SysctlForbidden",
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
	if !strings.HasPrefix(status.Message, rejectionPrefix) && !strings.HasPrefix(status.Reason, "OutOf") && !slices.Contains(rejectionReasons, status.Reason) {
		return nil
	}
	return &Rejection{Reason: status.Reason, Message: status.Message, Detail: strings.TrimPrefix(status.Message, rejectionPrefix+": ")}
}
