package nodepools

import (
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/karpenter"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/store"
)

// anyValue stands for a label's value where nothing names one. Karpenter draws a random number there.
const anyValue = "any"

// usualValues are those of the labels that every node of Karpenter's has, for a type that does not state them.
var usualValues = map[string][]string{
	karpenter.CapacityTypeLabel: {"on-demand", "spot"},
	v1.LabelOSStable:            {"linux"},
	v1.LabelArchStable:          {"amd64"},
}

func (c *Controller) newNodePool(obj *karpenter.NodePool) *pool {
	p := &pool{
		Pool: Pool{NodePool, obj.Name}, stem: obj.Name, limits: obj.Spec.Limits, idle: whyIdle(obj),
		object: obj, requirements: requirementsOf(obj), domains: map[string][]string{}, ownTypes: len(c.Types) == 0,
	}
	if obj.Spec.Weight != nil {
		p.weight = *obj.Spec.Weight
	}
	machines := c.typeMachines()
	if p.ownTypes {
		machines = c.ownMachines(func(node *v1.Node) bool { return node.Labels[karpenter.NodePoolLabel] == obj.Name }, func(string) bool { return false })
	}
	copies := c.labelCopies()
	for _, m := range machines {
		if o := c.offer(p, m, copies); o != nil {
			p.offerings = append(p.offerings, o)
		}
	}
	return p
}

// whyIdle takes a pool without conditions, as in a manifest, to become ready.
func whyIdle(obj *karpenter.NodePool) Cause {
	switch ready := meta.FindStatusCondition(obj.Status.Conditions, "Ready"); {
	case obj.DeletionTimestamp != nil:
		return Deleting
	case ready != nil && ready.Status != metav1.ConditionTrue:
		return NotReady
	case obj.Spec.Replicas != nil:
		return Static
	}
	return ""
}

// ownLabels are those that every node of a pool gets.
func ownLabels(obj *karpenter.NodePool) map[string]string {
	own := store.With(obj.Spec.Template.Labels, karpenter.NodePoolLabel, obj.Name,
		karpenter.GroupName+"/registered", "true", karpenter.GroupName+"/initialized", "true")
	if class := obj.Spec.Template.Spec.NodeClassRef; class != nil && class.Group != "" && class.Kind != "" {
		own[class.Group+"/"+strings.ToLower(class.Kind)] = class.Name
	}
	return own
}

func requirementsOf(obj *karpenter.NodePool) requirements {
	all := requirements{}
	for _, r := range obj.Spec.Template.Spec.Requirements {
		all.add(currentKey(r.Key), r.Operator, r.Values...)
	}
	for key, value := range ownLabels(obj) {
		all.add(currentKey(key), v1.NodeSelectorOpIn, value)
	}
	return all
}

// labelCopies returns the labels that are copies of another, each with that other. Nodes and storage classes tell of them.
func (c *Controller) labelCopies() map[string]string {
	if c.catalog.labelCopies != nil {
		return c.catalog.labelCopies
	}
	copies := map[string]string{}
	c.catalog.labelCopies = copies
	for obj := range c.store.All(kinds.StorageClass, "") {
		for _, term := range obj.(*storagev1.StorageClass).AllowedTopologies {
			for _, r := range term.MatchLabelExpressions {
				if isZoneLabel(r.Key) {
					copies[r.Key] = v1.LabelTopologyZone
				}
			}
		}
	}
	for _, node := range c.seen {
		for key, value := range node.Labels {
			original := currentKey(key)
			if isZoneLabel(key) {
				original = v1.LabelTopologyZone
			}
			if original != key && node.Labels[original] == value {
				copies[key] = original
			}
		}
	}
	return copies
}

// offer returns a machine as a NodePool would launch it, or nil if the pool's requirements rule it out.
func (c *Controller) offer(p *pool, m machine, copies map[string]string) *offering {
	m.node = store.Copy(m.node)
	given, own := maps.Clone(m.node.Labels), ownLabels(p.object)
	for key, value := range own {
		// A template's label cannot make a machine what it is not: there it is a requirement.
		_, inTemplate := p.object.Spec.Template.Labels[key]
		if _, has := given[key]; !has || !inTemplate || !isProviderLabel(key) {
			given[key] = value
		}
	}
	var open []string
	for _, key := range sets.List(sets.KeySet(p.requirements).Union(sets.KeySet(usualValues))) {
		if _, isOwn := own[key]; p.ownTypes && !isOwn && !isProviderLabel(key) {
			delete(given, key) // Karpenter picked it for that one node.
		}
		if value, has := given[key]; has {
			if !p.requirements.allow(key, value) {
				return nil
			}
			continue
		}
		values := p.requirements.among(key, slices.Concat(usualValues[key], p.requirements.examples(key), []string{anyValue}))
		optional := p.requirements.unmet(key, "", false) == nil
		switch {
		case len(values) == 0 && !optional:
			return nil
		case len(values) == 0 || optional && usualValues[key] == nil && isProviderLabel(key):
			continue
		}
		given[key], open = values[0], append(open, key)
	}
	for key, original := range copies {
		if _, has := given[key]; !has && given[original] != "" {
			given[key] = given[original]
		}
	}
	m.node.Labels, m.node.Spec.Taints = given, p.taintsFor(m.node)
	o := c.newOffering(p, m)
	o.open = open
	return o
}

