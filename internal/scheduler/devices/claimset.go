package devices

import (
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/utils/ptr"
)

// A claimSet stands for all lists of claims with the same specs, and remembers what they get.
type claimSet struct {
	inventory *Inventory
	key       string
	claims    []*resourcev1.ResourceClaim // the first such list
	requests  []request
	// constrained are the attributes that the constraints compare.
	constrained []property

	views    map[*reach]*view
	outcomes map[string]Outcome
	scratch  fingerprint
	// longSearches is the work that has gone into searches that were not short.
	longSearches int
}

// A request is met by the first of its choices that can be. It has one, unless it lists alternatives.
type request struct {
	claim   int
	name    string
	choices []choice
}

// A choice is a request's one way of being met, or one of its alternatives.
type choice struct {
	resourcev1.ExactDeviceRequest
	name string // as results have it: "request", or "request/alternative"
	// The first fromClass of the selectors are those of its class.
	selectors []*selector
	fromClass int
}

func (c *choice) wantsAll() bool { return c.AllocationMode == resourcev1.DeviceAllocationModeAll }

func (c *choice) isAdmin() bool { return ptr.Deref(c.AdminAccess, false) }

// firstAgainst returns the first selector that does not match a device, with its answer, or len(c.selectors).
func (c *choice) firstAgainst(driver string, d device) (int, answer) {
	for i, s := range c.selectors {
		if a := s.on(driver, d.Device); !a.matches {
			return i, a
		}
	}
	return len(c.selectors), answer{matches: true}
}

// untolerated returns a taint that keeps the device from the choice, or nil.
func (c *choice) untolerated(d device) *resourcev1.DeviceTaint {
	for i, taint := range d.Taints {
		repels := taint.Effect == resourcev1.DeviceTaintEffectNoSchedule || taint.Effect == resourcev1.DeviceTaintEffectNoExecute
		if repels && !slices.ContainsFunc(c.Tolerations, func(t resourcev1.DeviceToleration) bool { return resourceclaim.ToleratesTaint(t, taint) }) {
			return &d.Taints[i]
		}
	}
	return nil
}

func (inv *Inventory) claimSet(claims []*resourcev1.ResourceClaim) *claimSet {
	key := make(fingerprint, 0, 256)
	key.number(int64(inv.classVersion))
	for _, claim := range claims {
		key.message(&resourcev1.DeviceClaim{Requests: claim.Spec.Devices.Requests, Constraints: claim.Spec.Devices.Constraints})
	}
	if s := inv.claimSets[string(key)]; s != nil {
		return s
	}
	s := &claimSet{inventory: inv, key: string(key), claims: slices.Clone(claims)}
	for i, claim := range claims {
		for _, r := range claim.Spec.Devices.Requests {
			s.requests = append(s.requests, request{i, r.Name, inv.choicesOf(r)})
		}
		for _, c := range claim.Spec.Devices.Constraints {
			s.constrained = append(s.constrained, comparedBy(c))
		}
	}
	inv.remember()
	inv.claimSets[s.key] = s
	return s
}

func comparedBy(c resourcev1.DeviceConstraint) property {
	domain, id, _ := strings.Cut(string(ptr.Deref(c.MatchAttribute, ptr.Deref(c.DistinctAttribute, ""))), "/")
	return newProperty(domain, id, false)
}

func (inv *Inventory) choicesOf(r resourcev1.DeviceRequest) (choices []choice) {
	if r.Exactly != nil {
		choices = append(choices, choice{ExactDeviceRequest: *r.Exactly, name: r.Name})
	}
	for _, sub := range r.FirstAvailable {
		choices = append(choices, choice{name: resourceclaim.CreateSubRequestRef(r.Name, sub.Name), ExactDeviceRequest: resourcev1.ExactDeviceRequest{
			DeviceClassName: sub.DeviceClassName, Selectors: sub.Selectors, AllocationMode: sub.AllocationMode, Count: sub.Count,
			Tolerations: sub.Tolerations, Capacity: sub.Capacity,
		}})
	}
	for i := range choices {
		c := &choices[i]
		if class := inv.classes[c.DeviceClassName]; class != nil {
			c.selectors = inv.selectorsOf(class.Spec.Selectors)
		}
		c.fromClass, c.selectors = len(c.selectors), append(c.selectors, inv.selectorsOf(c.Selectors)...)
	}
	return choices
}

