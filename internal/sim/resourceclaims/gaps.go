package resourceclaims

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/kube/strip"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
)

var deviceKinds = []*kinds.Kind{kinds.DeviceClass, kinds.ResourceSlice, kinds.DeviceTaintRule, kinds.ResourceClaimTemplate, kinds.ResourceClaim}

// gaps are what a dump does not show of its cluster's devices. A pod whose fate rests on one is not judged.
type gaps struct {
	// listed are the kinds of which the input has every object.
	listed []*kinds.Kind
	// gated names something that the cluster has stored, and that the release lacks by default.
	gated string
	// provided are the extended resources that the dump's pods have from devices.
	provided index.Set[v1.ResourceName]
	// unseenHolders have a node, and hold devices through claims that the input lacks. It changes through the journal.
	unseenHolders index.Set[*store.Pod]
}

func newGaps() gaps {
	return gaps{listed: deviceKinds, provided: index.Set[v1.ResourceName]{}, unseenHolders: index.Set[*store.Pod]{}}
}

// Listed returns the device kinds of which the cluster has every object.
func (c *Controller) Listed() []*kinds.Kind { return c.listed }

func (c *Controller) isListed(kind *kinds.Kind) bool { return slices.Contains(c.listed, kind) }

// NoteGate says that the cluster has stored a device kind or field whose feature gate is off by default in its release.
func (c *Controller) NoteGate(stored string) { c.gated = stored }

// ObserveDump is called once the facts among the inputs are stored, before anything asks the engine.
func (c *Controller) ObserveDump(inputs []*manifest.Object) {
	if !slices.ContainsFunc(inputs, func(o *manifest.Object) bool { return o.Fact && (o.Kind == kinds.Node || o.Kind == kinds.Pod) }) {
		return // Manifests are all that there is.
	}
	if c.listed = listedIn(inputs); !c.isPlayed() {
		return
	}
	for p := range c.store.Pods() {
		if kube.UsesResourceClaims(p.Object) && p.Node != nil && !p.Is(store.Finished) {
			c.observeBoundPod(p)
		}
	}
	if len(c.listed) == len(deviceKinds) && len(c.unseenHolders) == 0 && c.gated == "" && !c.anyClass(strip.HidesSelectors) {
		return
	}
	c.store.Engine.Withhold(c.whyUnjudged)
	for _, kind := range deviceKinds {
		c.store.WatchKind(kind, func(old, updated kinds.Object) {
			// A claim that has an owner comes with every pod, and closes no gap.
			if kind != kinds.ResourceClaim || old == nil && len(updated.GetOwnerReferences()) == 0 {
				c.store.Engine.Reconsider()
			}
		})
	}
	store.Watch(c.store, c.ruleChanged)
}

// listedIn goes by what a snapshot records. In any other dump, one object shows that its kind was asked for.
func listedIn(inputs []*manifest.Object) []*kinds.Kind {
	// Few clusters have a DeviceTaintRule, so to wait for one would leave nearly every dump unjudged.
	present := index.Set[*kinds.Kind]{kinds.DeviceTaintRule: {}}
	recorded, isRecorded := slices.Clone(deviceKinds), false
	for _, o := range inputs {
		if o.Fact && o.Kind.Recent {
			present.Include(o.Kind, true)
		}
		if o.Listed != nil {
			recorded, isRecorded = slices.DeleteFunc(recorded, func(kind *kinds.Kind) bool { return !slices.Contains(o.Listed, kind) }), true
		}
	}
	return slices.DeleteFunc(recorded, func(kind *kinds.Kind) bool { return !isRecorded && !present.Has(kind) })
}

func (c *Controller) observeBoundPod(p *store.Pod) {
	obj := p.Object
	if extended := obj.Status.ExtendedResourceClaimStatus; extended != nil {
		for _, mapping := range extended.RequestMappings {
			c.provided.Include(v1.ResourceName(mapping.ResourceName), true)
		}
	}
	lacksClaim := false
	for name := range resourceclaim.PodClaims(obj) {
		lacksClaim = lacksClaim || c.claim(obj.Namespace, name) == nil
	}
	for i := range obj.Spec.ResourceClaims {
		claim, needed := c.claimOf(obj, &obj.Spec.ResourceClaims[i])
		lacksClaim = lacksClaim || claim == nil && needed
	}
	if lacksClaim && store.HasStarted(obj) {
		c.unseenHolders.Include(p, true)
	}
	c.noteUnseenStart(p)
}

// noteUnseenStart lets a pod that has a node start, as a guess, if the input may merely leave out its claim or template.
func (c *Controller) noteUnseenStart(p *store.Pod) {
	if p.Node == nil || !p.Is(store.Unstarted) || c.unseenHolders.Has(p) {
		return
	}
	for i := range p.Object.Spec.ResourceClaims {
		podClaim := &p.Object.Spec.ResourceClaims[i]
		claim, needed := c.claimOf(p.Object, podClaim)
		name, _, _ := resourceclaim.Name(p.Object, podClaim)
		if claim == nil && needed && name != nil && !c.isListed(kinds.ResourceClaim) ||
			name == nil && needed && c.template(p.Object, podClaim) == nil && !c.isListed(kinds.ResourceClaimTemplate) {
			store.AssignKey(c.store, c.unseenHolders, p, struct{}{})
			c.store.NotJudged(p.Root().Ref(), c.whatToAdd())
			return
		}
	}
}

func (c *Controller) forgetHolder(p *store.Pod) {
	if !c.unseenHolders.Has(p) {
		return
	}
	if store.DeleteKey(c.store, c.unseenHolders, p); len(c.unseenHolders) == 0 {
		c.store.Engine.Reconsider()
	}
}

