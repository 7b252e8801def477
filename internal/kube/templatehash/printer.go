package templatehash

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A printer appends the text that Kubernetes hashes: Go's representation of a value, as go-spew prints it.
// It is made once for a type, and is then many times as fast as go-spew.
type printer func(text []byte, v reflect.Value) []byte

// A form says whether to print a value as it is, or as a controller would have read it from an API server.
type form bool

const asItIs, served form = false, true

const null = "<nil>"

func printerOf(t reflect.Type, f form) printer {
	if f == served {
		switch t {
		case reflect.TypeFor[resource.Quantity]():
			return afterRoundTrip((*resource.Quantity).DeepCopyInto)
		case reflect.TypeFor[metav1.Time]():
			return afterRoundTrip((*metav1.Time).DeepCopyInto)
		case reflect.TypeFor[metav1.FieldsV1]():
			return afterRoundTrip((*metav1.FieldsV1).DeepCopyInto)
		}
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return func(text []byte, v reflect.Value) []byte { return append(text, v.String()...) }
	case t.Kind() == reflect.Bool:
		return func(text []byte, v reflect.Value) []byte { return strconv.AppendBool(text, v.Bool()) }
	case zero.CanInt():
		return func(text []byte, v reflect.Value) []byte { return strconv.AppendInt(text, v.Int(), 10) }
	case zero.CanUint():
		return func(text []byte, v reflect.Value) []byte { return strconv.AppendUint(text, v.Uint(), 10) }
	case t.Kind() == reflect.Pointer:
		return pointerPrinter(t, f)
	case t.Kind() == reflect.Struct:
		return structPrinter(t, f)
	case t.Kind() == reflect.Slice:
		return slicePrinter(t, f)
	case t == reflect.TypeFor[map[string]string]() && f == served:
		return printLabels
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		return mapPrinter(t, f)
	}
	panic("a pod template has no field like " + t.String())
}

// A message has a form of its own in protocol buffers.
type message[T any] interface {
	*T
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// afterRoundTrip prints what is left of a value after it has been encoded and decoded. Encoding a quantity writes to it, hence the copy.
func afterRoundTrip[T any, M message[T]](copyInto func(from, to *T)) printer {
	value := printerOf(reflect.TypeFor[T](), asItIs)
	return func(text []byte, v reflect.Value) []byte {
		var trip struct{ original, sent, received T }
		trip.original, _ = reflect.TypeAssert[T](v)
		copyInto(&trip.original, &trip.sent)
		if wire, err := M(&trip.sent).Marshal(); err != nil || M(&trip.received).Unmarshal(wire) != nil {
			return value(text, v)
		}
		return value(text, reflect.ValueOf(&trip.received).Elem())
	}
}

func pointerPrinter(t reflect.Type, f form) printer {
	target := printerOf(t.Elem(), f)
	return func(text []byte, v reflect.Value) []byte {
		if v.IsNil() {
			return append(text, null...)
		}
		return target(text, v.Elem())
	}
}

func structPrinter(t reflect.Type, f form) printer {
	var labels []string
	var fields []printer
	separator := ""
	for field := range t.Fields() {
		labels, fields = append(labels, separator+field.Name+":("+field.Type.String()+")"), append(fields, printerOf(field.Type, f))
		separator = " "
	}
	return func(text []byte, v reflect.Value) []byte {
		text = append(text, '{')
		for i, field := range fields {
			text = field(append(text, labels[i]...), v.Field(i))
		}
		return append(text, '}')
	}
}

// isNull is true of an empty list or map that is served, since protocol buffers cannot tell that from none.
func (f form) isNull(v reflect.Value) bool { return v.IsNil() || f == served && v.Len() == 0 }

func slicePrinter(t reflect.Type, f form) printer {
	element := printerOf(t.Elem(), f)
	return func(text []byte, v reflect.Value) []byte {
		if f.isNull(v) {
			return append(text, null...)
		}
		text = append(text, '[')
		for i := range v.Len() {
			if i > 0 {
				text = append(text, ' ')
			}
			text = element(text, v.Index(i))
		}
		return append(text, ']')
	}
}

func mapPrinter(t reflect.Type, f form) printer {
	value := printerOf(t.Elem(), f)
	return func(text []byte, v reflect.Value) []byte {
		if f.isNull(v) {
			return append(text, null...)
		}
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		text = append(text, "map["...)
		for i, key := range keys {
			if i > 0 {
				text = append(text, ' ')
			}
			text = value(append(append(text, key.String()...), ':'), v.MapIndex(key))
		}
		return append(text, ']')
	}
}

// printLabels is mapPrinter for the commonest map. Going through a map by reflection copies each key and value to the heap.
func printLabels(text []byte, v reflect.Value) []byte {
	labels, _ := reflect.TypeAssert[map[string]string](v)
	if len(labels) == 0 {
		return append(text, null...)
	}
	keys := slices.AppendSeq(make([]string, 0, 8), maps.Keys(labels))
	slices.Sort(keys)
	text = append(text, "map["...)
	for i, key := range keys {
		if i > 0 {
			text = append(text, ' ')
		}
		text = append(append(append(text, key...), ':'), labels[key]...)
	}
	return append(text, ']')
}
