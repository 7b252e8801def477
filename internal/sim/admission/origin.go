package admission

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
)

// An Origin says where a pod got a value that bears on placement and that its manifest does not show.
type Origin struct {
	Field        Field
	Resource     v1.ResourceName   // for a request, limit or overhead
	NodeSelector map[string]string // what was added, for FieldNodeSelector
	From         Source
	Name         string // of the LimitRange, RuntimeClass or PriorityClass
	Detail       string // a clause for people

	// Source is From and Name as text. Read those instead.
	Source string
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

// A Source is what gave a pod a value.
type Source int

// The sources. The first two lie in the pod itself.
const (
	SourceLimit       Source = iota + 1 // a limit became the request
	SourceHostNetwork                   // a container's port became a host port
	SourceLimitRange
	SourceRuntimeClass
	SourcePriorityClass
)

func requestFromLimit(c *v1.Container, name v1.ResourceName) Origin {
	return Origin{
		Field: FieldRequest, Resource: name, From: SourceLimit, Source: FromLimit,
		Detail: fmt.Sprintf("container %s has no %s request, so its limit of %s became the request", c.Name, name, amount(c.Resources.Limits, name)),
	}
}

func portFromHostNetwork(c *v1.Container, port *v1.ContainerPort) Origin {
	return Origin{
		Field: FieldHostPort, From: SourceHostNetwork, Source: "hostNetwork",
		Detail: fmt.Sprintf("hostNetwork makes port %d/%s of container %s a host port", port.ContainerPort, port.Protocol, c.Name),
	}
}
