// Package provisioner simulates the external provisioner of every storage class. Its volumes have a zone and hold no data.
package provisioner

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/internal/kube/provision"
	"github.com/berth-sched/berth/internal/sandbox/reconcile"
)

type provisioner struct {
	client          kubernetes.Interface
	claims, volumes cache.Store
}

// Run provisions and deletes volumes until the context ends.
func Run(ctx context.Context, client kubernetes.Interface, logger *slog.Logger) error {
	claims := coreinformers.NewPersistentVolumeClaimInformer(client, metav1.NamespaceAll, 0, nil)
	volumes := coreinformers.NewPersistentVolumeInformer(client, 0, nil)
	p := &provisioner{client: client, claims: claims.GetStore(), volumes: volumes.GetStore()}
	provisioning := reconcile.New(p.provision, logger.With("loop", "provision"))
	reclaiming := reconcile.New(p.reclaim, logger.With("loop", "reclaim"))
	err := errors.Join(
		reconcile.OnChange(claims, func(claim *v1.PersistentVolumeClaim) { provisioning.Add(cache.MetaObjectToName(claim).String()) }),
		reconcile.OnChange(volumes, func(pv *v1.PersistentVolume) { reclaiming.Add(pv.Name) }),
	)
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	running.Go(func() { claims.RunWithContext(ctx) })
	running.Go(func() { volumes.RunWithContext(ctx) })
	running.Go(func() { provisioning.Run(ctx, 8) })
	running.Go(func() { reclaiming.Run(ctx, 2) })
	running.Wait()
	return nil
}

// provision acts on the annotation that the volume controller sets once no existing volume suits a claim, and the
// scheduler has chosen a node if the class waits for that.
func (p *provisioner) provision(ctx context.Context, key string) (time.Duration, error) {
	obj, exists, _ := p.claims.GetByKey(key) // an informer's store returns no errors
	if !exists {
		return 0, nil
	}
	claim := obj.(*v1.PersistentVolumeClaim)
	driver := claim.Annotations[volume.AnnStorageProvisioner]
	// A claim with a selector asks for a volume that exists, and real provisioners refuse it.
	if driver == "" || driver == volume.NotSupportedProvisioner || claim.Spec.VolumeName != "" || claim.DeletionTimestamp != nil || claim.Spec.Selector != nil {
		return 0, nil
	}
	class, err := p.client.StorageV1().StorageClasses().Get(ctx, volume.GetPersistentVolumeClaimClass(claim), metav1.GetOptions{})
	if err != nil {
		return 0, err
	}
	selected := claim.Annotations[volume.AnnSelectedNode]
	if selected == "" && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer {
		return 0, nil
	}
	node, err := p.nodeFor(ctx, claim, class, selected)
	if apierrors.IsNotFound(err) {
		return 0, p.requestReschedule(ctx, claim)
	} else if err != nil {
		return 0, err
	}
	return 0, p.create(ctx, claim, class, node)
}

func (p *provisioner) nodeFor(ctx context.Context, claim *v1.PersistentVolumeClaim, class *storagev1.StorageClass, selected string) (*v1.Node, error) {
	if selected != "" {
		return p.client.CoreV1().Nodes().Get(ctx, selected, metav1.GetOptions{})
	}
	list, err := p.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, err
	}
	nodes := make([]*v1.Node, len(list.Items))
	for i := range list.Items {
		nodes[i] = &list.Items[i]
	}
	return provision.PlacesOf(class, nodes).For(claim), nil
}

func (p *provisioner) create(ctx context.Context, claim *v1.PersistentVolumeClaim, class *storagev1.StorageClass, node *v1.Node) error {
	var csiNode *storagev1.CSINode
	if node != nil {
		found, err := p.client.StorageV1().CSINodes().Get(ctx, node.Name, metav1.GetOptions{})
		if err == nil {
			csiNode = found
		} else if !apierrors.IsNotFound(err) {
			return err
		}
	}
	pv := provision.Volume(claim, class, node, csiNode)
	pv.Spec.ClaimRef = &v1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	// With an in-tree name here, the volume controller would try to delete the volume itself, and fail.
	pv.Annotations[volume.AnnDynamicallyProvisioned] = claim.Annotations[volume.AnnStorageProvisioner]
	_, err := p.client.CoreV1().PersistentVolumes().Create(ctx, pv, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// requestReschedule asks the scheduler to choose another node.
func (p *provisioner) requestReschedule(ctx context.Context, claim *v1.PersistentVolumeClaim) error {
	claim = claim.DeepCopy()
	delete(claim.Annotations, volume.AnnSelectedNode)
	_, err := p.client.CoreV1().PersistentVolumeClaims(claim.Namespace).Update(ctx, claim, metav1.UpdateOptions{})
	return err
}

// reclaim deletes a provisioned volume whose claim has gone, unless its policy is to retain it.
func (p *provisioner) reclaim(ctx context.Context, name string) (time.Duration, error) {
	obj, exists, _ := p.volumes.GetByKey(name) // an informer's store returns no errors
	if !exists {
		return 0, nil
	}
	pv := obj.(*v1.PersistentVolume)
	if pv.Status.Phase != v1.VolumeReleased || pv.Spec.PersistentVolumeReclaimPolicy != v1.PersistentVolumeReclaimDelete ||
		pv.Annotations[volume.AnnDynamicallyProvisioned] == "" || pv.DeletionTimestamp != nil {
		return 0, nil
	}
	err := p.client.CoreV1().PersistentVolumes().Delete(ctx, name, *metav1.NewRVDeletionPrecondition(pv.ResourceVersion))
	if apierrors.IsNotFound(err) {
		return 0, nil
	}
	return 0, err
}
