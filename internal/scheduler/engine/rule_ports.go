package engine

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

var portsRule = rule{name: NodePorts, filter: filterPorts}

const everyAddress = "0.0.0.0"

type portNumber struct {
	protocol corev1.Protocol
	number   int32
}

type hostPort struct {
	portNumber
	address string
}

func (p hostPort) conflictsWith(other hostPort) bool {
	return p.portNumber == other.portNumber && (p.address == other.address || p.address == everyAddress || other.address == everyAddress)
}

func (p hostPort) String() string {
	if p.address == everyAddress {
		return fmt.Sprintf("%d/%s", p.number, p.protocol)
	}
	return fmt.Sprintf("%d/%s on %s", p.number, p.protocol, p.address)
}

// hostPortsOf leaves out the init containers that end before the pod runs.
func hostPortsOf(pod *corev1.Pod) (ports []hostPort) {
	add := func(c *corev1.Container) {
		for _, p := range c.Ports {
			port := hostPort{portNumber{cmp.Or(p.Protocol, corev1.ProtocolTCP), p.HostPort}, cmp.Or(p.HostIP, everyAddress)}
			if p.HostPort > 0 && !slices.Contains(ports, port) {
				ports = append(ports, port)
			}
		}
	}
	for i := range pod.Spec.InitContainers {
		if c := &pod.Spec.InitContainers[i]; kube.IsSidecar(c) {
			add(c)
		}
	}
	for i := range pod.Spec.Containers {
		add(&pod.Spec.Containers[i])
	}
	return ports
}

// A portUse is the census of the pods that hold one port on one address.
type portUse struct {
	podSet
	port hostPort
}

func (e *Engine) indexPorts(s *shape) {
	for _, port := range s.ports {
		uses := e.catalog.ports[port.portNumber]
		at := slices.IndexFunc(uses, func(u *portUse) bool { return u.port == port })
		if at < 0 {
			at, uses = len(uses), append(uses, &portUse{port: port})
			e.catalog.ports[port.portNumber] = uses
			e.generation++
		}
		uses[at].include(&s.podList)
	}
}

type portsFilter struct {
	wanted    []hostPort
	conflicts []*domainCounts // one for each use that clashes
	delta     int
}

func filterPorts(a *attempt) filter {
	if len(a.shape.ports) == 0 {
		return nil
	}
	f := &portsFilter{wanted: a.shape.ports}
	for _, port := range f.wanted {
		for _, use := range a.engine.catalog.ports[port.portNumber] {
			if port.conflictsWith(use.port) {
				f.conflicts = append(f.conflicts, a.layout.domainCounts(&use.podSet, scope{topology: a.layout.eachNodeAlone()}))
			}
		}
	}
	return f
}

func (f *portsFilter) check(n *node, v *verdict) {
	conflictsWith := f.delta
	for _, t := range f.conflicts {
		conflictsWith += t.at(n.index)
	}
	if conflictsWith > 0 {
		v.reject("node(s) didn't have free ports for the requested pod ports")
	}
}

func (f *portsFilter) narrow(nodes nodeset.Set) {
	for _, t := range f.conflicts {
		t.keepAtMost(nodes, 0)
	}
}

func (f *portsFilter) explain(n *node) (blockers []Blocker) {
	for _, port := range f.wanted {
		if holders := n.podsWhere(func(p *Pod) bool { return slices.ContainsFunc(p.shape.ports, port.conflictsWith) }); len(holders) > 0 {
			blockers = append(blockers, Blocker{Kind: PortInUse, Port: port.number, Pods: holders, Detail: fmt.Sprintf("host port %s is held by %s", port, listPods(holders))})
		}
	}
	if blockers == nil {
		return []Blocker{{Kind: PortInUse, Detail: "a host port is not free"}}
	}
	return blockers
}

func (f *portsFilter) adjust(_ *node, p *Pod, by int) {
	if len(p.shape.ports) == 0 {
		return
	}
	for _, t := range f.conflicts {
		f.delta += by * t.podSet.multiplicity(p)
	}
}

func (f *portsFilter) begin()          {}
func (f *portsFilter) reset()          { f.delta = 0 }
func (f *portsFilter) nodeLocal() bool { return true }
