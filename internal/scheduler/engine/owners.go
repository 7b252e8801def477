package engine

import (
	"maps"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/kube/validation"
)

var ownerField = podField{fingerprint: func(f *fingerprinter, p *podInfo) {
	owner := spreadOwnerOf(p.obj)
	f.text(owner.kind)
	f.text(owner.name)
}}

var ownerWatches = []*watch{
	watching((*Engine).setService),
	watching(func(e *Engine, obj *corev1.ReplicationController, exists bool) {
		e.setOwner(ownerKey{kindReplicationController, keyOf(obj)}, owner{labels: obj.Spec.Selector}, exists)
	}),
	watching(func(e *Engine, obj *appsv1.ReplicaSet, exists bool) {
		e.setOwner(ownerKey{kindReplicaSet, keyOf(obj)}, owner{selector: obj.Spec.Selector}, exists)
	}),
	watching(func(e *Engine, obj *appsv1.StatefulSet, exists bool) {
		e.setOwner(ownerKey{kindStatefulSet, keyOf(obj)}, owner{selector: obj.Spec.Selector}, exists)
	}),
}

// owners holds the Services and controllers whose selectors say which pods spread together by default.
type owners struct {
	controllers map[ownerKey]owner
	services    map[key]*corev1.Service
	// byLabel indexes each Service that has a selector under one of its labels.
	byLabel map[namespacedLabel][]*corev1.Service
	changed Trigger
}

type namespacedLabel struct {
	namespace string
	label
}

const (
	kindReplicationController = "ReplicationController"
	kindReplicaSet            = "ReplicaSet"
	kindStatefulSet           = "StatefulSet"
)

type ownerKey struct {
	kind string
	key
}

// An owner has one of two kinds of selector.
type owner struct {
	labels   map[string]string
	selector *metav1.LabelSelector
}

func newOwners() owners {
	return owners{controllers: map[ownerKey]owner{}, services: map[key]*corev1.Service{}, byLabel: map[namespacedLabel][]*corev1.Service{}}
}

// spreadOwnerOf returns the pod's controller, if it is of a kind whose pods spread by default.
func spreadOwnerOf(pod *corev1.Pod) ownerKey {
	ref := metav1.GetControllerOfNoCopy(pod)
	if ref == nil {
		return ownerKey{}
	}
	core := ref.APIVersion == "v1" && ref.Kind == kindReplicationController
	if core || ref.APIVersion == "apps/v1" && (ref.Kind == kindReplicaSet || ref.Kind == kindStatefulSet) {
		return ownerKey{ref.Kind, key{pod.Namespace, ref.Name}}
	}
	return ownerKey{}
}

func (e *Engine) setOwner(k ownerKey, o owner, exists bool) {
	old, known := e.owners.controllers[k]
	if known == exists && (!exists || maps.Equal(old.labels, o.labels) && reflect.DeepEqual(old.selector, o.selector)) {
		return
	}
	if e.owners.controllers[k] = o; !exists {
		delete(e.owners.controllers, k)
	}
	e.outdateAttempts(&e.owners.changed)
}

func (e *Engine) setService(obj *corev1.Service, exists bool) {
	k := keyOf(obj)
	if !exists || len(obj.Spec.Selector) == 0 {
		obj = nil
	}
	o, old := &e.owners, e.owners.services[k]
	if old == obj || old != nil && obj != nil && maps.Equal(old.Spec.Selector, obj.Spec.Selector) {
		return
	}
	if old != nil {
		at := indexKey(old)
		if o.byLabel[at] = without(o.byLabel[at], old); len(o.byLabel[at]) == 0 {
			delete(o.byLabel, at)
		}
	}
	if store(o.services, k, obj); obj != nil {
		o.byLabel[indexKey(obj)] = append(o.byLabel[indexKey(obj)], obj)
	}
	e.catalog.changes++
	e.outdateAttempts(&e.owners.changed)
}

func indexKey(service *corev1.Service) namespacedLabel {
	first := slices.Min(slices.Collect(maps.Keys(service.Spec.Selector)))
	return namespacedLabel{service.Namespace, label{first, service.Spec.Selector[first]}}
}

// defaultSelector matches the pods that are in all of the label set's Services and belong to the same owner.
func (o *owners) defaultSelector(set *labelSet, controller ownerKey) labels.Selector {
	shared := labels.Set{}
	for key, value := range set.labels {
		for _, service := range o.byLabel[namespacedLabel{set.namespace.name, label{key, value}}] {
			if labels.ValidatedSetSelector(service.Spec.Selector).Matches(set.labels) {
				maps.Copy(shared, service.Spec.Selector)
			}
		}
	}
	owner := o.controllers[controller]
	maps.Copy(shared, owner.labels)
	selector := labels.SelectorFromValidatedSet(shared)
	if parsed, err := validation.ParseSelector(owner.selector); err == nil {
		requirements, _ := parsed.Requirements()
		selector = selector.Add(requirements...)
	}
	return selector
}
