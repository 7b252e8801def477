package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/berth-sched/berth/internal/scheduler/devices"
)

// The blockers of DynamicResources set Devices. They set Index, in spec.resourceClaims, and Claim if one claim is at fault.
const (
	ResourceClaimUnusable BlockerKind = "ResourceClaimUnusable" // with Unusable
	DeviceClassMissing    BlockerKind = "DeviceClassMissing"    // with Request and Class
	DevicesElsewhere      BlockerKind = "DevicesElsewhere"      // the claim has its devices, and the node cannot reach them

	// These have the Shortfall.
	DevicesAbsent      BlockerKind = "DevicesAbsent"      // the node has none of the class
	DevicesUnsuitable  BlockerKind = "DevicesUnsuitable"  // those that it has would not do even if all were free
	DevicesInUse       BlockerKind = "DevicesInUse"       // or tainted; with HeldBy, and in Pods the holders on the node
	DevicesUndecided   BlockerKind = "DevicesUndecided"   // the search was given up
	DeviceRequestFails BlockerKind = "DeviceRequestFails" // one such node ends the attempt on all
)

// DeviceFacts are what is behind a blocker of DynamicResources.
type DeviceFacts struct {
	devices.Shortfall
	// Claim is nil if it does not exist, if it would be made for extended resources, or if several are at fault together.
	Claim    *resourcev1.ResourceClaim
	Unusable UnusableClaim
	HeldBy   []*resourcev1.ResourceClaim
	// Node is where a DeviceRequestFails.
	Node string
}

// An UnusableClaim says why a pod cannot use a claim on any node.
type UnusableClaim int

// The reasons.
const (
	ClaimNotMade UnusableClaim = iota + 1 // from its template
	ClaimMissing
	ClaimBeingDeleted
	ClaimOfAnother
	ClaimBeingAllocated
	ClaimFull // it is reserved for as many pods as it can be
	ClaimLeftOver
	ClaimBindingFailed
)

func (f *deviceFilter) fingerprint(n *node, key *fingerprinter) {
	for _, b := range f.explain(n) {
		key.text(b.Detail)
		if b.Devices.HeldBy != nil || b.Kind == DeviceRequestFails {
			key.text(n.name)
		}
	}
}

func (f *deviceFilter) explain(n *node) (blockers []Blocker) {
	if f.leftover != nil {
		return []Blocker{{
			Kind: ResourceClaimUnusable, Index: -1, Claim: f.leftover.Name, Devices: &DeviceFacts{Claim: f.leftover, Unusable: ClaimLeftOver},
			Detail: fmt.Sprintf("resource claim %s is left from an earlier attempt, and the scheduler must first delete it", f.leftover.Name),
		}}
	}
	if f.table.verdictOn(n) != devices.Fits {
		for _, s := range f.ownDemand().Shortfalls(n.obj) {
			blockers = append(blockers, f.blockerFor(s, n))
		}
		leadWithBestAlternative(blockers)
	}
	for _, c := range f.allocated {
		b := Blocker{Kind: DevicesElsewhere, Index: c.index, Claim: c.obj.Name, Devices: &DeviceFacts{Claim: c.obj}}
		switch {
		case c.failure != nil:
			b.Kind, b.Devices.Unusable, b.Detail = ResourceClaimUnusable, ClaimBindingFailed, c.failure.Error()
		case !c.isAvailableOn(n):
			b.Detail = fmt.Sprintf("resource claim %s has its devices %s", c.obj.Name, describeReach(c.selector))
		default:
			continue
		}
		blockers = append(blockers, b)
	}
	return blockers
}

// leadWithBestAlternative gives all alternatives of a request the kind of the one that comes nearest, and puts that one first.
func leadWithBestAlternative(blockers []Blocker) {
	nearness := func(b Blocker) int {
		return slices.Index([]BlockerKind{DevicesInUse, DevicesUnsuitable, DevicesAbsent}, b.Kind)
	}
	for rest := blockers; len(rest) > 0; {
		count := 1
		for count < len(rest) && rest[count].Index == rest[0].Index &&
			resourceclaim.BaseRequestRef(rest[count].Devices.Request) == resourceclaim.BaseRequestRef(rest[0].Devices.Request) {
			count++
		}
		slices.SortStableFunc(rest[:count], func(a, b Blocker) int { return cmp.Compare(nearness(a), nearness(b)) })
		for i := range count {
			rest[i].Kind = rest[0].Kind
		}
		rest = rest[count:]
	}
}

