// Package resourceclaims plays the ResourceClaim controller. It makes pods' claims from their templates, reserves claims for
// the pods that skipped the scheduler, and frees the devices of those that have gone. Allocating is the scheduler's job.
package resourceclaims

import (
	"cmp"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/kubelets"
	"github.com/berth-sched/berth/internal/sim/store"
)

// A Controller is the actor.
type Controller struct {
	store    *store.Store
	kubelets *kubelets.Kubelets
	// namedBy has the pods that name a claim in their spec. A generated claim names its pod itself.
	namedBy index.Sets[store.Key, *store.Pod]
	gaps

	pods *store.Queue[*store.Pod]
	// forgotten are those of the pods that have lost a claim which the controller no longer remembers.
	forgotten    *store.Queue[*store.Pod]
	releases     *store.Queue[reservation]
	retryRefused *store.Queue[string] // namespaces; "" for all
}

// New starts the controller. It does nothing in a release that lacks dynamic resource allocation.
func New(s *store.Store, k *kubelets.Kubelets) *Controller {
	c := &Controller{
		store: s, kubelets: k, namedBy: index.Sets[store.Key, *store.Pod]{}, gaps: newGaps(),
		pods: store.NewQueue(s, store.ByOrder), forgotten: store.NewQueue(s, store.ByOrder),
		releases: store.NewQueue(s, reservation.compare), retryRefused: store.NewQueue(s, cmp.Compare[string]),
	}
	if !c.isPlayed() {
		return c
	}
	s.IndexPodKeys(func(p *store.Pod, in bool) {
		for _, claim := range p.Object.Spec.ResourceClaims {
			if claim.ResourceClaimName != nil {
				c.namedBy.Include(store.Key{Namespace: p.Object.Namespace, Name: *claim.ResourceClaimName}, p, in)
			}
		}
	})
	s.WatchPods(c.podChanged)
	store.Watch(s, c.claimChanged)
	for _, kind := range []*kinds.Kind{kinds.ResourceClaimTemplate, kinds.ResourceQuota, kinds.Namespace, kinds.DeviceClass} {
		s.WatchKind(kind, func(old, updated kinds.Object) { c.retryRefused.Add(cmp.Or(updated, old).GetNamespace()) })
	}
	store.OnDelete(s, c.delete)
	k.AwaitResourceClaims(c.kubeletWait)
	return c
}

func (c *Controller) isPlayed() bool {
	return c.store.Engine.Kubernetes().Has(release.DynamicResources)
}

func (c *Controller) podChanged(p, was *store.Pod) {
	obj := cmp.Or(p.Object, was.Object)
	done := p.Object == nil || p.Is(store.Finished)
	if done && c.store.HasQuota(obj.Namespace) {
		c.retryRefused.Add(obj.Namespace) // A quota on an extended resource counts pods and claims together.
	}
	switch {
	case !kube.UsesResourceClaims(obj):
	case done:
		c.store.SetClaimRefusal(p, nil)
		c.forgetHolder(p)
		for name := range resourceclaim.PodClaims(obj) {
			c.releases.Add(reservation{store.Key{Namespace: obj.Namespace, Name: name}, obj.UID})
		}
	case was.Object == nil || was.Node != p.Node && p.Is(store.Unstarted):
		c.pods.Add(p)
	}
}

func (c *Controller) claimChanged(claim *resourcev1.ResourceClaim, removed bool) {
	key := store.KeyOf(claim)
	if removed && c.store.HasQuota(claim.Namespace) {
		c.retryRefused.Add(claim.Namespace)
	}
	if !removed && claim.DeletionTimestamp != nil {
		c.releases.Add(reservation{claim: key})
	}
	look := func(p *store.Pod) {
		if p != nil && p.Is(store.Unstarted) && (removed || p.Node != nil) {
			c.pods.Add(p)
			c.kubelets.Retry(p)
		}
	}
	owner := c.ownerOf(claim)
	if look(owner); owner != nil && removed && c.store.Now().Sub(claim.CreationTimestamp.Time) >= remembered {
		c.forgotten.Add(owner)
	}
	for p := range c.namedBy[key] {
		look(p)
	}
}

// ownerOf returns the pod for which a claim was made, if it is there.
func (c *Controller) ownerOf(claim *resourcev1.ResourceClaim) *store.Pod {
	if ref := metav1.GetControllerOfNoCopy(claim); ref != nil && ref.Kind == kinds.Pod.Name {
		if p := c.store.Pod(claim.Namespace, ref.Name); p != nil && p.Object.UID == ref.UID {
			return p
		}
	}
	return nil
}

// Sync frees what pods have left, and then looks at the pods that may lack something.
func (c *Controller) Sync() {
	for _, r := range c.releases.Take() {
		c.release(r)
	}
	if namespaces := c.retryRefused.Take(); len(namespaces) > 0 {
		for p := range c.store.RefusedClaims() {
			if _, changed := slices.BinarySearch(namespaces, p.Object.Namespace); changed || namespaces[0] == "" {
				c.pods.Add(p)
			}
		}
	}
	forgotten := c.forgotten.Take()
	for _, p := range c.pods.Take() {
		if !p.Is(store.Active) || c.store.Err() != nil {
			continue
		}
		c.noteUnseenStart(p)
		if !c.unseenHolders.Has(p) {
			c.store.SetClaimRefusal(p, c.generate(p, slices.Contains(forgotten, p)))
		}
		if p.Node != nil {
			c.reserve(p)
		}
	}
}

func (c *Controller) claim(namespace, name string) *resourcev1.ResourceClaim {
	return store.Lookup[*resourcev1.ResourceClaim](c.store, namespace, name)
}
