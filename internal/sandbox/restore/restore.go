package restore

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// Restore recreates a cluster's own objects, with their statuses and their references to one another, so that the
// controllers find nothing to do. It also creates the synthetic objects. No controller may run until it returns, and the
// server must not admit pods a second time.
func (l *Loader) Restore(ctx context.Context, facts []*manifest.Object, synthetic []kinds.Object) error {
	defer l.flushWarnings()
	objects := withCurrentRevisions(facts)
	for _, obj := range synthetic {
		objects = append(objects, &manifest.Object{Object: obj, Kind: kinds.Of(obj)})
	}
	noteMountedVolumes(objects)
	// The server sets creation times afresh, so their order is all that can be kept.
	slices.SortStableFunc(objects, func(a, b *manifest.Object) int {
		return a.Object.GetCreationTimestamp().Compare(b.Object.GetCreationTimestamp().Time)
	})
	if err := l.createPrerequisites(ctx, objects); err != nil {
		return err
	}

	var unlinked []*manifest.Object
	for _, kind := range kinds.All {
		batch := ofKind(kind, objects)
		for _, o := range batch {
			if len(l.owners(o)) < len(o.Object.GetOwnerReferences()) || kind == kinds.PersistentVolume {
				unlinked = append(unlinked, o)
			}
		}
		if err := forEach(ctx, batch, l.create); err != nil {
			return err
		}
	}
	if err := forEach(ctx, unlinked, l.restoreReferences); err != nil {
		return err
	}
	if err := forEach(ctx, ofKind(kinds.ResourceClaim, objects), l.restoreReservations); err != nil {
		return err
	}
	l.warnOfMissingClaims(objects)
	return l.rewriteRevisions(ctx, objects)
}

func (l *Loader) create(ctx context.Context, o *manifest.Object) error {
	obj := o.Object.DeepCopyObject().(kinds.Object)
	if warning := adapt(obj); warning != "" {
		l.addWarning(o, warning)
	}
	obj.SetOwnerReferences(l.owners(o))
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return err
	}
	content := &unstructured.Unstructured{Object: fields}
	content.SetGroupVersionKind(o.Kind.GroupVersionKind())

	collection := l.collection(o)
	stored, err := collection.Create(ctx, content, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		// Every cluster has some namespaces, priority classes and a Service from the start.
		meta := map[string]any{"labels": obj.GetLabels(), "annotations": obj.GetAnnotations()}
		if err = patch(ctx, collection, obj.GetName(), types.MergePatchType, map[string]any{"metadata": meta}); err == nil {
			stored, err = collection.Get(ctx, obj.GetName(), metav1.GetOptions{})
		}
	}
	if apierrors.IsInvalid(err) && o.Kind.Recent {
		// Without the fields whose gates are off, what is left of it may not be valid.
		l.addWarning(o, "left out, because this Kubernetes release refuses it")
		return nil
	}
	if err != nil {
		return l.ignoreUnserved(o, err)
	}
	if old := o.Object.GetUID(); old != "" {
		l.mu.Lock()
		l.uids[old] = stored.GetUID()
		l.mu.Unlock()
	}
	if err := l.restoreStatus(ctx, o, content, stored); err != nil {
		return err
	}
	if o.Kind == kinds.Pod && o.Object.GetDeletionTimestamp() != nil {
		return collection.Delete(ctx, obj.GetName(), metav1.DeleteOptions{})
	}
	return nil
}

func (l *Loader) restoreStatus(ctx context.Context, o *manifest.Object, content, stored *unstructured.Unstructured) error {
	status, _ := content.Object["status"].(map[string]any)
	// A Node keeps the status that it is created with, and the server itself sets that of the other two.
	if len(status) == 0 || slices.Contains([]*kinds.Kind{kinds.Node, kinds.Namespace, kinds.Service}, o.Kind) {
		return nil
	}
	// Generations start again at 1.
	if observed, _ := status["observedGeneration"].(int64); observed != 0 && observed >= o.Object.GetGeneration() {
		status["observedGeneration"] = stored.GetGeneration()
	} else {
		delete(status, "observedGeneration")
	}
	delete(status, "qosClass") // the server works it out, and refuses a change
	err := patch(ctx, l.collection(o), stored.GetName(), types.MergePatchType, map[string]any{"status": status}, "status")
	if apierrors.IsInvalid(err) {
		l.addWarning(o, "loaded without its status, which this Kubernetes release refuses")
		return nil
	}
	return err
}

// owners returns the references to those of an object's owners that have been restored.
func (l *Loader) owners(o *manifest.Object) []metav1.OwnerReference {
	var owners []metav1.OwnerReference
	for _, owner := range o.Object.GetOwnerReferences() {
		if owner.UID = l.newUID(owner.UID); owner.UID != "" {
			owners = append(owners, owner)
		}
	}
	return owners
}

func (l *Loader) newUID(old types.UID) types.UID {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.uids[old]
}

// restoreReferences sets the references to objects that were created after this one. One to an owner that is missing is
// left out, or the garbage collector would delete the object.
func (l *Loader) restoreReferences(ctx context.Context, o *manifest.Object) error {
	owners := l.owners(o)
	if len(owners) < len(o.Object.GetOwnerReferences()) {
		l.addWarning(o, "its owner is not among the objects, so nothing will replace it")
	}
	change := map[string]any{}
	if len(owners) > 0 {
		change["metadata"] = map[string]any{"ownerReferences": owners}
	}
	if volume, ok := o.Object.(*v1.PersistentVolume); ok && volume.Spec.ClaimRef != nil {
		if uid := l.newUID(volume.Spec.ClaimRef.UID); uid != "" {
			change["spec"] = map[string]any{"claimRef": map[string]any{"uid": uid, "resourceVersion": nil}}
		}
	}
	if len(change) == 0 || l.newUID(o.Object.GetUID()) == "" {
		return nil
	}
	return patch(ctx, l.collection(o), o.Object.GetName(), types.MergePatchType, change)
}
