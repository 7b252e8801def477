package restore

import (
	"cmp"
	"context"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// StatefulSets and DaemonSets find their current revision by comparing its bytes with their template's, and replace
// every pod if none matches. Those bytes differ between releases, and `kubectl get all` leaves revisions out.
// So each set's current revision is written anew, from the template as this server stores it.

// An ownedSet is a StatefulSet or DaemonSet and what it owns.
type ownedSet struct {
	set             *manifest.Object
	revisions, pods []*manifest.Object
}

func ownedSets(objects []*manifest.Object) []*ownedSet {
	var all []*ownedSet
	byUID := map[types.UID]*ownedSet{}
	for _, o := range objects {
		if o.Kind == kinds.StatefulSet || o.Kind == kinds.DaemonSet {
			all = append(all, &ownedSet{set: o})
			byUID[o.Object.GetUID()] = all[len(all)-1]
		}
	}
	for _, o := range objects {
		owner := metav1.GetControllerOfNoCopy(o.Object)
		if owner == nil || byUID[owner.UID] == nil {
			continue
		}
		switch f := byUID[owner.UID]; o.Kind {
		case kinds.ControllerRevision:
			f.revisions = append(f.revisions, o)
		case kinds.Pod:
			f.pods = append(f.pods, o)
		}
	}
	return all
}

// withCurrentRevisions adds a revision, still empty, to each set that came without any.
func withCurrentRevisions(facts []*manifest.Object) []*manifest.Object {
	objects := slices.Clone(facts)
	for _, f := range ownedSets(facts) {
		if len(f.revisions) == 0 {
			if revision := f.impliedRevision(); revision != nil {
				objects = append(objects, &manifest.Object{Object: revision, Kind: kinds.ControllerRevision, Source: f.set.Source})
			}
		}
	}
	return objects
}

// impliedRevision is the revision that the set's status, or else its newest pod, says is current.
func (f *ownedSet) impliedRevision() *appsv1.ControllerRevision {
	set := f.set.Object
	var hash string
	if len(f.pods) > 0 {
		newest := slices.MaxFunc(f.pods, func(a, b *manifest.Object) int {
			return a.Object.GetCreationTimestamp().Compare(b.Object.GetCreationTimestamp().Time)
		})
		hash = newest.Object.GetLabels()[appsv1.ControllerRevisionHashLabelKey]
	}
	labels := maps.Clone(kinds.PodTemplate(set).Labels)
	name := set.GetName() + "-" + hash
	if stateful, ok := set.(*appsv1.StatefulSet); ok {
		// Its pods are labelled with the revision's whole name.
		hash = cmp.Or(stateful.Status.UpdateRevision, hash)
		name = hash
	} else if labels != nil {
		labels[appsv1.DefaultDaemonSetUniqueLabelKey] = hash
	}
	if hash == "" {
		return nil
	}
	return &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: set.GetNamespace(), Name: name, Labels: labels,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, f.set.Kind.GroupVersionKind())},
		},
		Data:     runtime.RawExtension{Raw: []byte("{}")},
		Revision: 1,
	}
}

func (l *Loader) rewriteRevisions(ctx context.Context, objects []*manifest.Object) error {
	for _, f := range ownedSets(objects) {
		if err := l.rewriteRevision(ctx, f); err != nil {
			return failure(f.set, err)
		}
	}
	return nil
}

// rewriteRevision deletes and creates, because a revision's data cannot be changed.
func (l *Loader) rewriteRevision(ctx context.Context, f *ownedSet) error {
	if len(f.revisions) == 0 {
		return nil
	}
	set, err := l.collection(f.set).Get(ctx, f.set.Object.GetName(), metav1.GetOptions{})
	if err != nil {
		return err
	}
	template, _, err := unstructured.NestedMap(set.Object, "spec", "template")
	if err != nil {
		return err
	}
	template["$patch"] = "replace"

	current := slices.MaxFunc(f.revisions, func(a, b *manifest.Object) int {
		return cmp.Compare(a.Object.(*appsv1.ControllerRevision).Revision, b.Object.(*appsv1.ControllerRevision).Revision)
	})
	revisions, name := l.collection(current), current.Object.GetName()
	revision, err := revisions.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	revision.Object["data"] = map[string]any{"spec": map[string]any{"template": template}}
	revision.SetResourceVersion("")
	revision.SetUID("")
	// Where this label reads as a number, the controller compares it too, with its own hash of the new bytes.
	unstructured.RemoveNestedField(revision.Object, "metadata", "labels", "controller.kubernetes.io/hash")
	if err := revisions.Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	_, err = revisions.Create(ctx, revision, metav1.CreateOptions{})
	return err
}
