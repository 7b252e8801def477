package size

import (
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/devices"
	"github.com/berth-sched/berth/internal/sim"
)

// A demand is what the pods of a cluster ask for, and what a node of each group has for them.
type demand struct {
	*sizer
	resources []v1.ResourceName
	// allocatable has a node's amount of each resource, by group, and room what its DaemonSets' pods leave.
	allocatable, room [][]float64
	hasDevices        []bool
	daemons           [][]kube.Ref
	classes           []*podClass
}

// A podClass is those pods of a workload that ask for the same, and could run on the same groups.
type podClass struct {
	workload kube.Ref
	pod      *v1.Pod
	count    int
	requests []float64
	groups   groupSet
}

// A groupSet has a byte for each group, which is 1 for its members.
type groupSet string

func groupsWhere(n int, member func(int) bool) groupSet {
	members := make([]byte, n)
	for i := range members {
		if member(i) {
			members[i] = 1
		}
	}
	return groupSet(members)
}

func (g groupSet) has(i int) bool { return g[i] == 1 }

func (g groupSet) isEmpty() bool { return !strings.Contains(string(g), "\x01") }

func (g groupSet) without(other groupSet) groupSet {
	return groupsWhere(len(g), func(i int) bool { return g.has(i) && !other.has(i) })
}

func (g groupSet) within(other groupSet) bool {
	for i := range len(g) {
		if g[i] > other[i] {
			return false
		}
	}
	return true
}

// A counting says which pods are part of a demand.
type counting bool

const (
	// onlyPlaced gives a lower bound, once all pods that can be placed are.
	onlyPlaced counting = false
	// alsoWanted gives a guess at how much to add.
	alsoWanted counting = true
)

// noteDemand keeps the constraints that follow from the cluster as it is at a stage.
func (p *play) noteDemand(ctx context.Context, at stage, which counting) error {
	if delete(p.demands, at); len(lookup.List[*v1.Node](p.cluster, "")) > p.totalOf(p.set).Nodes {
		return nil // A step has added nodes, so the pods do not need their room from the set.
	}
	d := &demand{sizer: p.sizer}
	if err := d.measureRoom(ctx, p); err != nil {
		return err
	}
	classifier := classifier{demand: d, cluster: p.cluster, volumes: map[string]groupSet{}, groupOf: map[string]int{}, given: map[string]bool{}}
	for i, g := range p.groups {
		for _, node := range g.existing {
			classifier.groupOf[node.Name] = i
		}
	}
	for _, o := range p.Objects {
		classifier.given[o.Object.GetName()] = classifier.given[o.Object.GetName()] || o.Kind == kinds.PersistentVolume
	}
	for _, w := range p.cluster.Workloads() {
		if _, excused := p.excuses[at][w.Ref]; w.Kind != kinds.DaemonSet.Name {
			classifier.add(w, which && !counting(excused))
		}
	}
	p.demands[at] = d.constraintsAt(at)
	return nil
}

func (d *demand) measureRoom(ctx context.Context, p *play) error {
	for _, g := range d.groups {
		for name := range g.model.Status.Allocatable {
			if !slices.Contains(d.resources, name) && !p.cluster.Engine().ProvidesWithDevices(name) {
				d.resources = append(d.resources, name)
			}
		}
	}
	slices.Sort(d.resources)
	t := trial.Begin(p.cluster)
	defer t.Rollback()
	samples, err := p.addSamples(ctx, func(*group) bool { return true })
	if err != nil {
		return err
	}
	var tooSmall []*group
	for i, g := range d.groups {
		allocatable := d.amounts(g.model.Status.Allocatable)
		for _, node := range g.existing {
			for r, amount := range d.amounts(node.Status.Allocatable) {
				allocatable[r] = max(allocatable[r], amount)
			}
		}
		room := slices.Clone(allocatable)
		var daemons []kube.Ref
		if sample := samples[i]; sample != nil {
			for _, pod := range p.cluster.PodsOn(sample.Name) {
				daemons = append(daemons, p.cluster.WorkloadRef(pod))
				for r, amount := range d.requestsOf(pod) {
					room[r] = max(room[r]-amount, 0)
				}
			}
		}
		d.allocatable, d.room, d.daemons = append(d.allocatable, allocatable), append(d.room, room), append(d.daemons, daemons)
		d.hasDevices = append(d.hasDevices, samples[i] == nil || len(p.cluster.Engine().CountDevices(devices.Reached, samples[i])) > 0)
	}
	for pod := range p.cluster.Unstarted() {
		if i := slices.IndexFunc(samples, func(n *v1.Node) bool { return n != nil && n.Name == sim.DaemonNode(pod) }); i >= 0 && pod.Spec.NodeName == "" && !p.cluster.IsUnsupported(pod) {
			tooSmall = append(tooSmall, d.groups[i])
		}
	}
	// A type that cannot hold its own DaemonSets' pods is of no use, unless no type can.
	if slices.ContainsFunc(d.groups, func(g *group) bool { return g.buyable && !slices.Contains(tooSmall, g) }) {
		for _, g := range tooSmall {
			g.buyable = false
		}
	}
	return nil
}

