package manifest

import (
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A decoder fills typed objects from JSON as an API server's strict decoding does. Unlike
// encoding/json it goes on after a mistake, knows where each one is, and shares what pods repeat.
// Each goroutine has its own.
type decoder struct {
	cursor
	path     []pathEntry
	problems []problem
	entries  int
	fact     bool
	share    bool

	strings     map[string]string
	shared      map[*fieldLayout]map[string]reflect.Value
	sharedBytes int
	// strange holds the unknown fields of facts that have been reported: every pod of a dump has the same.
	strange map[strangeField]bool
}

type strangeField struct {
	parent reflect.Type
	name   string
}

// A pathEntry is a field of parent, a key of a map (no parent), or an index (no name).
type pathEntry struct {
	parent *layout
	name   []byte
	index  int
}

// A problem is a mistake, or a warning, at an offset in an object's text.
type problem struct {
	offset  int
	field   string
	message string
	warning bool
	// topic is set on warnings of which only the first is worth showing.
	topic string
}

// The caches are emptied when they reach these sizes.
const (
	maxSharedBytes   = 16 << 20
	maxSharedStrings = 1 << 16
)

func newDecoder() *decoder {
	return &decoder{
		strings: map[string]string{},
		shared:  map[*fieldLayout]map[string]reflect.Value{},
		strange: map[strangeField]bool{},
	}
}

func (d *decoder) decode(text []byte, kind *kinds.Kind, fact bool) (kinds.Object, []problem) {
	d.cursor, d.problems, d.entries = cursor{text: text}, nil, 0
	d.fact, d.share = fact, fact && kind == kinds.Pod
	obj := kind.New()
	d.value(layouts[kind](), reflect.ValueOf(obj).Elem())
	return obj, d.problems
}

// value decodes the next value into v, which is zero. A null leaves it so.
func (d *decoder) value(l *layout, v reflect.Value) {
	first := d.peek()
	start := d.at
	var err error
	switch kind := l.typ.Kind(); {
	case first == 'n' || d.entries > maxEntries:
		d.skip()
	case l.parse != nil:
		err = l.parse(d.skip(), v)
	case kind == reflect.Pointer:
		v.Set(reflect.New(l.elem.typ))
		d.value(l.elem, v.Elem())
	case kind == reflect.String && first == '"':
		v.SetString(d.intern(d.key()))
	case kind == reflect.Struct && first == '{':
		d.fields(l, v)
	case kind == reflect.Map && first == '{':
		d.mapping(l, v)
	case kind == reflect.Slice && first == '[':
		d.list(l, v)
	case kind == reflect.Bool && (first == 't' || first == 'f'):
		v.SetBool(d.skip()[0] == 't')
	case v.CanInt():
		err = parseInteger(d.skip(), v)
	default:
		err = mismatch(expected[kind], d.skip())
	}
	if err != nil {
		d.report(problem{offset: start, message: err.Error()})
	}
}

var expected = map[reflect.Kind]string{
	reflect.String: "a string", reflect.Bool: "true or false",
	reflect.Struct: "a mapping", reflect.Map: "a mapping", reflect.Slice: "a list",
}

const repeatedKey = "this key is repeated; as with kubectl, the last one counts"

func (d *decoder) fields(l *layout, v reflect.Value) {
	var seen uint64
	previous := ""
	for d.open(); d.more(); d.leave() {
		start := d.at
		name := d.key()
		d.path = append(d.path, pathEntry{parent: l, name: name})
		f := l.fields[string(name)]
		if f == nil {
			d.unknown(start, previous)
			d.skip()
			continue
		}
		target := v.FieldByIndex(f.index)
		if seen&(1<<f.number) != 0 {
			d.report(problem{offset: start, message: repeatedKey, warning: true})
			target.SetZero()
		}
		seen |= 1 << f.number
		previous = l.names[f.number]
		if f.shared && d.share {
			d.sharedValue(f, target)
		} else {
			d.value(f.layout, target)
		}
	}
}

func (d *decoder) unknown(offset int, previous string) {
	if !d.fact {
		if len(d.problems) < maxErrors {
			d.report(problem{offset: offset, message: "unknown field" + adviceOnField(d.path, previous)})
		}
		return
	}
	here := d.path[len(d.path)-1]
	if f := (strangeField{here.parent.typ, string(here.name)}); !d.strange[f] && len(d.strange) < maxSharedStrings {
		d.strange[f] = true
		d.report(problem{
			offset: offset, warning: true, topic: f.parent.Name() + "." + f.name,
			message: "unknown field, perhaps of another Kubernetes release; it is ignored here and in every other object from the cluster",
		})
	}
}

func (d *decoder) mapping(l *layout, v reflect.Value) {
	v.Set(reflect.MakeMap(l.typ))
	key, value := reflect.New(l.typ.Key()).Elem(), reflect.New(l.elem.typ).Elem()
	for d.open(); d.more(); d.leave() {
		start, size := d.at, v.Len()
		name := d.key()
		d.path = append(d.path, pathEntry{name: name})
		if !d.count() {
			continue
		}
		key.SetString(d.intern(name))
		value.SetZero()
		d.value(l.elem, value)
		if v.SetMapIndex(key, value); v.Len() == size {
			d.report(problem{offset: start, message: repeatedKey, warning: true})
		}
	}
}

func (d *decoder) list(l *layout, v reflect.Value) {
	v.Set(reflect.MakeSlice(l.typ, 0, 0))
	for d.open(); d.more(); d.leave() {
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
func (d *decoder) count() bool {
	if d.entries++; d.entries <= maxEntries {
		return true
	}
	if d.entries == maxEntries+1 {
		d.report(problem{offset: d.at, message: errEntries.Error()})
	}
	d.skip()
	return false
}

func (d *decoder) leave() { d.path = d.path[:len(d.path)-1] }

func (d *decoder) sharedValue(f *fieldLayout, v reflect.Value) {
	start := d.at
	raw := d.skip()
	if known, ok := d.shared[f][string(raw)]; ok {
		v.Set(known)
		return
	}
	d.at = start
	problems := len(d.problems)
	if d.value(f.layout, v); len(d.problems) > problems || problems >= maxErrors || d.entries > maxEntries {
		return
	}
	if d.sharedBytes += len(raw) + 100; d.sharedBytes > maxSharedBytes {
		clear(d.shared)
		d.sharedBytes = 0
	}
	if d.shared[f] == nil {
		d.shared[f] = map[string]reflect.Value{}
	}
	// A copy, because v is part of an object that the cache should not keep alive.
	known := reflect.New(f.typ).Elem()
	known.Set(v)
	d.shared[f][string(raw)] = known
}

func (d *decoder) intern(text []byte) string {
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

func (d *decoder) report(p problem) {
	// Warnings fill at most half of the list, so that they never crowd out a mistake.
	if room := maxErrors - len(d.problems); room > maxErrors/2 || room > 0 && !p.warning {
		p.field = formatPath(d.path)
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
