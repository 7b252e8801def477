// Package decode fills typed objects from JSON, as an API server's strict decoding does. Unlike a library it
// goes on after a mistake, knows where each one is, and shares the values that objects repeat.
package decode

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/input/manifest/advice"
	"github.com/berth-sched/berth/internal/input/manifest/jsoncursor"
	"github.com/berth-sched/berth/internal/input/manifest/limits"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A Decoder decodes one object at a time. It is not safe for concurrent use.
type Decoder struct {
	// KeepNulls gives a null in a map the zero value, as an API server does. Otherwise a manifest loses
	// the entry, as it does in kubectl apply.
	KeepNulls bool
	// OnlyKnown makes an unknown field a mistake in a custom resource, as it is in any other manifest.
	OnlyKnown bool

	in           jsoncursor.Cursor
	path         []pathEntry
	problems     []Problem
	entries      int
	fromCluster  bool
	isPod        bool
	isCustom     bool
	withManagers bool

	strings     map[string]string
	shared      map[sharedKey]sharedValue
	sharedBytes int
	// reported holds the unknown fields that have been warned of, since every pod of a dump has the same.
	reported map[unknownField]bool
}

type unknownField struct {
	parent reflect.Type
	name   string
}

// A pathEntry is a field of parent, a key of a map (no parent), or an index (no name).
type pathEntry struct {
	parent *layout
	name   []byte
	index  int
}

// A Problem is a mistake, or a warning, at an offset in an object's text.
type Problem struct {
	Offset  int
	Field   string
	Err     error
	Warning bool
	// Topic is set on warnings of which only the first is worth showing.
	Topic string
}

// The caches are emptied when they reach these sizes.
const (
	maxSharedBytes   = 16 << 20
	maxSharedStrings = 1 << 16
)

// NewDecoder returns a Decoder with empty caches.
func NewDecoder() *Decoder {
	return &Decoder{
		strings:  map[string]string{},
		shared:   map[sharedKey]sharedValue{},
		reported: map[unknownField]bool{},
	}
}

// Decode decodes an object, whose text must be valid JSON. In a custom resource or an object from a cluster,
// unknown fields are only warnings. Unless KeepNulls is set, objects may share maps and slices, so none may be written to.
func (d *Decoder) Decode(text []byte, kind *kinds.Kind, fromCluster bool) (kinds.Object, []Problem) {
	d.in, d.problems, d.entries = jsoncursor.Cursor{Text: text}, nil, 0
	d.fromCluster, d.isPod, d.isCustom = fromCluster, kind == kinds.Pod, kind.Custom
	d.withManagers = readsManagedFields(kind) && (fromCluster || d.KeepNulls)
	obj := kind.New()
	d.value(layouts[kind](), reflect.ValueOf(obj).Elem())
	return obj, d.problems
}

// readsManagedFields is true of the few kinds whose managedFields bear on a plan. They are half of a dump.
func readsManagedFields(kind *kinds.Kind) bool {
	return kind == kinds.Namespace || kind == kinds.Deployment || kind == kinds.StatefulSet || kind == kinds.DaemonSet
}

var managedFieldsType = reflect.TypeFor[[]metav1.ManagedFieldsEntry]()

// value decodes the next value into v, which is zero. A null leaves it so.
func (d *Decoder) value(l *layout, v reflect.Value) {
	first := d.in.Peek()
	start := d.in.At
	var err error
	switch kind := l.typ.Kind(); {
	case first == 'n' || d.entries > limits.Entries || l.typ == managedFieldsType && !d.withManagers:
		d.in.Skip()
	case l.parse != nil:
		err = l.parse(d.in.Skip(), v)
	case kind == reflect.Pointer:
		v.Set(reflect.New(l.elem.typ))
		d.value(l.elem, v.Elem())
	case kind == reflect.String && first == '"':
		v.SetString(d.intern(d.in.Key()))
	case kind == reflect.Struct && first == '{':
		d.fields(l, v)
	case kind == reflect.Map && first == '{':
		d.mapping(l, v)
	case kind == reflect.Slice && first == '[':
		d.list(l, v)
	case kind == reflect.Bool && (first == 't' || first == 'f'):
		v.SetBool(d.in.Skip()[0] == 't')
	case v.CanInt():
		err = parseInteger(d.in.Skip(), v)
	default:
		err = Mismatch(expected[kind], d.in.Skip())
	}
	if err != nil {
		d.report(Problem{Offset: start, Err: err})
	}
}

var expected = map[reflect.Kind]string{
	reflect.String: "a string", reflect.Bool: "true or false",
	reflect.Struct: "a mapping", reflect.Map: "a mapping", reflect.Slice: "a list",
}

