package live

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	storagevolume "k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/internal/live/writer"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// volumeWait is a pod's wait for its claims to be bound. It takes no goroutine and no place in the window.
type volumeWait struct {
	bindings []engine.Binding
	// requested says that every volume has been claimed, and every provisioner told of the node.
	requested bool
}

func (s *scheduler) bindVolumes(p *pod, bindings []engine.Binding) {
	b, wait := p.binding, &volumeWait{bindings: bindings}
	b.volumes = wait
	waiting := func() bool { return p.holds(b) && b.volumes != nil }
	timeout := s.tasks.after(s.profileOf(p).BindTimeout, func() {
		if waiting() {
			s.failVolumes(p, context.DeadlineExceeded)
		}
	})
	b.cancel = func() { timeout.Stop() }
	if s.nominatesForVolumes {
		s.setStatus(p, writer.Status{NominatedNode: b.node})
	}
	s.tasks.start(func(ctx context.Context) error {
		return requestVolumes(ctx, s.writer, bindings, b.node)
	}, func(err error) {
		switch {
		case !waiting():
		case err != nil:
			s.failVolumes(p, err)
		default:
			wait.requested, s.storageChanged = true, true
		}
	})
}

func (s *scheduler) profileOf(p *pod) *engine.Profile {
	i := slices.IndexFunc(s.options.Profiles, func(profile engine.Profile) bool { return profile.SchedulerName == p.seen.Spec.SchedulerName })
	return &s.options.Profiles[i]
}

// requestVolumes claims the existing volumes first, so that none is provisioned for a pod that then loses a race for one.
func requestVolumes(ctx context.Context, w *writer.Writer, bindings []engine.Binding, node string) error {
	for _, b := range bindings {
		if b.Volume != nil {
			if err := w.ClaimVolume(ctx, b.Volume, b.Claim); err != nil {
				return err
			}
		}
	}
	for _, b := range bindings {
		if b.Volume == nil {
			if err := w.SelectNode(ctx, b.Claim, node); err != nil {
				return err
			}
		}
	}
	return nil
}

// failVolumes frees the node, and the volumes that were only held in memory. What was written stays, as with kube-scheduler:
// provisioning may have begun, and only the provisioner may clear the claim's selected node.
func (s *scheduler) failVolumes(p *pod, err error) {
	began := p.binding.began
	s.release(p)
	s.fail(p, fmt.Sprintf("running PreBind plugin %q: binding volumes: %v", "VolumeBinding", err), began)
}

// checkVolumes binds the pods whose claims are now bound.
func (s *scheduler) checkVolumes() {
	if !s.storageChanged {
		return
	}
	s.storageChanged = false
	for p := range s.reserved {
		b := p.binding
		if b.volumes == nil || !b.volumes.requested {
			continue
		}
		switch err := s.volumesReady(b); {
		case err == nil:
			b.cancel()
			b.volumes = nil
			s.bindClaims(p)
		case !errors.Is(err, errNotYetBound):
			s.failVolumes(p, err)
		}
	}
}

var errNotYetBound = errors.New("a claim is not yet bound")

func (s *scheduler) volumesReady(b *binding) error {
	var verdict error
	for _, wanted := range b.volumes.bindings {
		if err := s.volumeReady(wanted, s.nodes[b.node]); errors.Is(err, errNotYetBound) {
			verdict = err
		} else if err != nil {
			return err
		}
	}
	return verdict
}

func (s *scheduler) volumeReady(wanted engine.Binding, node *v1.Node) error {
	claim := s.claims[cache.MetaObjectToName(wanted.Claim)]
	if claim == nil || claim.UID != wanted.Claim.UID || claim.DeletionTimestamp != nil {
		return fmt.Errorf("persistentvolumeclaim %q was deleted", wanted.Claim.Name)
	}
	if claim.Spec.VolumeName == "" || !metav1.HasAnnotation(claim.ObjectMeta, storagevolume.AnnBindCompleted) {
		return s.whyUnbound(wanted, claim, node)
	}
	volume := s.volumes[claim.Spec.VolumeName]
	if volume == nil {
		return errNotYetBound
	}
	if err := storagevolume.CheckNodeAffinity(volume, node.Labels); err != nil {
		return fmt.Errorf("pv %q node affinity doesn't match node %q: %w", volume.Name, node.Name, err)
	}
	return nil
}

// whyUnbound tells a request that is pending from one that was turned down. The request was written on condition of
// the version in wanted, so a later version that lacks it has had it removed.
func (s *scheduler) whyUnbound(wanted engine.Binding, claim *v1.PersistentVolumeClaim, node *v1.Node) error {
	if wanted.Volume == nil {
		if claim.ResourceVersion != wanted.Claim.ResourceVersion && claim.Annotations[storagevolume.AnnSelectedNode] != node.Name {
			return fmt.Errorf("provisioning failed for PVC %q", claim.Name)
		}
		return errNotYetBound
	}
	switch volume := s.volumes[wanted.Volume.Name]; {
	case volume == nil:
		return fmt.Errorf("persistentvolume %q was deleted", wanted.Volume.Name)
	case volume.ResourceVersion != wanted.Volume.ResourceVersion && !storagevolume.IsVolumeBoundToClaim(volume, claim):
		return fmt.Errorf("ClaimRef got reset for pv %q", volume.Name)
	}
	return errNotYetBound
}
