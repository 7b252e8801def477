package devices

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kube/devicetaint"
)

// Shortfalls says why the pod does not get its devices on a node. The allocator gives no reason, so it is asked about
// parts of the demand: first each request, then each claim with more and more of its constraints.
func (d *Demand) Shortfalls(node *corev1.Node) []Shortfall {
	s, at := d.claimSetOn(node), d.inventory.at(node)
	var found []Shortfall
	switch d.On(node).Verdict {
	case Fits:
		return nil
	case ResourceMissing:
		return []Shortfall{{Cause: ResourceNotKnown, Claim: -1, Resource: d.missingFrom(node)}}
	case GaveUp:
		found = s.unmetRequests(at)
		if found == nil {
			found = []Shortfall{{Cause: SearchTooLong, Claim: -1}}
		}
	case Failed:
		_, err := d.Allocate(node, ExtendedClaimPlaceholder)
		found = []Shortfall{s.failure(at, err)}
	default:
		if found = s.unmetRequests(at); found == nil {
			found = []Shortfall{s.unmetTogether(at)}
		}
	}
	for i := range found {
		if f := &found[i]; f.Claim >= len(d.claims) {
			f.Claim, f.Resource = -1, d.resourceOf(f.Request, node)
		}
	}
	return found
}

// ExtendedClaimPlaceholder is what kube-scheduler's messages call a claim for extended resources before it has a name.
const ExtendedClaimPlaceholder = "<extended-resources>"

func (d *Demand) resourceOf(request string, node *corev1.Node) corev1.ResourceName {
	lacked := d.lackedBy(node)
	_, mappings := d.inventory.extendedClaim(d.pod, lacked)
	for _, m := range mappings {
		if m.RequestName == request {
			return corev1.ResourceName(m.ResourceName)
		}
	}
	return lacked[0]
}

// A located device is one with its pool.
type located struct {
	device
	*reach
}

func (n nodeAt) devices() (all []located) {
	for _, r := range n.reach {
		for _, d := range r.offered {
			all = append(all, located{d, r})
		}
	}
	return all
}

func keep(devices []located, test func(located) bool) []located {
	return slices.DeleteFunc(slices.Clone(devices), func(d located) bool { return !test(d) })
}

func (r *request) shortfall(c *choice, cause Cause) Shortfall {
	return Shortfall{Cause: cause, Claim: r.claim, Request: c.name, Class: c.DeviceClassName, Wanted: int(c.Count), All: c.wantsAll()}
}

func (c *choice) selectorAt(i int) Selector {
	if i < c.fromClass {
		return Selector{i, true, c.selectors[i].Expression}
	}
	return Selector{i - c.fromClass, false, c.selectors[i].Expression}
}

func (s *claimSet) failure(node nodeAt, err error) Shortfall {
	for _, r := range s.requests {
		for i := range r.choices {
			c := &r.choices[i]
			for _, d := range node.devices() {
				at, a := c.firstAgainst(d.driver, d.device)
				if a.err == nil || d.isTaken(d.Name) && !c.isAdmin() && !c.wantsAll() {
					continue
				}
				f := r.shortfall(c, SelectorFails)
				f.Selector, f.Device, f.Err = c.selectorAt(at), d.Name, a.err
				for _, values := range valuesAmong([]located{d}, c.selectors[at].reads) {
					if values.Missing > 0 && f.Lacks == nil {
						f.Lacks, f.Instead = &values.Property, namesLike(d, values.Property)
					}
				}
				return f
			}
		}
	}
	return Shortfall{Cause: AllocatorFails, Claim: -1, Err: err}
}

// unmetRequests has a shortfall for each choice of each request that cannot be met even alone.
func (s *claimSet) unmetRequests(node nodeAt) (found []Shortfall) {
	for _, r := range s.requests {
		var ofRequest []Shortfall
		for i := range r.choices {
			f, unmet := s.unmetChoice(&r, &r.choices[i], node)
			if ofRequest = append(ofRequest, f); !unmet {
				ofRequest = nil
				break
			}
		}
		found = append(found, ofRequest...)
	}
	return found
}

func (s *claimSet) unmetChoice(r *request, c *choice, node nodeAt) (f Shortfall, unmet bool) {
	f = r.shortfall(c, NoDriver)
	matching := node.devices()
	for i, selector := range c.selectors {
		left := keep(matching, func(d located) bool { return selector.on(d.driver, d.Device).matches })
		if len(left) == 0 && len(matching) > 0 && i >= c.fromClass {
			f.Cause, f.Selector, f.Values = NoMatch, c.selectorAt(i), valuesAmong(matching, selector.readsAmong(matching))
			return f, true
		}
		matching = left
	}
	if len(matching) == 0 {
		for _, reach := range node.reach {
			f.Drivers = append(f.Drivers, reach.driver)
		}
		f.Drivers = slices.Compact(f.Drivers)
		return f, true
	}
	if f.Matching = len(matching); f.All {
		f.Wanted = f.Matching
	}
	alone := s.inventory.claimSet([]*resourcev1.ResourceClaim{claimFor(resourcev1.DeviceRequest{Name: r.name, Exactly: &c.ExactDeviceRequest})})
	if verdict := alone.on(node, false).Verdict; verdict == Fits || verdict == GaveUp {
		return f, false
	}
	if !s.tooFewFree(c, matching, &f) {
		f.Cause, f.Values = TooSmall, valuesAmong(matching, requestedCapacities(c, matching))
		if alone.on(node, true).Verdict == Fits {
			if f.Cause, f.Holders = PartsInUse, holdersNear(matching); slices.ContainsFunc(matching, func(d located) bool { return isShareable(d.Device) }) {
				f.Cause, f.Values = CapacityInUse, capacitiesLeft(matching, requestedCapacities(c, matching))
			}
		}
	}
	return f, true
}

