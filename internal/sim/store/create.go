package store

import (
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// Create admits a new object and stores it.
func (s *Store) Create(obj kinds.Object) error {
	if err := s.Admit(obj, ""); err != nil {
		return err
	}
	s.Put(obj)
	return s.err
}

// Admit gives a new object what an API server would give it, or refuses it. With no uid it gets a new one.
func (s *Store) Admit(obj kinds.Object, uid types.UID) error {
	kind := kinds.Of(obj)
	if obj.GetName() == "" && obj.GetGenerateName() != "" {
		obj.SetName(s.FreeName(kind, obj.GetNamespace(), obj.GetGenerateName()))
	}
	if s.Get(kind, obj.GetNamespace(), obj.GetName()) != nil {
		return apierrors.NewAlreadyExists(kind.GroupVersionResource().GroupResource(), obj.GetName())
	}
	s.EnsureNamespace(obj.GetNamespace())
	if uid == "" {
		uid = s.IDs.UID()
	}
	obj.SetUID(uid)
	obj.SetCreationTimestamp(s.Now())
	obj.SetDeletionTimestamp(nil)
	return s.Admission.Create(obj)
}

// FreeName completes a generateName.
func (s *Store) FreeName(kind *kinds.Kind, namespace, prefix string) string {
	for {
		if name := s.IDs.name(prefix); s.Get(kind, namespace, name) == nil {
			return name
		}
	}
}

// EnsureNamespace makes a namespace that is used but not declared.
func (s *Store) EnsureNamespace(name string) {
	if name == "" || s.Get(kinds.Namespace, "", name) != nil {
		return
	}
	s.Put(&v1.Namespace{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: s.IDs.UID(), CreationTimestamp: s.Now(),
			Labels: map[string]string{v1.LabelMetadataName: name},
		},
		Status: v1.NamespaceStatus{Phase: v1.NamespaceActive},
	})
}
