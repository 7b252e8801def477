package store

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Key names an object within its kind.
type Key struct{ Namespace, Name string }

// KeyOf returns an object's key.
func KeyOf(obj metav1.Object) Key { return Key{obj.GetNamespace(), obj.GetName()} }

func (k Key) String() string { return k.Namespace + "/" + k.Name }

// Compare orders by namespace and name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name))
}

// A table holds values by namespace and name.
type table[T any] map[string]map[string]T

func (t table[T]) get(k Key) T { return t[k.Namespace][k.Name] }

func (t table[T]) put(k Key, value T) {
	names := t[k.Namespace]
	if names == nil {
		names = map[string]T{}
		t[k.Namespace] = names
	}
	names[k.Name] = value
}

func (t table[T]) remove(k Key) { delete(t[k.Namespace], k.Name) }

// in yields the values of one namespace, or of all if it is "", in no order.
func (t table[T]) in(namespace string) iter.Seq[T] {
	if namespace != "" {
		return maps.Values(t[namespace])
	}
	return func(yield func(T) bool) {
		for _, names := range t {
			for _, value := range names {
				if !yield(value) {
					return
				}
			}
		}
	}
}

// sorted is like in, by namespace and name.
func (t table[T]) sorted(namespace string) []T {
	namespaces := []string{namespace}
	if namespace == "" {
		namespaces = slices.Sorted(maps.Keys(t))
	}
	var values []T
	for _, ns := range namespaces {
		for _, name := range slices.Sorted(maps.Keys(t[ns])) {
			values = append(values, t[ns][name])
		}
	}
	return values
}
