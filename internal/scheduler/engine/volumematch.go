package engine

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// An accessibility is the nodes from which some storage can be used. Volumes with the same affinity share one.
type accessibility struct {
	selector *nodeSelector
	nodes    []int32
	// offered counts the volumes with this accessibility that have been offered to the claim offeredTo.
	offered   int
	offeredTo *waitingClaim
}

var accessibilityField = nodeField{
	equal: func(a, b *corev1.Node) bool { return maps.Equal(a.Labels, b.Labels) },
	update: func(e *Engine, n *node, old *corev1.Node) {
		if e.layout == nil {
			return
		}
		before := &node{obj: old}
		for _, r := range e.layout.accessibilities {
			switch was, is := old != nil && r.selector.allows(before), n.obj != nil && r.selector.allows(n); {
			case is && !was:
				r.nodes = append(r.nodes, int32(n.index))
			case was && !is:
				r.nodes = without(r.nodes, int32(n.index))
			}
		}
	},
}

// A cachedAccessibility is good for the layout with this serial.
type cachedAccessibility struct {
	*accessibility
	serial uint64
}

func (r *accessibility) set(l *layout) nodeset.Set {
	nodes := l.none()
	for _, i := range r.nodes {
		nodes.Add(int(i))
	}
	return nodes
}

func (a *attempt) accessibilityOf(cached *cachedAccessibility, selector func() *nodeSelector) *accessibility {
	l := a.layout
	if cached.serial == l.serial {
		return cached.accessibility
	}
	s, key := selector(), a.engine.startFingerprint()
	for _, term := range s.terms {
		key.flag(term.matchesNothing)
		key.nodeRequirements(term.labels)
	}
	r := l.accessibilities[string(key.buf)]
	if r == nil {
		r = &accessibility{selector: s}
		put(&l.accessibilities, string(key.buf), r)
		for i := range l.matching(s).All() {
			r.nodes = append(r.nodes, int32(i))
		}
		l.words += len(r.nodes) / 2
		l.charge(0)
	}
	*cached = cachedAccessibility{r, l.serial}
	return r
}

func (a *attempt) volumeAccessibility(v *volume) *accessibility {
	return a.accessibilityOf(&v.accessibility, func() *nodeSelector { return volumeAffinity(v.obj) })
}

func volumeAffinity(obj *corev1.PersistentVolume) *nodeSelector {
	if obj.Spec.NodeAffinity == nil || obj.Spec.NodeAffinity.Required == nil {
		return &nodeSelector{terms: []nodeTerm{{}}}
	}
	s := compileNodeSelector(obj.Spec.NodeAffinity.Required)
	// Upstream matches a volume against a node's labels only.
	s.ignoreFields()
	return s
}

// A waitingClaim is one that is bound or provisioned only once its pod has a node.
type waitingClaim struct {
	obj      *corev1.PersistentVolumeClaim
	class    *storagev1.StorageClass
	size     int64
	selected string // the node that an earlier decision chose

	// repeated marks a claim that the pod has named before, and promised one that has a volume set aside for it.
	// Upstream looks for a volume each time that a pod names a claim. So a repeated claim is also offered
	// other volumes than the promised one, though only on the nodes that can use the promised one.
	repeated, promised bool

	// offers holds, for each node, its best few volumes for the claim; nil if there are none at all.
	offers  []*volume
	perNode int

	provisionable nodeset.Set
	// capacityAt holds, for each node, a report of enough room; nil if the driver reports none.
	capacityAt []*capacity
}