// DescribeRequest names what a blocker with a Shortfall is about, as the pod's author knows it.
func DescribeRequest(pod *corev1.Pod, b *Blocker) string {
	claims, request := pod.Spec.ResourceClaims, b.Devices.Request
	switch {
	case b.Resource != "":
		return "the request for " + string(b.Resource)
	case b.Index < 0:
		return "the pod"
	case request == "":
		return "claim " + claims[b.Index].Name
	case len(claims) > 1:
		return "request " + request + " of claim " + claims[b.Index].Name
	}
	return "request " + request
}

func describeReach(s *nodeSelector) string {
	var parts []string
	for _, term := range s.terms {
		for _, r := range term.fields {
			if r.Operator == corev1.NodeSelectorOpIn {
				return "on " + strings.Join(r.Values, ", ")
			}
		}
		for i := range term.labels {
			parts = append(parts, DescribeRequirement(&term.labels[i]))
		}
	}
	return "where " + cmp.Or(strings.Join(parts, " and "), "its nodeSelector matches")
}

func (f *deviceFilter) blockerFor(s devices.Shortfall, n *node) Blocker {
	facts := &DeviceFacts{Shortfall: s}
	b := Blocker{Kind: DevicesUnsuitable, Index: -1, Resource: s.Resource, Devices: facts}
	switch {
	case s.Cause == devices.SelectorFails || s.Cause == devices.AllocatorFails:
		b.Kind, facts.Node = DeviceRequestFails, n.name
	case s.Cause == devices.SearchTooLong:
		b.Kind = DevicesUndecided
	case s.Cause == devices.NoDriver:
		b.Kind = DevicesAbsent
	case s.Cause == devices.Tainted || len(s.Holders) > 0:
		b.Kind = DevicesInUse
	}
	if s.Claim >= 0 {
		c := f.unallocated[s.Claim]
		b.Index, b.Claim, facts.Claim = c.index, c.obj.Name, c.obj
	}
	var holders []string
	for _, name := range s.Holders {
		claim := f.attempt.engine.resourceClaims[key{name.Namespace, name.Name}].obj
		if claim != nil {
			facts.HeldBy = append(facts.HeldBy, claim)
		}
		if claim == nil || len(claim.Status.ReservedFor) == 0 {
			holders = append(holders, "resource claim "+name.String())
			continue
		}
		for _, user := range claim.Status.ReservedFor {
			holders = appendNew(holders, name.Namespace+"/"+user.Name)
		}
	}
	if facts.HeldBy != nil {
		b.Pods = n.podsWhere(func(p *Pod) bool {
			return slices.ContainsFunc(facts.HeldBy, func(c *resourcev1.ResourceClaim) bool { return resourceclaim.IsReservedForPod(p.obj, c, false) })
		})
	}
	b.Detail = DescribeRequest(f.attempt.pod.obj, &b) + " " + describeShortfall(&s, listSome(holders))
	return b
}

func listSome(names []string) string {
	if len(names) > 2 {
		return fmt.Sprintf("%s and %d more", names[0], len(names)-1)
	}
	return strings.Join(names, " and ")
}

