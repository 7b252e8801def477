package devices

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube/release"
)

// A target is the nodes that a slice or a device is for.
type target struct {
	name     string
	all      bool
	selector *nodeaffinity.LazyErrorNodeSelector
}

func newTarget(name *string, all *bool, selector *corev1.NodeSelector) target {
	t := target{name: ptr.Deref(name, ""), all: ptr.Deref(all, false)}
	if selector != nil {
		t.selector = nodeaffinity.NewLazyErrorNodeSelector(selector)
	}
	return t
}

func (t *target) includes(node *corev1.Node) bool {
	if t.name != "" || t.selector == nil {
		return t.all || t.name == node.Name
	}
	matches, _ := t.selector.Match(node) // The API server refuses a selector that does not parse.
	return matches
}

// A reach is the part of a pool that a node can use. Nodes that reach the same part share one.
type reach struct {
	*content
	// reached says for each slice, and then for each device, whether it is for the node.
	reached []byte
	// offered are the node's devices in the newest generation that reaches it.
	offered    []device
	generation int64
	// incomplete means that the driver has yet to publish the rest of that generation, or has replaced it.
	incomplete bool
	key        digest
}

// nodeReach is what a node reaches, in order of driver and pool.
type nodeReach []*reach

func (inv *Inventory) reachOf(node *corev1.Node) nodeReach {
	found, known := inv.nodes[node.Name]
	if known && !inv.NoCaches {
		return found
	}
	found = nil
	for _, pools := range [...][]*pool{inv.local[node.Name], inv.networked} {
		for _, p := range pools {
			r := inv.contentOf(p).reachOf(node, inv.Release)
			if r == nil {
				continue
			}
			if found = append(found, r); p.networked {
				if p.reached == nil {
					p.reached = map[string]struct{}{}
				}
				p.reached[node.Name] = struct{}{}
			}
		}
	}
	slices.SortFunc(found, func(a, b *reach) int { return a.compare(b.poolID) })
	if len(found) > 0 || len(inv.networked) > 0 {
		inv.nodes[node.Name] = found
	}
	return found
}

// reachOf returns nil if the node reaches nothing of the pool.
func (c *content) reachOf(node *corev1.Node, kubernetes release.Release) *reach {
	reached := make([]byte, len(c.slices), len(c.slices)+len(c.devices))
	for i := range c.targets {
		reached[i] = bit(c.targets[i].includes(node))
	}
	for _, d := range c.devices {
		if d.target == nil {
			reached = append(reached, reached[d.slice])
		} else if reached = append(reached, bit(d.target.includes(node))); reached[len(reached)-1] == 1 {
			reached[d.slice] = 1
		}
	}
	if !slices.Contains(reached, 1) {
		return nil
	}
	if c.reaches[string(reached)] == nil {
		if c.reaches == nil {
			c.reaches = map[string]*reach{}
		}
		c.reaches[string(reached)] = c.newReach(reached, kubernetes)
	}
	return c.reaches[string(reached)]
}

func (c *content) newReach(reached []byte, kubernetes release.Release) *reach {
	r := &reach{content: c, reached: reached, generation: math.MinInt64, key: append(fingerprint(c.form[:]), reached...).digest()}
	for i, s := range c.slices {
		if reached[i] == 1 {
			r.generation = max(r.generation, s.Spec.Pool.Generation)
		}
	}
	for i, d := range c.devices {
		if reached[len(c.slices)+i] == 1 && c.slices[d.slice].Spec.Pool.Generation == r.generation {
			r.offered = append(r.offered, d)
		}
	}
	own, inPool, replaced := r.ownSlices(), 0, false
	for _, s := range c.slices {
		inPool += int(bit(s.Spec.Pool.Generation == r.generation))
		replaced = replaced || s.Spec.Pool.Generation > r.generation
	}
	promised := int(own[0].Spec.Pool.ResourceSliceCount)
	r.incomplete = kubernetes.Has(release.IncompletePoolsUnused) && len(own) != promised && (replaced || inPool != promised)
	return r
}

// ownSlices returns those that the offered devices are from.
func (r *reach) ownSlices() (own []*resourcev1.ResourceSlice) {
	for i, s := range r.slices {
		if r.reached[i] == 1 && s.Spec.Pool.Generation == r.generation {
			own = append(own, s)
		}
	}
	return own
}

// repeatedDevice returns a name that two of the offered devices have, which makes the pool invalid, or "".
func (r *reach) repeatedDevice() string {
	seen := map[string]bool{}
	for _, d := range r.offered {
		if seen[d.Name] {
			return d.Name
		}
		seen[d.Name] = true
	}
	return ""
}
