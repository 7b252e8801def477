package devices

import (
	"cmp"
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube/devicetaint"
)

type poolID struct{ driver, name string }

func (id poolID) compare(other poolID) int {
	return cmp.Or(cmp.Compare(id.driver, other.driver), cmp.Compare(id.name, other.name))
}

// A pool is the slices that one driver publishes under one name, and the claims that hold its devices.
// Claims can outlast the slices.
type pool struct {
	poolID
	published []*resourcev1.ResourceSlice // by name, of every generation
	uses      map[string][]use            // by device

	// A pool has nodeNames if those are all that can reach it. Otherwise it is networked,
	// and reached has the nodes that were found to reach it.
	nodeNames []string
	networked bool
	reached   map[string]struct{}

	content *content // nil until it is needed
}

// A use is one claim's hold on a device.
type use struct {
	claim types.NamespacedName
	*resourcev1.DeviceRequestAllocationResult
}

func (p *pool) hold(claim types.NamespacedName, r *resourcev1.DeviceRequestAllocationResult) {
	if p.uses == nil {
		p.uses = map[string][]use{}
	}
	p.uses[r.Device] = append(p.uses[r.Device], use{claim, r})
	p.usesChanged()
}

func (p *pool) release(claim types.NamespacedName, device string) {
	left := slices.DeleteFunc(p.uses[device], func(u use) bool { return u.claim == claim })
	if delete(p.uses, device); len(left) > 0 {
		p.uses[device] = left
	}
	p.usesChanged()
}

func (p *pool) usesChanged() {
	if p.content != nil {
		p.content.usage = p.content.usage[:0]
	}
}

// isTaken reports whether a claim has the whole device, and not only a share.
func (p *pool) isTaken(device string) bool {
	return slices.ContainsFunc(p.uses[device], func(u use) bool { return u.ShareID == nil })
}

// consumed adds up the shares of a device.
func (p *pool) consumed(device string) map[resourcev1.QualifiedName]resource.Quantity {
	var sums map[resourcev1.QualifiedName]resource.Quantity
	for _, u := range p.uses[device] {
		for name, amount := range u.ConsumedCapacity {
			if sums == nil {
				sums = map[resourcev1.QualifiedName]resource.Quantity{}
			}
			sum := sums[name]
			sum.Add(amount)
			sums[name] = sum
		}
	}
	return sums
}

// addUsesTo tells the allocator what is held.
func (p *pool) addUsesTo(state *structured.AllocatedState) {
	for device, uses := range p.uses {
		id := structured.MakeDeviceID(p.driver, p.name, device)
		for _, u := range uses {
			if u.ShareID == nil {
				state.AllocatedDevices.Insert(id)
				continue
			}
			state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, u.ShareID))
			if u.ConsumedCapacity != nil {
				state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, u.ConsumedCapacity))
			}
		}
	}
}

// nodesNamedBy returns the only nodes that reach the slices, or else that some slice or device selects its nodes.
func nodesNamedBy(published []*resourcev1.ResourceSlice) (names []string, networked bool) {
	for _, s := range published {
		switch {
		case ptr.Deref(s.Spec.NodeName, "") != "":
			names = append(names, *s.Spec.NodeName)
		case !ptr.Deref(s.Spec.PerDeviceNodeSelection, false):
			return nil, true
		default:
			for i := range s.Spec.Devices {
				name := ptr.Deref(s.Spec.Devices[i].NodeName, "")
				if name == "" {
					return nil, true
				}
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), false
}

// A content is what a pool offers, from when it is needed until a slice or a taint rule changes.
type content struct {
	*pool
	slices  []*resourcev1.ResourceSlice // with the rules' taints
	targets []target                    // by slice
	devices []device
	// form is the same for pools that differ only in their names, their nodes and their devices' attributes.
	form digest
	// usage is the fingerprint of what is held, or empty if that has changed.
	usage   fingerprint
	reaches map[string]*reach
}

type device struct {
	*resourcev1.Device
	slice int
	// target is set only where each device has its own.
	target *target
}

func (inv *Inventory) contentOf(p *pool) *content {
	if p.content != nil {
		return p.content
	}
	c := &content{pool: p}
	var form fingerprint
	form.text(p.driver)
	firstNamed := map[string]int{}
	for i, published := range p.published {
		s := devicetaint.WithRules(published, inv.rules)
		c.slices = append(c.slices, s)
		c.targets = append(c.targets, newTarget(s.Spec.NodeName, s.Spec.AllNodes, s.Spec.NodeSelector))
		form.number(s.Spec.Pool.Generation - p.published[0].Spec.Pool.Generation)
		form.number(s.Spec.Pool.ResourceSliceCount)
		form.message(&resourcev1.ResourceSliceSpec{SharedCounters: s.Spec.SharedCounters})
		form.length(len(s.Spec.Devices))
		for j := range s.Spec.Devices {
			d := device{Device: &s.Spec.Devices[j], slice: i}
			if ptr.Deref(s.Spec.PerDeviceNodeSelection, false) {
				d.target = new(newTarget(d.NodeName, d.AllNodes, d.NodeSelector))
			}
			if _, repeated := firstNamed[d.Name]; !repeated {
				firstNamed[d.Name] = len(c.devices)
			}
			form.length(firstNamed[d.Name])
			anonymous := *d.Device
			anonymous.Name, anonymous.Attributes, anonymous.NodeName, anonymous.NodeSelector = "", nil, nil, nil
			form.message(&anonymous)
			c.devices = append(c.devices, d)
		}
	}
	c.form, p.content = form.digest(), c
	return c
}

// usageKey is the same for two pools of one form if the same of their devices are held.
func (c *content) usageKey() fingerprint {
	if len(c.usage) > 0 {
		return c.usage
	}
	for _, d := range c.devices {
		if !c.usage.flag(len(c.uses[d.Name]) > 0) {
			continue
		}
		c.usage.flag(c.isTaken(d.Name))
		consumed := c.consumed(d.Name)
		if c.usage.length(len(consumed)); len(consumed) == 0 {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(consumed)) {
			amount := consumed[name]
			c.usage.text(string(name))
			c.usage.text(amount.String())
		}
	}
	return c.usage
}