// tooFewFree finds the causes that counting shows.
func (s *claimSet) tooFewFree(c *choice, matching []located, f *Shortfall) bool {
	usable := keep(matching, func(d located) bool { return d.isUsable() })
	untainted := keep(usable, func(d located) bool { return c.untolerated(d.device) == nil })
	isFree := func(d located) bool { return c.isAdmin() || !d.isTaken(d.Name) }
	f.Free = len(keep(untainted, isFree))
	tainted := keep(usable, func(d located) bool { return c.untolerated(d.device) != nil && isFree(d) })
	switch {
	case len(usable) < f.Wanted && len(usable) < len(matching):
		d := keep(matching, func(d located) bool { return !d.isUsable() })[0]
		f.Cause, f.Pool, f.Incomplete = PoolUnusable, d.name, d.incomplete
	case len(matching) < f.Wanted:
		f.Cause = TooFew
	case f.Free >= f.Wanted:
		return false
	case f.Free+len(tainted) >= f.Wanted:
		d := tainted[0]
		f.Cause, f.Taint = Tainted, c.untolerated(d.device)
		for _, rule := range s.inventory.rules {
			if devicetaint.Selects(rule, d.driver, d.name, d.Name) && rule.Spec.Taint == *f.Taint {
				f.TaintRule = rule.Name
			}
		}
	default:
		f.Cause, f.Taken, f.Holders = Held, len(usable)-len(keep(usable, isFree)), holdersOf(usable)
	}
	return true
}

// unmetTogether is for claims of which each request could be met alone.
func (s *claimSet) unmetTogether(node nodeAt) Shortfall {
	fits := func(ifUnused bool, claims ...*resourcev1.ResourceClaim) bool {
		return s.inventory.claimSet(claims).on(node, ifUnused).Verdict == Fits
	}
	for i, claim := range s.claims {
		if fits(false, claim) {
			continue
		}
		f, candidates := Shortfall{Cause: RequestsCompete, Claim: i}, s.matchingAny(node, i)
		if fits(true, claim) {
			f.Holders = holdersNear(candidates)
		}
		for at, constraint := range claim.Spec.Devices.Constraints {
			before := claimFor(claim.Spec.Devices.Requests...)
			if before.Spec.Devices.Constraints = claim.Spec.Devices.Constraints[:at]; !fits(false, before) {
				break
			}
			free := keep(candidates, func(d located) bool { return !d.isTaken(d.Name) })
			f.Cause, f.Constraint, f.Distinct = ConstraintUnmet, at, constraint.DistinctAttribute != nil
			f.Values = valuesAmong(free, []property{comparedBy(constraint)})
		}
		return f
	}
	f := Shortfall{Cause: RequestsCompete, Claim: -1}
	if fits(true, s.claims...) {
		f.Holders = holdersNear(s.matchingAny(node, -1))
	}
	return f
}

// matchingAny returns the devices that match a request of one claim, or with -1 of any.
func (s *claimSet) matchingAny(node nodeAt, claim int) []located {
	return keep(node.devices(), func(d located) bool {
		return slices.ContainsFunc(s.requests, func(r request) bool {
			return (claim < 0 || r.claim == claim) && slices.ContainsFunc(r.choices, func(c choice) bool {
				_, a := c.firstAgainst(d.driver, d.device)
				return a.matches
			})
		})
	})
}

func holdersOf(devices []located) (claims []types.NamespacedName) {
	for _, d := range devices {
		for _, u := range d.uses[d.Name] {
			claims = append(claims, u.claim)
		}
	}
	slices.SortFunc(claims, func(a, b types.NamespacedName) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return slices.Compact(claims)
}

// holdersNear adds the holders of the partitions that draw on the same counters as one of the devices.
func holdersNear(devices []located) []types.NamespacedName {
	drawnOn := map[*reach]counters{}
	for _, d := range devices {
		if drawnOn[d.reach] == nil {
			drawnOn[d.reach] = counters{}
		}
		maps.Copy(drawnOn[d.reach], countersOf(d.device))
	}
	near := slices.Clone(devices)
	for r, drawn := range drawnOn {
		for _, d := range r.devices {
			for id := range countersOf(d) {
				if _, shared := drawn[id]; shared {
					near = append(near, located{d, r})
					break
				}
			}
		}
	}
	return holdersOf(near)
}