func (c *Controller) ruleChanged(rule *resourcev1.DeviceTaintRule, removed bool) {
	if !removed && rule.Spec.Taint.Effect == resourcev1.DeviceTaintEffectNoExecute && len(c.unseenHolders) > 0 {
		c.store.NotJudged(kube.RefOf(rule), "it may evict pods whose ResourceClaims the input lacks; add resourceclaims to the dump, or take a new berth snapshot")
	}
}

func (c *Controller) template(obj *v1.Pod, podClaim *v1.PodResourceClaim) *resourcev1.ResourceClaimTemplate {
	return store.Lookup[*resourcev1.ResourceClaimTemplate](c.store, obj.Namespace, ptr.Deref(podClaim.ResourceClaimTemplateName, ""))
}

// A knowledge is how much the input tells of the objects through which a pod asks for devices. The greater outweighs the less.
type knowledge int

const (
	noDevices knowledge = iota
	allShown
	perhapsLeftOut
	surelyMissing
)

func (c *Controller) ofMissing(kind *kinds.Kind) knowledge {
	if c.isListed(kind) {
		return surelyMissing
	}
	return perhapsLeftOut
}

// whyUnjudged says why the input cannot tell whether a pod gets its devices, or is "".
func (c *Controller) whyUnjudged(obj *v1.Pod) string {
	known := c.ofExtendedResources(obj)
	for i := range obj.Spec.ResourceClaims {
		known = max(known, c.ofPodClaim(obj, &obj.Spec.ResourceClaims[i]))
	}
	switch {
	case known == noDevices || known == surelyMissing:
		return ""
	case c.gated != "":
		return fmt.Sprintf("the pod needs devices, and the cluster has %s, which Kubernetes %s lacks by default", c.gated, c.store.Engine.Kubernetes())
	case known == perhapsLeftOut, len(c.unseenHolders) > 0, c.lacksSlices(), c.lacksRules():
		return c.whatToAdd()
	}
	return ""
}

// lacksSlices is false where manifests bring slices, since those then say which devices there are.
func (c *Controller) lacksSlices() bool {
	for range c.store.All(kinds.ResourceSlice, "") {
		return false
	}
	return !c.isListed(kinds.ResourceSlice)
}

func (c *Controller) lacksRules() bool {
	return !c.isListed(kinds.DeviceTaintRule) && c.store.Engine.Kubernetes().Serves(kinds.DeviceTaintRule.Name)
}

func (c *Controller) whatToAdd() string {
	var lacking []string
	for _, kind := range deviceKinds {
		lacks := !c.isListed(kind)
		switch kind {
		case kinds.DeviceClass:
			lacks = lacks || c.anyClass(strip.HidesSelectors)
		case kinds.DeviceTaintRule:
			lacks = c.lacksRules()
		case kinds.ResourceClaim:
			lacks = lacks || len(c.unseenHolders) > 0
		}
		if lacks {
			lacking = append(lacking, kind.Resource)
		}
	}
	return fmt.Sprintf("the pod needs devices, and the input does not show all that decides them; add %s to the dump, or take a new berth snapshot", strings.Join(lacking, ","))
}

func (c *Controller) ofPodClaim(obj *v1.Pod, podClaim *v1.PodResourceClaim) knowledge {
	var spec *resourcev1.ResourceClaimSpec
	switch claim, needed := c.claimOf(obj, podClaim); {
	case !needed:
		return noDevices
	case claim != nil:
		spec = &claim.Spec
	case podClaim.ResourceClaimName != nil:
		return c.ofMissing(kinds.ResourceClaim)
	case c.template(obj, podClaim) == nil:
		return c.ofMissing(kinds.ResourceClaimTemplate)
	default:
		spec = &c.template(obj, podClaim).Spec.Spec
	}
	known := allShown
	for name := range kube.RequestedClasses(spec) {
		if class := store.Lookup[*resourcev1.DeviceClass](c.store, "", name); class == nil {
			known = max(known, c.ofMissing(kinds.DeviceClass))
		} else {
			known = max(known, ofClass(class))
		}
	}
	return known
}

func ofClass(class *resourcev1.DeviceClass) knowledge {
	if strip.HidesSelectors(class) {
		return perhapsLeftOut
	}
	return allShown
}

// ofExtendedResources takes a resource to come from a device plugin, unless something in the input says that devices provide it.
func (c *Controller) ofExtendedResources(obj *v1.Pod) (known knowledge) {
	if !c.store.Engine.Kubernetes().Has(release.DeviceClassResources) && c.gated == "" {
		return noDevices
	}
	for container := range kube.Containers(&obj.Spec) {
		for name := range container.Resources.Requests {
			if strings.Contains(string(name), "/") {
				known = max(known, c.ofExtendedResource(name))
			}
		}
	}
	return known
}

func (c *Controller) ofExtendedResource(name v1.ResourceName) (known knowledge) {
	className, namesClass := strings.CutPrefix(string(name), resourcev1.ResourceDeviceClassPrefix)
	for obj := range c.store.All(kinds.DeviceClass, "") {
		if class := obj.(*resourcev1.DeviceClass); namesClass && class.Name == className || ptr.Deref(class.Spec.ExtendedResourceName, "") == string(name) {
			known = max(known, ofClass(class))
		}
	}
	if known == noDevices && (namesClass || c.provided.Has(name)) && !c.isListed(kinds.DeviceClass) {
		return perhapsLeftOut
	}
	return known
}

func (c *Controller) anyClass(test func(*resourcev1.DeviceClass) bool) bool {
	for obj := range c.store.All(kinds.DeviceClass, "") {
		if test(obj.(*resourcev1.DeviceClass)) {
			return true
		}
	}
	return false
}
