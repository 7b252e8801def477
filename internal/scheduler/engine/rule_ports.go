package engine

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// NodePorts keeps a pod off the nodes where another pod holds one of its host ports.
const NodePorts = "NodePorts"

// PortInUse is its blocker, and sets Port and Pods.
const PortInUse BlockerKind = "PortInUse"

var portsRule = rule{
	name:        NodePorts,
	points:      PreFilter | Filter,
	filterNeeds: PreFilter,
	podFields:   []*podField{{fingerprint: writeHostPorts, compile: compileHostPorts}},
	filter:      filterPorts,
}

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
func hostPortsOf(pod *corev1.Pod, r release.Release) (ports []hostPort) {
	for i := range pod.Spec.InitContainers {
		if c := &pod.Spec.InitContainers[i]; kube.IsSidecar(c) && r.Has(release.SidecarHostPorts) {
			ports = appendHostPorts(ports, c)
		}
	}
	for i := range pod.Spec.Containers {
		ports = appendHostPorts(ports, &pod.Spec.Containers[i])
	}
	return ports
}

func appendHostPorts(ports []hostPort, c *corev1.Container) []hostPort {
	for i := range c.Ports {
		if p := &c.Ports[i]; p.HostPort > 0 {
			ports = appendNew(ports, hostPort{portNumber{cmp.Or(p.Protocol, corev1.ProtocolTCP), p.HostPort}, cmp.Or(p.HostIP, everyAddress)})
		}
	}
	return ports
}

func writeHostPorts(f *fingerprinter, p *podInfo) {
	ports := hostPortsOf(p.obj, f.release)
	f.length(len(ports))
	for _, port := range ports {
		f.number(int64(port.number))
		f.text(string(port.protocol))
		f.text(port.address)
	}
}

// A portUse is the set of placed pods that hold one port on one address.
type portUse struct {
	podSet
	port hostPort
}

func compileHostPorts(e *Engine, s *shape, p *podInfo) error {
	s.ports = hostPortsOf(p.obj, e.release)
	for _, port := range s.ports {
		uses := e.catalog.ports[port.portNumber]
		at := slices.IndexFunc(uses, func(u *portUse) bool { return u.port == port })
		if at < 0 {
			at, uses = len(uses), append(uses, &portUse{port: port})
			put(&e.catalog.ports, port.portNumber, uses)
			e.generation++
		}
		uses[at].include(&s.podList)
	}
	return nil
}

type portsFilter struct {
	wanted    []hostPort
	conflicts []*domainCounts // one for each use that conflicts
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
	holders := f.delta
	for _, t := range f.conflicts {
		holders += t.at(n.index)
	}
	if holders > 0 {
		v.reject("node(s) didn't have free ports for the requested pod ports")
	}
}

func (f *portsFilter) narrow(nodes nodeset.Set) {
	for _, t := range f.conflicts {
		t.keepAtMost(nodes, 0)
	}
}

func (f *portsFilter) divide(d *division) {
	for _, t := range f.conflicts {
		d.byCounts(t, t.podSet)
	}
}

func (f *portsFilter) obstacle(victims evictable) obstacle {
	wanted := f.wanted
	isWanted := func(port hostPort) bool { return slices.ContainsFunc(wanted, port.conflictsWith) }
	return func(n *node) bool {
		return slices.ContainsFunc(n.pods, func(p *Pod) bool { return !victims.includes(p) && slices.ContainsFunc(p.shape.ports, isWanted) })
	}
}

func (f *portsFilter) fingerprint(n *node, key *fingerprinter) { writeNodeName(n, key) }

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
