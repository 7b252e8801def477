//go:build linux

package live

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// The burst asks for more than its nodes have, so that one reservation lost or kept too long shows.
const (
	burstNodes = 9
	burstPods  = 150
)

func burstNode(i int) string { return fmt.Sprint("node-", i) }

func (c *cluster) addBurstNodes() {
	for i := range burstNodes {
		c.addNode(burstNode(i), "4", func(n *v1.Node) {
			n.Labels[v1.LabelTopologyZone] = fmt.Sprint("zone-", i%3)
			n.Labels["disk"] = []string{"ssd", "hdd"}[i%2]
			if i == burstNodes-1 {
				n.Spec.Taints = []v1.Taint{{Key: "reserved", Effect: v1.TaintEffectNoSchedule}}
			}
		})
	}
}

func burstPod(i int) *v1.Pod {
	name := fmt.Sprintf("pod-%03d", i)
	switch i % 10 {
	case 0:
		return newPod(name, "100m", labelled("lonely"), func(p *v1.Pod) {
			p.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{TopologyKey: v1.LabelHostname, LabelSelector: appSelector("lonely")}},
			}}
		})
	case 1:
		return newPod(name, "100m", labelled("port"), func(p *v1.Pod) {
			p.Spec.Containers[0].Ports = []v1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
		})
	case 2, 3:
		return newPod(name, "0", labelled("spread"), func(p *v1.Pod) {
			p.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{
				MaxSkew: 1, TopologyKey: v1.LabelTopologyZone, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: appSelector("spread"),
			}}
		})
	case 4:
		return newPod(name, "300m", selecting("disk", "ssd"))
	}
	return newPod(name, "400m")
}

func (c *cluster) addBurstPods(from, to int) {
	c.Helper()
	var creations errgroup.Group
	creations.SetLimit(16)
	for i := from; i < to; i++ {
		creations.Go(func() error {
			_, err := c.pods.Create(c.ctx, burstPod(i), create)
			return err
		})
	}
	c.must(creations.Wait())
}

func (c *cluster) addBurst() {
	c.addBurstNodes()
	c.addBurstPods(0, burstPods)
}

// placement is the cluster as the API server has it, judged with none of berth's code.
type placement struct {
	nodes []v1.Node
	pods  []v1.Pod
}

func (c *cluster) placement() placement {
	nodes, err := c.Nodes().List(c.ctx, everything)
	c.must(err)
	return placement{nodes: nodes.Items, pods: c.allPods()}
}

func milliCPU(pod *v1.Pod) int64 { return pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue() }

// room returns the cpu that a node has free, and the apps that it runs, leaving one pod out.
func (p placement) room(node *v1.Node, without string) (free int64, apps []string) {
	free = node.Status.Allocatable.Cpu().MilliValue()
	for _, other := range p.pods {
		if other.Spec.NodeName == node.Name && other.Name != without {
			free -= milliCPU(&other)
			apps = append(apps, other.Labels["app"])
		}
	}
	return free, apps
}

// blocker says what keeps a pod of the burst off a node, given all the other pods.
func (p placement) blocker(pod *v1.Pod, node *v1.Node) string {
	free, apps := p.room(node, pod.Name)
	switch app := pod.Labels["app"]; {
	case milliCPU(pod) > free:
		return "too little cpu"
	case len(node.Spec.Taints) > 0:
		return "a taint"
	case !labels.SelectorFromSet(pod.Spec.NodeSelector).Matches(labels.Set(node.Labels)):
		return "its node selector"
	case (app == "lonely" || app == "port") && slices.Contains(apps, app):
		return "another pod of " + app
	}
	return ""
}

// misplacedPod finds a bound pod that may not be where it is.
func (p placement) misplacedPod() error {
	for _, pod := range p.pods {
		for _, node := range p.nodes {
			if pod.Spec.NodeName == node.Name && p.blocker(&pod, &node) != "" {
				return fmt.Errorf("%s is on %s despite %s", pod.Name, node.Name, p.blocker(&pod, &node))
			}
		}
	}
	return nil
}

