package admission

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
)

// An Origin says where a pod got a value that bears on placement and that its manifest does not show.
type Origin struct {
	Field        Field
	Resource     v1.ResourceName   // for a request, limit or overhead
	NodeSelector map[string]string // what was added, for FieldNodeSelector
	From         Source
	Name         string // of the LimitRange, RuntimeClass or PriorityClass
	Detail       string // a clause for people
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

// originsOfDefaults finds the requests and host ports that a pod's containers got as defaults.
func originsOfDefaults(written, defaulted *v1.PodSpec) (origins []Origin) {
	before := slices.Collect(kube.Containers(written))
	for i, c := range slices.Collect(kube.Containers(defaulted)) {
		for _, name := range keys(c.Resources.Requests) {
			if _, stated := before[i].Resources.Requests[name]; !stated {
				origins = append(origins, requestFromLimit("container "+c.Name, c.Resources.Limits, name))
			}
		}
		for j, port := range c.Ports {
			if written.HostNetwork && before[i].Ports[j].HostPort == 0 {
				origins = append(origins, Origin{
					Field: FieldHostPort, From: SourceHostNetwork,
					Detail: fmt.Sprintf("hostNetwork makes port %d/%s of container %s a host port", port.ContainerPort, port.Protocol, c.Name),
				})
			}
		}
	}
	return origins
}

func requestFromLimit(subject string, limits v1.ResourceList, name v1.ResourceName) Origin {
	return Origin{
		Field: FieldRequest, Resource: name, From: SourceLimit,
		Detail: fmt.Sprintf("%s has no %s request, so its limit of %s became the request", subject, name, amount(limits, name)),
	}
}
