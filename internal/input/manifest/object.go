package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-sched/berth/internal/kube/defaults"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/validation"
)

// A harvest is what a chunk held.
type harvest struct {
	chunk    chunk
	entries  []entry
	warnings []warning
	// list is the type that a list's head or tail gives.
	list    typeMeta
	anchors map[string]*yaml.Node
	// A run of items must be read again if it needs an earlier run's anchor, or the kind that its
	// list gives only after the items.
	needsAnchors, needsKind bool
}

// An entry is an object, a skipped object or a mistake.
type entry struct {
	object  *Object
	skipped Skipped
	errs    Errors
	// incomplete holds mistakes that stand unless the object exists already and supplies what is missing.
	incomplete Errors
}

type warning struct {
	Error
	topic string
}

// A harvester decodes chunks, one at a time.
type harvester struct {
	namespace string
	decoder   *decoder

	*harvest
	text []byte
	// The text before offset has been counted in line.
	offset, line int
}

func (h *harvester) read(c chunk, anchors map[string]*yaml.Node) *harvest {
	h.harvest, h.text, h.offset, h.line = &harvest{chunk: c, list: c.list}, c.text, 0, c.line
	if c.err != nil {
		h.fail(h.sourceOfLine(1), c.err.Error())
	}
	if c.yaml && !h.convert(anchors) {
		return h.harvest
	}
	for cur := (&cursor{text: h.text}); cur.peek() != 0; {
		switch {
		case c.role == wholeDocument || cur.peek() != '{':
			h.value(cur, typeMeta{}, 0)
		case c.role == listItems:
			h.items(readHeader(cur).items, c.list.ofItems(), 0)
		default:
			h.list = readHeader(cur).or(h.list)
		}
	}
	return h.harvest
}

func (h *harvester) convert(anchors map[string]*yaml.Node) bool {
	converted, err := convertYAML(h.text, anchors)
	if mistake, ok := errors.AsType[lineError](err); ok {
		h.needsAnchors = errors.Is(err, errUnknownAnchor)
		h.fail(h.sourceOfLine(mistake.line), mistake.Error())
		return false
	}
	h.text, h.anchors = converted.out, converted.anchors
	for _, w := range converted.warnings {
		h.warnings = append(h.warnings, warning{Error: Error{Source: h.sourceOfLine(w.line), Message: w.Error()}})
	}
	return true
}

func (h *harvester) sourceOfLine(line int) Source {
	if h.chunk.file.live || h.chunk.line == 0 {
		return Source{File: h.chunk.file.name}
	}
	return Source{h.chunk.file.name, h.chunk.line + line - 1}
}

// sourceAt returns the place of an offset. Offsets only grow.
func (h *harvester) sourceAt(offset int) Source {
	h.line += bytes.Count(h.text[h.offset:offset], []byte{'\n'})
	h.offset = offset
	return h.sourceOfLine(h.line - h.chunk.line + 1)
}

func (h *harvester) fail(source Source, message string) {
	h.entries = append(h.entries, entry{errs: Errors{{Source: source, Message: message}}})
}

// foreign handles what is no Kubernetes object. A folder may hold such files, a values.yaml for one.
func (h *harvester) foreign(source Source, message string) {
	if !h.chunk.file.inFolder {
		h.fail(source, message)
		return
	}
	h.warnings = append(h.warnings, warning{Error{Source: source, Message: "skipped, because it is not a Kubernetes object"}, source.File})
}

// value reads a document or an item. implied is the type that its list gives it.
func (h *harvester) value(c *cursor, implied typeMeta, depth int) {
	first := c.peek()
	start := c.at
	source := h.sourceAt(start)
	switch first {
	case 'n': // An empty document.
		c.skip()
		return
	case '[':
		c.skip()
		h.items(start, typeMeta{}, depth+1)
		return
	case '{':
	default:
		h.foreign(source, mismatch("a Kubernetes object", c.skip()).Error())
		return
	}

	head := readHeader(c)
	text := h.text[start:c.at]
	if head.kind == "" || head.kind == implied.kind {
		head.typeMeta = head.or(implied)
	}
	if head.kind == "" && h.chunk.role == listItems && h.chunk.list.kind == "" {
		h.needsKind = true
	}
	switch {
	case head.items > 0 && head.mayBeList():
		h.items(head.items, head.ofItems(), depth+1)
	case head.kind == "List":
		if bytes.Count(text, []byte(`"kind"`)) > 1 {
			h.fail(source, `List: items: missing; a List's objects belong under "items"`)
		}
	case len(bytes.Trim(text, "{} \t\r\n")) == 0:
	case !head.hasBody && (head.kind == "" || head.apiVersion == "") && kinds.Named(head.kind) == nil && head.kind != "Kustomization":
		h.foreign(source, "kind: missing; a Kubernetes object has an apiVersion, a kind and metadata")
	default:
		h.entries = append(h.entries, h.object(head, text, source))
	}
}

