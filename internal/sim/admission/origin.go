package admission

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
)

// An Origin says where a pod got a value that bears on placement and that its manifest does not show.
type Origin struct {
	Field    Field
	Resource v1.ResourceName // for a request, limit or overhead
	Source   string          // "LimitRange/NAME", "RuntimeClass/NAME", "PriorityClass/NAME", FromLimit or FromHostNetwork
	Detail   string          // a clause for people
}

// Field names the part of a pod that an Origin is about.
type Field string

// The fields that admission fills in.
const (
	FieldRequest      Field = "request"
	FieldLimit        Field = "limit"
	FieldOverhead     Field = "overhead"
	FieldHostPort     Field = "hostPort"
	FieldNodeSelector Field = "nodeSelector"
	FieldTolerations  Field = "tolerations"
	FieldPriority     Field = "priority"
)

// The sources that lie in the pod itself.
const (
	FromLimit       = "limit"
	FromHostNetwork = "hostNetwork"
)

func requestFromLimit(c *v1.Container, name v1.ResourceName) Origin {
	return Origin{FieldRequest, name, FromLimit,
		fmt.Sprintf("container %s has no %s request, so its limit of %s became the request", c.Name, name, amount(c.Resources.Limits, name))}
}

func portFromHostNetwork(c *v1.Container, port *v1.ContainerPort) Origin {
	return Origin{FieldHostPort, "", FromHostNetwork,
		fmt.Sprintf("hostNetwork makes port %d/%s of container %s a host port", port.ContainerPort, port.Protocol, c.Name)}
}
