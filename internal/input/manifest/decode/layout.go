package decode

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A layout says how JSON maps onto a Go type. It is worked out once, so that decoding uses
// reflection only to set values.
type layout struct {
	typ  reflect.Type
	elem *layout // of a pointer, slice or map
	// parse is set for types with a JSON form of their own.
	parse func(raw []byte, into reflect.Value) error

	fields map[string]*fieldLayout
	names  []string // of the fields, as they are declared
}

type fieldLayout struct {
	*layout
	index  []int
	number int // its place in names
	// shared marks the fields of a pod that its replicas repeat. See sharedFields.
	shared bool
}

var layouts = func() map[*kinds.Kind]func() *layout {
	byKind := map[*kinds.Kind]func() *layout{}
	for _, kind := range kinds.All {
		byKind[kind] = sync.OnceValue(func() *layout {
			return layoutOf(reflect.TypeOf(kind.New()).Elem(), map[reflect.Type]*layout{})
		})
	}
	return byKind
}()

func layoutOf(t reflect.Type, known map[reflect.Type]*layout) *layout {
	if l, ok := known[t]; ok {
		return l
	}
	l := &layout{typ: t, parse: parserOf(t)}
	known[t] = l
	if l.parse != nil {
		return l
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		l.elem = layoutOf(t.Elem(), known)
	case reflect.Struct:
		l.fields = map[string]*fieldLayout{}
		l.addFields(t, nil, known)
	}
	return l
}

func (l *layout) addFields(t reflect.Type, parent []int, known map[reflect.Type]*layout) {
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		index := slices.Concat(parent, f.Index)
		if name == "" && f.Anonymous {
			l.addFields(f.Type, index, known)
			continue
		}
		l.fields[name] = &fieldLayout{
			layout: layoutOf(f.Type, known), index: index, number: len(l.names),
			shared: slices.Contains(sharedFields[t.Name()], name),
		}
		l.names = append(l.names, name)
	}
}

func parserOf(t reflect.Type) func([]byte, reflect.Value) error {
	switch t {
	case reflect.TypeFor[resource.Quantity]():
		return parseQuantity
	case reflect.TypeFor[metav1.Time]():
		return parseTime
	case reflect.TypeFor[runtime.RawExtension]():
		return parseRaw
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return parseWithMethod
	}
	return nil
}

// innerStruct returns the struct that a field holds, through any pointer or list, or nil.
func (l *layout) innerStruct() *layout {
	for l.elem != nil && l.typ.Kind() != reflect.Map {
		l = l.elem
	}
	if l.fields == nil {
		return nil
	}
	return l
}