// findOffers keeps perNode volumes for each node, since the pod's other claims may take all but one.
func (a *attempt) findOffers(c *waitingClaim, perNode int) {
	s, spec := &a.engine.storage, &c.obj.Spec
	c.perNode = perNode
	for _, v := range s.promised[keyOf(c.obj)] {
		if (v.claim.UID == "" || v.claim.UID == c.obj.UID) && volumehelpers.GetPersistentVolumeClass(v.obj) == c.class.Name && c.canUse(v) {
			if a.offer(c, v); !c.repeated {
				return
			}
			c.promised = true
			break
		}
	}
	selector := labels.Everything()
	if spec.Selector != nil {
		var err error
		if selector, err = metav1.LabelSelectorAsSelector(spec.Selector); err != nil {
			return
		}
	}
	for _, v := range s.unclaimed[c.class.Name] {
		if !c.canUse(v) || v.obj.Status.Phase != corev1.VolumeAvailable || !selector.Matches(labels.Set(v.obj.Labels)) {
			continue
		}
		lacks := func(mode corev1.PersistentVolumeAccessMode) bool {
			return !slices.Contains(v.obj.Spec.AccessModes, mode)
		}
		if !slices.ContainsFunc(spec.AccessModes, lacks) {
			a.offer(c, v)
		}
	}
}

// canUse holds the tests that even a volume that is promised to the claim must pass.
func (c *waitingClaim) canUse(v *volume) bool {
	return v.size >= c.size && v.obj.DeletionTimestamp == nil &&
		!volumehelpers.CheckVolumeModeMismatches(&c.obj.Spec, &v.obj.Spec) &&
		ptr.Deref(c.obj.Spec.VolumeAttributesClassName, "") == ptr.Deref(v.obj.Spec.VolumeAttributesClassName, "")
}

func (a *attempt) offer(c *waitingClaim, v *volume) {
	r := a.volumeAccessibility(v)
	if r.offeredTo != c {
		r.offeredTo, r.offered = c, 0
	}
	if r.offered++; r.offered > c.perNode {
		return
	}
	if c.offers == nil {
		c.offers = make([]*volume, c.perNode*len(a.layout.nodes))
	}
	for _, node := range r.nodes {
		offers := c.offersAt(int(node))
		if free := slices.Index(offers, nil); free > 0 || free == 0 && !c.promised {
			offers[free] = v
		}
	}
}

func (c *waitingClaim) offersAt(node int) []*volume {
	if c.offers == nil {
		return nil
	}
	return c.offers[node*c.perNode:][:c.perNode]
}

func (a *attempt) findProvisioning(c *waitingClaim) {
	l, s := a.layout, &a.engine.storage
	c.provisionable = l.none()
	if !provisions(c.class) {
		return
	}
	if len(c.class.AllowedTopologies) == 0 {
		copy(c.provisionable, l.all)
	}
	for _, topology := range c.class.AllowedTopologies {
		term := nodeTerm{matchesNothing: len(topology.MatchLabelExpressions) == 0}
		for _, r := range topology.MatchLabelExpressions {
			term.labels = append(term.labels, isIn(r.Key, r.Values...))
		}
		c.provisionable.Or(l.matchingTerm(&term))
	}

	_, sized := c.obj.Spec.Resources.Requests[corev1.ResourceStorage]
	if driver := s.drivers[c.class.Provisioner]; !sized || driver == nil || !ptr.Deref(driver.Spec.StorageCapacity, false) {
		return
	}
	c.capacityAt = make([]*capacity, len(l.nodes))
	// Backwards, so that the first by name is the one that stays.
	for _, report := range slices.Backward(s.capacitiesByClass[c.class.Name]) {
		largest := report.obj.MaximumVolumeSize
		if largest == nil {
			largest = report.obj.Capacity
		}
		if largest == nil || largest.Value() < c.size {
			continue
		}
		r := a.accessibilityOf(&report.accessibility, func() *nodeSelector {
			return &nodeSelector{terms: []nodeTerm{labelSelectorTerm(report.obj.NodeTopology)}}
		})
		for _, node := range r.nodes {
			c.capacityAt[node] = report
		}
	}
}

func provisions(class *storagev1.StorageClass) bool {
	return class.Provisioner != "" && class.Provisioner != volumehelpers.NotSupportedProvisioner
}