func (inv *Inventory) selectorsOf(written []resourcev1.DeviceSelector) (selectors []*selector) {
	for _, s := range written {
		selectors = append(selectors, inv.selector(ptr.Deref(s.CEL, resourcev1.CELDeviceSelector{}).Expression))
	}
	return selectors
}

func (s *claimSet) anyChoice(test func(*choice) bool) bool {
	for _, r := range s.requests {
		for i := range r.choices {
			if test(&r.choices[i]) {
				return true
			}
		}
	}
	return false
}

// A view is all that a claim set can tell of the part of a pool that a node reaches, but for what is held there.
type view struct {
	key digest
	// matters means that some device matches a choice, or makes a selector fail.
	matters bool
	// values numbers the values of the constrained attributes among those devices, as they first appear, and order lists them so.
	values map[string]int
	order  []string
}

func (s *claimSet) viewOf(r *reach) *view {
	if v := s.views[r]; v != nil {
		return v
	}
	v, key := &view{}, append(make(fingerprint, 0, 256), r.key[:]...)
	for _, d := range r.offered {
		matters := false
		for _, request := range s.requests {
			for i := range request.choices {
				_, a := request.choices[i].firstAgainst(r.driver, d)
				matters = key.flag(a.matches) || key.flag(a.err != nil) || matters
			}
		}
		if v.matters = v.matters || matters; matters {
			for i, p := range s.constrained {
				if attribute, found := lookUp(d.Attributes, r.driver, p); key.flag(found) {
					key.length(v.number(i, &attribute))
				}
			}
		}
	}
	v.key = key.digest()
	if s.inventory.remember(); s.views == nil || len(s.views) > rememberedLimit {
		s.views = map[*reach]*view{}
	}
	s.views[r] = v
	return v
}

// number gives equal values of one constraint equal numbers. No constraint reads more of a value than that.
func (v *view) number(constraint int, attribute *resourcev1.DeviceAttribute) int {
	var value fingerprint
	value.length(constraint)
	value.message(attribute)
	n, known := v.values[string(value)]
	if !known {
		if v.values == nil {
			v.values = map[string]int{}
		}
		n, v.order = len(v.order), append(v.order, string(value))
		v.values[v.order[n]] = n
	}
	return n
}

// on returns what the claims get on a node, or with ifUnused what they would get if no device were held.
func (s *claimSet) on(node nodeAt, ifUnused bool) Outcome {
	key, matters := s.keyOf(node.reach, ifUnused)
	o, known := s.outcomes[string(key)]
	if known && !s.inventory.NoCaches {
		return o
	}
	if o = s.solve(node, ifUnused); o.Verdict == NoFit && !matters {
		o.Verdict = NoneMatch
	}
	if s.inventory.remember(); s.outcomes == nil || len(s.outcomes) > rememberedLimit {
		s.outcomes = map[string]Outcome{}
	}
	s.outcomes[string(key)] = o
	return o
}

// keyOf is the same for two nodes only if the allocator would take the same steps on both.
func (s *claimSet) keyOf(reaches nodeReach, ifUnused bool) (_ fingerprint, matters bool) {
	key := &s.scratch
	*key = (*key)[:0]
	key.flag(ifUnused)
	for i, r := range reaches {
		v := s.viewOf(r)
		if *key = append(*key, v.key[:]...); !v.matters {
			continue
		}
		if matters = true; !ifUnused {
			*key = append(*key, r.usageKey()...)
		}
		// A constraint can join the devices of two pools, such as a GPU and the network card beside it.
		for _, earlier := range reaches[:i] {
			values := s.viewOf(earlier).values
			for _, value := range v.order {
				if n, shared := values[value]; key.flag(shared) {
					key.length(n)
				}
			}
		}
	}
	return *key, matters
}