// unfinished finds a pending pod that fits, or that does not say why it waits.
func (p placement) unfinished() error {
	for _, pod := range p.pods {
		if pod.Spec.NodeName != "" {
			continue
		}
		if i := slices.IndexFunc(p.nodes, func(n v1.Node) bool { return p.blocker(&pod, &n) == "" }); i >= 0 {
			return fmt.Errorf("%s fits on %s but is pending: %+v", pod.Name, p.nodes[i].Name, pod.Status)
		}
		if condition(&pod, v1.PodScheduled).Reason != v1.PodReasonUnschedulable {
			return fmt.Errorf("%s does not say that it is unschedulable: %+v", pod.Name, pod.Status)
		}
	}
	return nil
}

// wantConsistent waits for the burst to settle, and checks everything that must hold after any fault.
func (b *berth) wantConsistent() {
	b.c.Helper()
	var settled placement
	b.c.eventually(func() error {
		settled = b.c.placement()
		b.c.must(settled.misplacedPod())
		return settled.unfinished()
	})
	bound := len(slices.DeleteFunc(slices.Clone(settled.pods), func(p v1.Pod) bool { return p.Spec.NodeName == "" }))
	if bound == len(settled.pods) {
		b.c.Fatal("every pod fits, so the burst does not test over-commitment")
	}
	b.awaitMetric(reservations, 0)
	b.awaitMetric(`scheduler_cache_size{type="pods"}`, float64(bound))
	b.awaitMetric(`scheduler_pending_pods{queue="unschedulable"}`, float64(len(settled.pods)-bound))
	b.wantAllRoomUsable(settled)
	b.awaitQuiet()
	b.awaitMetric("berth_dropped_writes_total", 0)
	b.wantNoLeakedGoroutines()
}

// wantAllRoomUsable fills each node to the last millicore, which fails if berth still holds any of it for a pod.
func (b *berth) wantAllRoomUsable(settled placement) {
	b.c.Helper()
	for _, node := range settled.nodes {
		free, _ := settled.room(&node, "")
		b.c.addPod("filler-"+node.Name, fmt.Sprint(free, "m"), selecting(v1.LabelHostname, node.Name), func(p *v1.Pod) {
			p.Spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}}
		})
	}
	for _, node := range settled.nodes {
		b.c.awaitBound("filler-"+node.Name, node.Name)
	}
}

func (b *berth) wantNoLeakedGoroutines() {
	b.c.Helper()
	// Berth was ready a moment before it started 32 writers for each of two queues, its watches and its connections.
	const startedLater = 2*32 + 16*2 + 8
	b.c.eventually(func() error {
		stacks, err := b.port.Text(b.c.ctx, "/debug/pprof/goroutine?debug=1")
		b.c.must(err)
		now := b.metric("go_goroutines")
		if now > b.idleGoroutines+startedLater || strings.Contains(stacks, "live.(*tasks)") || strings.Contains(stacks, "writer.(*Writer)") {
			return fmt.Errorf("%v goroutines, from %v at the start:\n%s", now, b.idleGoroutines, stacks)
		}
		return nil
	})
}

// wantSpreadEven holds only where no node has gone, and no pod for good.
func (c *cluster) wantSpreadEven() {
	c.Helper()
	settled, inZone := c.placement(), map[string]int{}
	for _, node := range settled.nodes {
		_, apps := settled.room(&node, "")
		inZone[node.Labels[v1.LabelTopologyZone]] += len(slices.DeleteFunc(apps, func(app string) bool { return app != "spread" }))
	}
	if counts := slices.Collect(maps.Values(inZone)); slices.Max(counts)-slices.Min(counts) > 1 {
		c.Errorf("the pods with a skew of 1 are spread %v", inZone)
	}
}