// taintsFor leaves out the startup taints, which an agent on the node takes off.
func (p *pool) taintsFor(node *v1.Node) []v1.Taint {
	template := &p.object.Spec.Template.Spec
	taints := slices.Clone(template.Taints)
	for _, taint := range node.Spec.Taints {
		same := func(other v1.Taint) bool { return other.MatchTaint(&taint) }
		if !p.ownTypes && !slices.ContainsFunc(taints, same) && !slices.ContainsFunc(template.StartupTaints, same) {
			taints = append(taints, taint)
		}
	}
	return taints
}

// variantsFor returns the offering with each choice of the open labels that a pod asks about.
func (c *Controller) variantsFor(o *offering, d *demand) []*offering {
	const mostVariants = 64
	variants := []*offering{o}
	for _, key := range o.open {
		if _, asked := d.asked[key]; !asked {
			continue
		}
		values, listed := o.pool.requirements.listed(key)
		if !listed && (usualValues[key] == nil || key == karpenter.CapacityTypeLabel) {
			values = o.pool.requirements.among(key, slices.Concat(usualValues[key], d.asked.examples(key)))
		}
		variants = c.withValues(variants, key, values, mostVariants)
	}
	return variants
}

// withValues adds to some offerings a variant of each for every other value of a label, until there are so many.
func (c *Controller) withValues(variants []*offering, key string, values []string, most int) []*offering {
	for _, base := range variants {
		for _, value := range values {
			if value != base.node.Labels[key] && len(variants) < most {
				variants = append(variants, c.variant(base, key, value))
			}
		}
	}
	return variants
}

func (c *Controller) variant(o *offering, key, value string) *offering {
	label := key + "=" + value
	if o.variants[label] == nil {
		m := o.machine
		m.node = store.Copy(m.node)
		m.node.Labels = store.With(m.node.Labels, key, value)
		for other := range m.node.Labels {
			if key == v1.LabelTopologyZone && isZoneLabel(other) || currentKey(other) == key {
				m.node.Labels[other] = value
			}
		}
		variant := c.newOffering(o.pool, m)
		variant.open = o.open
		if o.variants == nil {
			o.variants = map[string]*offering{}
		}
		o.variants[label] = variant
	}
	return o.variants[label]
}

// isIgnored reports whether a pod selects nodes in a way that Karpenter refuses, whatever its pools are.
func isIgnored(d *demand) bool {
	for key := range d.required {
		if key == v1.LabelHostname || strings.HasPrefix(key, karpenter.GroupName+"/") && key != karpenter.NodePoolLabel && key != karpenter.CapacityTypeLabel {
			return true
		}
	}
	return d.namesNodes
}

// needsOtherPodOnNode reports whether a pod must share its node with one that is not its like. Karpenter
// launches no node for such a pod alone, even if the other is a DaemonSet's, since it does not foresee their labels.
func needsOtherPodOnNode(pod *v1.Pod) bool {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAffinity == nil {
		return false
	}
	return slices.ContainsFunc(pod.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, func(term v1.PodAffinityTerm) bool {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		return term.TopologyKey == v1.LabelHostname && (err != nil || !selector.Matches(labels.Set(pod.Labels)))
	})
}

// tooFewValues returns a requirement whose minValues the offerings that could hold a pod do not reach, or nil.
// A type of instance counts with all its zones and ways to pay.
func (p *pool) tooFewValues(fitting []*offering) *karpenter.Requirement {
	instanceType := func(o *offering) string {
		if name := o.node.Labels[v1.LabelInstanceTypeStable]; name != "" {
			return name
		}
		return o.typeName
	}
	for i, r := range p.object.Spec.Template.Spec.Requirements {
		if r.MinValues == nil {
			continue
		}
		key, types, values := currentKey(r.Key), map[string]bool{}, map[string]bool{}
		for _, o := range fitting {
			types[instanceType(o)] = true
		}
		for _, o := range p.offerings {
			if value, has := o.node.Labels[key]; has && types[instanceType(o)] {
				values[value] = true
			}
		}
		// Where the types do not state the label, how many values they have is not known.
		if len(values) < *r.MinValues && !slices.Contains(fitting[0].open, key) {
			return &p.object.Spec.Template.Spec.Requirements[i]
		}
	}
	return nil
}

// untolerated returns the first of the taints with an effect that a pod does not tolerate, or nil.
func untolerated(pod *v1.Pod, taints []v1.Taint, effects ...v1.TaintEffect) *v1.Taint {
	for i := range taints {
		if slices.Contains(effects, taints[i].Effect) && !kube.Tolerates(pod.Spec.Tolerations, &taints[i]) {
			return &taints[i]
		}
	}
	return nil
}