func (d *Decoder) fields(l *layout, v reflect.Value) {
	var seen uint64
	previous := ""
	for d.in.Open(); d.in.More(); d.leave() {
		start := d.in.At
		name := d.in.Key()
		d.path = append(d.path, pathEntry{parent: l, name: name})
		f := l.fields[string(name)]
		if f == nil {
			d.unknown(start, previous)
			d.in.Skip()
			continue
		}
		target := v.FieldByIndex(f.index)
		if seen&(1<<f.number) != 0 {
			d.report(Problem{Offset: start, Err: errors.New(advice.RepeatedKey), Warning: true})
			target.SetZero()
		}
		seen |= 1 << f.number
		previous = l.names[f.number]
		if d.shares(f) {
			d.share(f.layout, target)
		} else {
			d.value(f.layout, target)
		}
	}
}

func (d *Decoder) unknown(offset int, previous string) {
	if !d.fromCluster {
		if len(d.problems) < limits.Errors {
			problem := Problem{Offset: offset, Err: errors.New("unknown field" + adviceOnField(d.path, previous, d.in.Peek()))}
			if d.isCustom && !d.OnlyKnown {
				// Only the cluster knows which release of the definition it has.
				problem.Err, problem.Warning = fmt.Errorf("ignored as an %w", problem.Err), true
			}
			d.report(problem)
		}
		return
	}
	here := d.path[len(d.path)-1]
	if f := (unknownField{here.parent.typ, string(here.name)}); !d.reported[f] && len(d.reported) < maxSharedStrings {
		d.reported[f] = true
		d.report(Problem{
			Offset: offset, Warning: true, Topic: f.parent.Name() + "." + f.name,
			Err: errors.New("unknown field, perhaps of another Kubernetes release; it is ignored here and in every other object from the cluster"),
		})
	}
}

func (d *Decoder) mapping(l *layout, v reflect.Value) {
	v.Set(reflect.MakeMap(l.typ))
	key, value := reflect.New(l.typ.Key()).Elem(), reflect.New(l.elem.typ).Elem()
	for d.in.Open(); d.in.More(); d.leave() {
		start, size := d.in.At, v.Len()
		name := d.in.Key()
		d.path = append(d.path, pathEntry{name: name})
		if !d.count() {
			continue
		}
		key.SetString(d.intern(name))
		value.SetZero()
		if d.in.Peek() == 'n' && !d.fromCluster && !d.KeepNulls {
			d.in.Skip()
			v.SetMapIndex(key, reflect.Value{})
			continue
		}
		d.value(l.elem, value)
		if v.SetMapIndex(key, value); v.Len() == size {
			d.report(Problem{Offset: start, Err: errors.New(advice.RepeatedKey), Warning: true})
		}
	}
}

func (d *Decoder) list(l *layout, v reflect.Value) {
	v.Set(reflect.MakeSlice(l.typ, 0, 0))
	for d.in.Open(); d.in.More(); d.leave() {
		i := v.Len()
		d.path = append(d.path, pathEntry{index: i})
		if d.count() {
			v.Grow(1)
			v.SetLen(i + 1)
			d.value(l.elem, v.Index(i))
		}
	}
	// With no spare capacity, appending to a shared list copies it.
	v.SetCap(v.Len())
}

// count counts an entry of a list or map. Past the limit it skips the entry and returns false.
func (d *Decoder) count() bool {
	if d.entries++; d.entries <= limits.Entries {
		return true
	}
	if d.entries == limits.Entries+1 {
		d.report(Problem{Offset: d.in.At, Err: limits.ErrEntries})
	}
	d.in.Skip()
	return false
}

func (d *Decoder) leave() { d.path = d.path[:len(d.path)-1] }

func (d *Decoder) intern(text []byte) string {
	if s, ok := d.strings[string(text)]; ok {
		return s
	}
	s := string(text)
	if !utf8.ValidString(s) {
		s = string([]rune(s))
	}
	if len(d.strings) >= maxSharedStrings {
		clear(d.strings)
	}
	if len(s) <= 256 {
		d.strings[s] = s
	}
	return s
}

func (d *Decoder) report(p Problem) {
	// Warnings fill at most half of the list, so that they never crowd out a mistake.
	if room := limits.Errors - len(d.problems); room > limits.Errors/2 || room > 0 && !p.Warning {
		p.Field = formatPath(d.path)
		d.problems = append(d.problems, p)
	}
}

// formatPath writes a path as an API server does: spec.containers[0].resources.limits[memory].
func formatPath(path []pathEntry) string {
	var b strings.Builder
	for _, entry := range path {
		switch {
		case entry.parent != nil:
			fmt.Fprintf(&b, ".%s", entry.name)
		case entry.name != nil:
			fmt.Fprintf(&b, "[%s]", entry.name)
		default:
			fmt.Fprintf(&b, "[%d]", entry.index)
		}
	}
	return strings.TrimPrefix(b.String(), ".")
}