// describeShortfall words a shortfall, as the rest of a sentence about its request or claim. It takes the holders in words.
func describeShortfall(s *devices.Shortfall, holders string) string {
	needs := "needs " + plural(s.Wanted, "a device", "devices")
	if s.All {
		needs = "needs all matching devices"
	}
	match := plural(s.Matching, "1 matches", "match")
	switch s.Cause {
	case devices.NoDriver:
		if needs += " of class " + s.Class; len(s.Drivers) == 0 {
			return needs + ", and no driver publishes any device here"
		}
		return needs + ", and none from " + strings.Join(s.Drivers, " or ") + " is of that class"
	case devices.PoolUnusable:
		if s.Incomplete {
			return fmt.Sprintf("%s, and the driver has not published all ResourceSlices of pool %s", needs, s.Pool)
		}
		return fmt.Sprintf("%s, and the ResourceSlices of pool %s contradict each other", needs, s.Pool)
	case devices.NoMatch:
		return fmt.Sprintf("has a selector that no device of class %s matches%s", s.Class, withValues("; they have ", s.Values))
	case devices.TooFew:
		return fmt.Sprintf("%s, and only %s", needs, match)
	case devices.Tainted:
		return fmt.Sprintf("%s; %s, but it does not tolerate the device taint %s", needs, match, s.Taint.String())
	case devices.Held:
		return fmt.Sprintf("%s; %s, and %s held by %s", needs, match, plural(s.Taken, "1 is", "are"), holders)
	case devices.PartsInUse:
		return fmt.Sprintf("%s; %s partitions held by %s", needs, plural(s.Free, "1 that matches is free, but overlaps", "that match are free, but overlap"), holders)
	case devices.CapacityInUse:
		return fmt.Sprintf("%s; %s, but the shares of %s leave too little%s", needs, match, holders, withValues("; they have left ", s.Values))
	case devices.TooSmall:
		if len(s.Values) == 0 {
			return fmt.Sprintf("%s; %s, but they cannot be used at the same time", needs, match)
		}
		return fmt.Sprintf("%s; %s, but not with the capacity that it asks for%s", needs, match, withValues("; they have ", s.Values))
	case devices.ConstraintUnmet:
		alike := "the same %s, as its matchAttribute demands"
		if s.Distinct {
			alike = "different values of %s, as its distinctAttribute demands"
		}
		return "finds enough free devices, but not with " + fmt.Sprintf(alike, s.Values[0].Name) + withValues("; the free ones have ", s.Values)
	case devices.RequestsCompete:
		if holders == "" {
			return "could have the devices for each request, but not for all together"
		}
		return "could have the devices for each request, but not for all together beside " + holders
	case devices.SelectorFails:
		selector := "has a selector that"
		if s.Selector.InClass {
			selector = "is of class " + s.Class + ", whose selector"
		}
		if s.Lacks != nil {
			return fmt.Sprintf("%s reads %s, which device %s lacks", selector, s.Lacks.Name, s.Device)
		}
		return fmt.Sprintf("%s fails on device %s: %v", selector, s.Device, s.Err)
	case devices.AllocatorFails:
		return fmt.Sprintf("meets an error: %v", s.Err)
	case devices.SearchTooLong:
		return "has so many combinations of devices to try here that berth gave up the search"
	default:
		return "finds no such resource in the node's allocatable"
	}
}

// plural returns one, or the number and many.
func plural(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return strconv.Itoa(n) + " " + many
}

func withValues(prefix string, all []devices.Values) string {
	if len(all) == 0 {
		return ""
	}
	return prefix + DescribeValues(all)
}

// DescribeValues words the values that some devices have, such as `model "a100" ×6, "h100" ×2`.
func DescribeValues(all []devices.Values) string {
	const most = 4
	var properties []string
	for _, v := range all {
		var values []string
		for _, value := range v.Values[:min(len(v.Values), most)] {
			if value.IsString {
				value.Value = strconv.Quote(value.Value)
			}
			if value.Devices > 1 {
				value.Value += fmt.Sprintf(" ×%d", value.Devices)
			}
			values = append(values, value.Value)
		}
		if len(v.Values) > most {
			values = append(values, fmt.Sprintf("%d more", len(v.Values)-most))
		}
		if v.Missing > 0 {
			values = append(values, fmt.Sprintf("unset on %d", v.Missing))
		}
		if len(v.Values) == 0 {
			properties = append(properties, "no "+v.Name)
		} else {
			properties = append(properties, v.Name+" "+strings.Join(values, ", "))
		}
	}
	return strings.Join(properties, " and ")
}
