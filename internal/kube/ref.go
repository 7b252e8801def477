package kube

import (
	"cmp"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A Ref names an object or a workload. Its kind need not be one that berth knows.
type Ref struct{ Kind, Namespace, Name string }

// RefOf returns the name of an object.
func RefOf(obj kinds.Object) Ref { return Ref{kinds.Of(obj).Name, obj.GetNamespace(), obj.GetName()} }

// String returns Kind/name.
func (r Ref) String() string {
	if r.Kind == "" {
		return ""
	}
	return r.Kind + "/" + r.Name
}

// Compare orders by namespace, name and kind.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.Namespace, other.Namespace), cmp.Compare(r.Name, other.Name), cmp.Compare(r.Kind, other.Kind))
}
