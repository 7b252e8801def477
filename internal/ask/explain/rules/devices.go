package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/devices"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/text/suggest"
)

var (
	resourceClaims = rule{
		kinds: []engine.BlockerKind{engine.ResourceClaimUnusable, engine.DeviceClassMissing, engine.DeviceRequestFails}, place: placeConflicts,
		generalClause: resourceClaimClause, candidates: deviceCandidates,
	}
	deviceReach = rule{
		kinds: []engine.BlockerKind{engine.DevicesElsewhere}, place: placeDevices,
		clause: deviceReachClause, leaves: "within reach of the pod's devices", candidates: deviceCandidates,
	}
	absentDevices = rule{
		kinds: []engine.BlockerKind{engine.DevicesAbsent}, place: placeConflicts, together: true,
		clause: absentClause, details: absentDetails, leaves: "with such devices",
	}
	unsuitableDevices = rule{
		kinds: []engine.BlockerKind{engine.DevicesUnsuitable}, place: placeConflicts,
		clause: shortfallClause, details: otherRequests, leaves: "whose devices could suit the pod", candidates: deviceCandidates,
	}
	devicesInUse = rule{
		kinds: []engine.BlockerKind{engine.DevicesInUse, engine.DevicesUndecided}, place: placeResources,
		clause: shortfallClause, details: inUseDetails, candidates: deviceCandidates,
	}
)

// resourceClaimClause is for what stops the pod whatever the node.
func resourceClaimClause(p *problem.Problem, b *engine.Blocker) string {
	switch facts := b.Devices; {
	case facts.Unusable == engine.ClaimMissing:
		return fmt.Sprintf("the pod names ResourceClaim %s, which does not exist in namespace %s, so no scheduler tries it", b.Claim, p.Pod.Namespace)
	case facts.Unusable == engine.ClaimBeingDeleted:
		return fmt.Sprintf("ResourceClaim %s is being deleted, so no scheduler tries the pod", b.Claim)
	case b.Kind == engine.DeviceClassMissing:
		clause := fmt.Sprintf("request %s is for DeviceClass %s, which does not exist", facts.Request, facts.Class)
		if others := namesOf(p, kinds.DeviceClass, ""); len(others) > 0 {
			return clause + " (the cluster has " + phrase.Some(others) + ")"
		}
		return clause + "; a driver's chart usually brings its classes, and the cluster has none"
	case b.Kind == engine.DeviceRequestFails && facts.Lacks != nil:
		whose := "request " + facts.Request
		if facts.Selector.InClass {
			whose = "DeviceClass " + facts.Class
		}
		clause := fmt.Sprintf("the selector of %s reads %s, which %s of %s does not publish, and that error ends the attempt on every node",
			whose, facts.Lacks.Name, facts.Device, p.Nodes.Short(facts.Node))
		if meant := meantProperty(facts); meant != "" {
			return clause + "; the device has " + meant
		}
		var matching []string
		for _, v := range p.Fit.Verdicts {
			if len(v.Blockers) == 0 {
				matching = append(matching, v.Node)
			}
		}
		if len(matching) > 0 {
			clause += fmt.Sprintf(", although %s %s a match", nameNodes(p.Nodes, matching), phrase.Agree(len(matching), "has", "have"))
		}
		return clause
	}
	return b.Detail
}

// meantProperty returns the name that a selector has misspelt, or "".
func meantProperty(facts *engine.DeviceFacts) string {
	if at := slices.IndexFunc(facts.Instead, func(name string) bool { return suggest.IsTypo(facts.Lacks.Name, name) }); at >= 0 {
		return facts.Instead[at]
	}
	return ""
}

func namesOf(p *problem.Problem, kind *kinds.Kind, namespace string) (names []string) {
	for _, obj := range p.Cluster.List(kind, namespace) {
		names = append(names, obj.GetName())
	}
	return names
}

func deviceReachClause(p *problem.Problem, o Obstacle) string {
	clause := o.Detail
	if users := usersOf(p, o.Devices.Claim); len(users) > 0 {
		if clause += ", for " + namePods(p, users); len(stranded(p, users)) == len(users) {
			clause += " on a node that is down"
		}
	}
	if reach := p.Fit.NodesWithout(engine.DevicesElsewhere); len(reach) > 0 {
		return clause + ", which leaves only " + nameNodes(p.Nodes, reach)
	}
	return clause + ", and no node can reach them"
}

// stranded returns those of the pods whose nodes are down.
func stranded(p *problem.Problem, pods []*v1.Pod) []*v1.Pod {
	return lists.Filter(pods, func(pod *v1.Pod) bool {
		node := lookup.Get[*v1.Node](p.Cluster, "", pod.Spec.NodeName)
		return node != nil && kube.IsDown(node)
	})
}