func (d *demand) amounts(list v1.ResourceList) []float64 {
	amounts := make([]float64, len(d.resources))
	for r, name := range d.resources {
		amounts[r] = kube.Thousandths(list[name])
	}
	return amounts
}

func (d *demand) requestsOf(pod *v1.Pod) []float64 {
	requests := d.amounts(kube.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
	if r := slices.Index(d.resources, v1.ResourcePods); r >= 0 {
		requests[r] = 1000
	}
	return requests
}

// A classifier sorts pods into classes. It knows only the rules that one empty node decides, so a class may have too many groups, and never too few.
type classifier struct {
	*demand
	cluster *sim.Cluster
	// volumes has the groups that each node affinity of a volume allows.
	volumes map[string]groupSet
	groupOf map[string]int // of the given nodes
	// given has the volumes of the input. Any other is made wherever its pod lands.
	given map[string]bool
}

func (c *classifier) add(w sim.Workload, which counting) {
	pods := lists.Filter(w.Pods(), func(pod *v1.Pod) bool {
		return kube.IsActive(pod) && !kube.IsMirror(pod) && (pod.Spec.NodeName != "" || which == alsoWanted)
	})
	first, allowed := len(c.classes), map[types.UID]groupSet{}
	var last *podClass
	for _, pod := range pods {
		requests := c.requestsOf(pod)
		template := pod.UID
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == kinds.ReplicaSet.Name {
			template = owner.UID
		}
		if allowed[template] == "" {
			allowed[template] = c.allowedGroups(pod)
		}
		groups := c.groupsFor(pod, requests, allowed[template])
		if groups.isEmpty() {
			continue
		}
		if i := slices.IndexFunc(c.classes[first:], func(k *podClass) bool { return k.groups == groups && slices.Equal(k.requests, requests) }); i >= 0 {
			last = c.classes[first+i]
		} else {
			last = &podClass{workload: w.Ref, pod: pod, requests: requests, groups: groups}
			c.classes = append(c.classes, last)
		}
		last.count++
	}
	if last != nil && which == alsoWanted {
		last.count += max(w.Wanted-len(pods), 0) // A StatefulSet makes its next pod only once this one runs.
	}
}

func (c *classifier) allowedGroups(pod *v1.Pod) groupSet {
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	needsDevices := len(pod.Spec.ResourceClaims) > 0
	return groupsWhere(len(c.groups), func(i int) bool {
		model := c.groups[i].model
		matches, _ := affinity.Match(model) // The API server lets no bad selector through.
		return matches && c.groups[i].takesPods && (!needsDevices || c.hasDevices[i]) && !slices.ContainsFunc(c.groups[i].taints, func(taint v1.Taint) bool {
			return taint.Effect != v1.TaintEffectPreferNoSchedule && !kube.Tolerates(pod.Spec.Tolerations, &taint)
		})
	})
}

func (c *classifier) groupsFor(pod *v1.Pod, requests []float64, allowed groupSet) groupSet {
	limits := []groupSet{allowed}
	for name := range kube.ClaimNames(pod) {
		claim := lookup.Get[*v1.PersistentVolumeClaim](c.cluster, pod.Namespace, name)
		if claim == nil || !c.given[claim.Spec.VolumeName] {
			continue
		}
		if volume := lookup.Get[*v1.PersistentVolume](c.cluster, "", claim.Spec.VolumeName); volume != nil && volume.Spec.NodeAffinity != nil && volume.Spec.NodeAffinity.Required != nil {
			limits = append(limits, c.reaching(volume.Spec.NodeAffinity.Required))
		}
	}
	own, onGivenNode := c.groupOf[pod.Spec.NodeName]
	return groupsWhere(len(c.groups), func(i int) bool {
		if onGivenNode && i == own {
			return true
		}
		for r, amount := range requests {
			if amount > c.room[i][r] {
				return false
			}
		}
		return !slices.ContainsFunc(limits, func(limit groupSet) bool { return !limit.has(i) })
	})
}

func (c *classifier) reaching(selector *v1.NodeSelector) groupSet {
	key := fmt.Sprint(selector)
	if c.volumes[key] == "" {
		compiled := nodeaffinity.NewLazyErrorNodeSelector(selector)
		c.volumes[key] = groupsWhere(len(c.groups), func(i int) bool {
			matches, _ := compiled.Match(c.groups[i].model)
			return matches
		})
	}
	return c.volumes[key]
}