func (h *harvester) items(offset int, implied typeMeta, depth int) {
	c := &cursor{text: h.text, at: offset}
	switch first := c.peek(); {
	case first == 'n':
	case depth > maxListNesting:
		h.fail(h.sourceAt(offset), errListNesting.Error())
	case first != '[':
		h.foreign(h.sourceAt(offset), "items: "+mismatch("a list", c.skip()).Error())
	default:
		for c.open(); c.more(); {
			h.value(c, implied, depth)
		}
	}
}

func (h *harvester) object(head header, text []byte, source Source) entry {
	if head.kind == "Kustomization" && (head.apiVersion == "" || head.group() == "kustomize.config.k8s.io") {
		h.warnings = append(h.warnings, warning{Error: Error{Source: source, Message: "-f does not build a kustomization; pass its folder to -k"}})
		return entry{skipped: Skipped{Kind: head.kind, Count: 1}}
	}
	kind, mistake := identify(head)
	switch {
	case mistake != nil:
		return entry{errs: Errors{{
			Source: source.at(text, offsetOf(text, mistake.field, "")), Field: mistake.field, Message: mistake.message,
			Object: describe(cmp.Or(head.kind, "object"), head.namespace, head.name),
		}}}
	case kind == nil && kinds.Named(head.kind) != nil:
		return entry{skipped: Skipped{head.kind + "." + head.group(), 1, makesPods(head.kind, text)}}
	case kind == nil:
		return entry{skipped: Skipped{head.kind, 1, makesPods(head.kind, text)}}
	}

	o := &Object{Kind: kind, Source: source, Fact: head.isFact(kind), JSON: text}
	var problems []problem
	o.Object, problems = h.decoder.decode(text, kind, o.Fact)
	h.normalise(o, head)
	e := entry{object: o}
	for _, p := range problems {
		err := Error{source.at(text, p.offset), o.String(), p.field, p.message}
		if p.warning {
			h.warnings = append(h.warnings, warning{err, p.topic})
		} else {
			e.errs = append(e.errs, &err)
		}
	}
	if o.Fact {
		defaults.Set(o.Object)
		e.errs = append(e.errs, o.locate(checkFact(o))...)
		o.JSON = nil
	} else {
		o.JSON = bytes.Clone(text)
		e.validate()
	}
	return e
}

func (h *harvester) normalise(o *Object, head header) {
	*o.Object.GetObjectKind().(*metav1.TypeMeta) = metav1.TypeMeta{APIVersion: o.Kind.APIVersion, Kind: o.Kind.Name}
	if !o.Kind.Namespaced {
		o.Object.SetNamespace("")
	} else if o.Object.GetNamespace() == "" {
		o.Object.SetNamespace(h.namespace)
	}
	// An empty selector selects no pod in policy/v1beta1, and every pod in policy/v1.
	if budget, ok := o.Object.(*policyv1.PodDisruptionBudget); ok && head.apiVersion == "policy/v1beta1" && budget.Spec.Selector.Size() == 0 {
		budget.Spec.Selector = nil
	}
}

// checkFact takes a cluster's word for an object, short of what berth cannot hold.
func checkFact(o *Object) field.ErrorList {
	list := validation.CheckLimits(o.Object)
	if o.Object.GetName() == "" {
		list = append(list, field.Required(field.NewPath("metadata", "name"), ""))
	}
	return list
}

// validate adds what an API server would say of an applied object, less what only follows from the mistakes in decoding it.
func (e *entry) validate() {
	defaulted := e.object.Object.DeepCopyObject()
	defaults.Set(defaulted)
	list := slices.DeleteFunc(validation.Validate(defaulted), func(err *field.Error) bool {
		return slices.ContainsFunc(e.errs, func(cause *Error) bool {
			parent := cause.Field[:max(strings.LastIndexByte(cause.Field, '.'), 0)]
			return strings.HasPrefix(err.Field, cause.Field) || err.Type == field.ErrorTypeRequired && strings.HasPrefix(err.Field, parent)
		})
	})
	if slices.ContainsFunc(list, func(err *field.Error) bool { return err.Type == field.ErrorTypeRequired }) {
		e.incomplete = e.object.locate(list)
	} else {
		e.errs = append(e.errs, e.object.locate(list)...)
	}
}
