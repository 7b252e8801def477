package devicetaints

import (
	"cmp"
	"slices"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/berth-sched/berth/internal/kube/devicetaint"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
)

type pool struct{ driver, name string }

func poolOf(slice *resourcev1.ResourceSlice) pool {
	return pool{slice.Spec.Driver, slice.Spec.Pool.Name}
}

func (p pool) compare(other pool) int {
	return cmp.Or(cmp.Compare(p.driver, other.driver), cmp.Compare(p.name, other.name))
}

// taints index what gives devices a NoExecute taint.
type taints struct {
	slices, tainted index.Sets[pool, *resourcev1.ResourceSlice]
	rules           index.Set[*resourcev1.DeviceTaintRule]
}

func (c *Controller) indexTaints() {
	c.taints = taints{index.Sets[pool, *resourcev1.ResourceSlice]{}, index.Sets[pool, *resourcev1.ResourceSlice]{}, index.Set[*resourcev1.DeviceTaintRule]{}}
	store.Index(c.store, func(slice *resourcev1.ResourceSlice, in bool) {
		c.slices.Include(poolOf(slice), slice, in)
		if hasEvictingTaint(slice) {
			c.tainted.Include(poolOf(slice), slice, in)
		}
	})
	if c.store.Engine.Kubernetes().Serves(kinds.DeviceTaintRule.Name) {
		store.Index(c.store, func(rule *resourcev1.DeviceTaintRule, in bool) {
			// A rule without a selector matches no device.
			c.rules.Include(rule, in && isEvicting(rule.Spec.Taint) && rule.Spec.DeviceSelector != nil)
		})
	}
}

func (t *taints) anyEvicts() bool { return len(t.tainted)+len(t.rules) > 0 }

func isEvicting(taint resourcev1.DeviceTaint) bool {
	return taint.Effect == resourcev1.DeviceTaintEffectNoExecute
}

func hasEvictingTaint(slice *resourcev1.ResourceSlice) bool {
	return slices.ContainsFunc(slice.Spec.Devices, func(d resourcev1.Device) bool { return slices.ContainsFunc(d.Taints, isEvicting) })
}

// of returns an allocated device's taints: those of its pool's newest generation, and those of the rules.
func (t *taints) of(result *resourcev1.DeviceRequestAllocationResult) (found []resourcev1.DeviceTaint) {
	own := pool{result.Driver, result.Pool}
	for slice := range t.tainted[own] {
		at := slices.IndexFunc(slice.Spec.Devices, func(d resourcev1.Device) bool { return d.Name == result.Device })
		if at >= 0 && !t.isOutdated(slice) {
			found = append(found, slice.Spec.Devices[at].Taints...)
		}
	}
	for rule := range t.rules {
		if devicetaint.Selects(rule, result.Driver, result.Pool, result.Device) {
			found = append(found, rule.Spec.Taint)
		}
	}
	return found
}

func (t *taints) isOutdated(slice *resourcev1.ResourceSlice) bool {
	for other := range t.slices[poolOf(slice)] {
		if other.Spec.Pool.Generation > slice.Spec.Pool.Generation {
			return true
		}
	}
	return false
}

// A cause is one taint on one device.
type cause struct {
	pool        pool
	device, key string
	added       int64 // in Unix time
}

// An eviction is when a taint ends a pod's use of a device.
type eviction struct {
	cause
	due time.Time
}

func (e eviction) compare(other eviction) int {
	return cmp.Or(e.due.Compare(other.due), cmp.Compare(e.key, other.key), cmp.Compare(e.added, other.added))
}

// evictions returns one for each taint that an allocation does not tolerate for ever. Its time counts from when the taint
// was added, however new the pod is.
func (c *Controller) evictions(result *resourcev1.DeviceRequestAllocationResult) (all []eviction) {
	for _, taint := range c.of(result) {
		added := c.store.Epoch()
		if taint.TimeAdded != nil {
			added = taint.TimeAdded.Time
		}
		if stay := toleratedFor(taint, result.Tolerations); isEvicting(taint) && stay < store.Forever {
			all = append(all, eviction{cause{pool{result.Driver, result.Pool}, result.Device, taint.Key, added.Unix()}, added.Add(stay)})
		}
	}
	return all
}

// toleratedFor is for ever if one toleration says so, and else the shortest. Unlike the scheduler, the controller passes
// over a toleration that names no effect.
func toleratedFor(taint resourcev1.DeviceTaint, tolerations []resourcev1.DeviceToleration) time.Duration {
	var limits []time.Duration
	for _, toleration := range tolerations {
		switch {
		case toleration.Effect == "" || !resourceclaim.ToleratesTaint(toleration, taint):
		case toleration.TolerationSeconds == nil:
			return store.Forever
		default:
			limits = append(limits, store.Seconds(*toleration.TolerationSeconds))
		}
	}
	if len(limits) == 0 {
		return 0
	}
	return slices.Min(limits)
}