// usersOf returns the pods for which the claims are reserved.
func usersOf(p *problem.Problem, claims ...*resourcev1.ResourceClaim) (pods []*v1.Pod) {
	for _, claim := range claims {
		for _, user := range claim.Status.ReservedFor {
			if pod := lookup.Get[*v1.Pod](p.Cluster, claim.Namespace, user.Name); pod != nil && pod.UID == user.UID && !slices.Contains(pods, pod) {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

func absentClause(_ *problem.Problem, o Obstacle) string {
	wanted := "of class " + o.Devices.Class
	if o.Resource != "" {
		wanted += ", which provides " + string(o.Resource)
	}
	if o.Everywhere {
		return "no node has a device " + wanted
	}
	return o.who("has", "have") + " no device " + wanted
}

// absentDetails is for a class that no node has a device of.
func absentDetails(p *problem.Problem, o Obstacle) []string {
	if len(p.Fit.NodesWithout(engine.DevicesAbsent)) > 0 {
		return nil
	}
	var drivers []string
	for _, m := range o.samples {
		drivers = append(drivers, m.First(engine.DevicesAbsent).Devices.Drivers...)
	}
	if len(drivers) == 0 {
		return []string{"no driver has published a ResourceSlice for any node; is the driver's DaemonSet running?"}
	}
	detail := "the nodes have devices of " + phrase.Some(lists.Distinct(drivers))
	if class := lookup.Get[*resourcev1.DeviceClass](p.Cluster, "", o.Devices.Class); class != nil && len(class.Spec.Selectors) > 0 && class.Spec.Selectors[0].CEL != nil {
		detail += ", and the class selects " + oneLine(class.Spec.Selectors[0].CEL.Expression)
	}
	return []string{detail}
}

func oneLine(expression string) string { return strings.Join(strings.Fields(expression), " ") }

func shortfallClause(p *problem.Problem, o Obstacle) string {
	alike := !slices.ContainsFunc(o.samples, func(m *problem.Miss) bool { return m.Like(o.Blocker).Detail != o.Detail })
	switch facts := o.Devices; {
	case facts.Cause == devices.NoMatch:
		return noMatchClause(o)
	case facts.Cause == devices.Held && facts.Wanted == 1 && !facts.All:
		return fmt.Sprintf("%s needs a device of class %s, and %s on %s", engine.DescribeRequest(p.Pod, o.Blocker), facts.Class, heldClause(p, o), o.where())
	case alike:
		return "on " + o.where() + ", " + o.Detail
	}
	return fmt.Sprintf("on %s the devices fall short; on %s, for one, %s", o.whereWithin(), o.nearest(), o.Detail)
}

// heldClause is for nodes on which no matching device is free.
func heldClause(p *problem.Problem, o Obstacle) string {
	var holders []*resourcev1.ResourceClaim
	for _, m := range o.samples {
		holders = append(holders, m.Like(o.Blocker).Devices.HeldBy...)
	}
	const mostRead = 500
	who := "claims that no pod uses"
	if users := usersOf(p, holders[:min(len(holders), mostRead)]...); len(users) > 0 {
		who = namePods(p, users)
	}
	if o.Devices.Taken < o.Devices.Matching {
		return "each that matches is tainted or held by " + who
	}
	if len(o.Nodes) > 1 || o.Devices.Matching > 1 {
		return "each that matches is held by " + who
	}
	return "the one that matches is held by " + who
}

// noMatchClause gives the values that the devices of all the nodes have.
func noMatchClause(o Obstacle) string {
	var all []devices.Values
	for _, m := range o.samples {
		for _, v := range m.Like(o.Blocker).Devices.Values {
			at := slices.IndexFunc(all, func(known devices.Values) bool { return known.Property == v.Property })
			if at < 0 {
				at, all = len(all), append(all, devices.Values{Property: v.Property})
			}
			for _, value := range v.Values {
				if value.Devices = 1; !slices.Contains(all[at].Values, value) {
					all[at].Values = append(all[at].Values, value)
				}
			}
		}
	}
	for i := range all {
		slices.SortFunc(all[i].Values, func(a, b devices.ValueCount) int { return cmp.Compare(a.Value, b.Value) })
	}
	where := "on " + o.whereWithin()
	if o.Everywhere {
		where = "on any node"
	}
	clause := fmt.Sprintf("no device of class %s %s matches the selector %s", o.Devices.Class, where, oneLine(o.Devices.Selector.Expression))
	if values := engine.DescribeValues(all); values != "" {
		clause += "; they have " + values
	}
	return clause
}

// otherRequests tells what else the nearest node lacks, such as the devices for each other alternative.
func otherRequests(_ *problem.Problem, o Obstacle) (details []string) {
	for i := range o.Nodes[0].Blockers {
		if b := &o.Nodes[0].Blockers[i]; b != o.Blocker && b.Rule == engine.DynamicResources {
			details = append(details, "on "+o.nearest()+", "+b.Detail)
		}
	}
	return details[:min(len(details), 2)]
}

func inUseDetails(p *problem.Problem, o Obstacle) []string {
	details := otherRequests(p, o)
	if rule := o.Devices.TaintRule; rule != "" {
		details = append(details, "that taint is from DeviceTaintRule "+rule)
	}
	for _, claim := range o.Devices.HeldBy {
		if len(claim.Status.ReservedFor) == 0 {
			details = append(details, fmt.Sprintf("no pod uses ResourceClaim %s in namespace %s, and it still holds its devices", claim.Name, claim.Namespace))
			break
		}
	}
	own := p.Cluster.Handle(p.Pod.Namespace, p.Pod.Name).Priority()
	if slices.ContainsFunc(o.Pods, func(holder *engine.Pod) bool { return holder.Priority() < own }) {
		details = append(details, "kube-scheduler never preempts for a device, whatever the priority: one is free only when a pod that holds it ends or is removed")
	}
	if slices.ContainsFunc(o.Pods, func(holder *engine.Pod) bool {
		return holder.Object().DeletionTimestamp != nil && !kube.IsFinished(holder.Object())
	}) {
		details = append(details, "a pod that is terminating keeps its devices until it has gone")
	}
	return details
}
