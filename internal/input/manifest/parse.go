package manifest

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/berth-sched/berth/internal/input/manifest/decode"
	"github.com/berth-sched/berth/internal/input/manifest/jsoncursor"
	"github.com/berth-sched/berth/internal/input/manifest/limits"
	"github.com/berth-sched/berth/internal/input/manifest/split"
	"github.com/berth-sched/berth/internal/input/manifest/yamljson"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

var errItemsMissing = errors.New(`List: items: missing; a List's objects belong under "items"`) //nolint:staticcheck // List is a kind

// A parsedChunk is what a chunk held.
type parsedChunk struct {
	chunk    split.Chunk
	entries  []entry
	warnings []warning
	// list is the type that a list's head or tail gives.
	list    split.TypeMeta
	anchors yamljson.Anchors
	// A chunk of items must be parsed again if it needs an earlier chunk's anchor, or the kind that its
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
	config     *kube.Ref
	cronJob    *CronJob
}

type warning struct {
	Error
	topic string
}

// A parser turns chunks into objects, one chunk at a time.
type parser struct {
	namespace string
	decoder   *decode.Decoder

	*parsedChunk
	text []byte
	// The text before offset has been counted in line.
	offset, line int
}

func (p *parser) parse(c split.Chunk, anchors yamljson.Anchors) *parsedChunk {
	p.parsedChunk, p.text, p.offset, p.line = &parsedChunk{chunk: c, list: c.List}, c.Text, 0, c.Line
	if c.Err != nil {
		p.fail(p.sourceOfLine(1), c.Err)
	}
	if err := c.File.Warning; err != nil {
		p.warnings = append(p.warnings, warning{Error: Error{Source: Source{File: c.File.Name}, Err: err}})
		if kind := c.File.Unlisted; kind != nil {
			p.entries = append(p.entries, entry{skipped: Unlisted(kind, err.Error())})
		}
	}
	if !c.YAML || p.convert(anchors) {
		p.values()
	}
	if c.YAML {
		p.blamePastedLines()
	}
	return p.parsedChunk
}

// values reads the chunk's JSON.
func (p *parser) values() {
	c := p.chunk
	for cur := (&jsoncursor.Cursor{Text: p.text}); cur.Peek() != 0; {
		switch {
		case c.Role == split.WholeDocument || cur.Peek() != '{':
			p.value(cur, split.TypeMeta{}, 0)
		case c.Role == split.ListItems:
			p.items(readHeader(cur).items, c.List.OfItems(), 0)
		default:
			p.list = readHeader(cur).Or(p.list)
		}
	}
}

func (p *parser) convert(anchors yamljson.Anchors) bool {
	converted, err := yamljson.ToJSON(p.text, anchors)
	if mistake, ok := errors.AsType[yamljson.LineError](err); ok {
		p.needsAnchors = errors.Is(err, yamljson.ErrUnknownAnchor)
		p.fail(p.sourceOfLine(mistake.Line), mistake)
		return false
	}
	p.text, p.anchors = converted.JSON, converted.Anchors
	for _, w := range converted.Warnings {
		p.warnings = append(p.warnings, warning{Error: Error{Source: p.sourceOfLine(w.Line), Err: w}})
	}
	return true
}

func (p *parser) sourceOfLine(line int) Source {
	if p.chunk.File.Live || p.chunk.Line == 0 {
		return Source{File: p.chunk.File.Name}
	}
	return Source{p.chunk.File.Name, p.chunk.Line + line - 1}
}

// sourceAt returns the place of an offset. Offsets only grow.
func (p *parser) sourceAt(offset int) Source {
	p.line += bytes.Count(p.text[p.offset:offset], []byte{'\n'})
	p.offset = offset
	return p.sourceOfLine(p.line - p.chunk.Line + 1)
}

func (p *parser) fail(source Source, err error) {
	p.entries = append(p.entries, entry{errs: Errors{{Source: source, Err: err}}})
}

// notAnObject handles a value that is not a Kubernetes object. A folder may hold such files, a values.yaml for one.
func (p *parser) notAnObject(source Source, err error) {
	if !p.chunk.File.InFolder {
		p.fail(source, err)
		return
	}
	p.warnings = append(p.warnings, warning{Error{Source: source, Err: errors.New("skipped, because it is not a Kubernetes object")}, source.File})
}

// value reads a document or an item. implied is the type that its list gives it.
func (p *parser) value(c *jsoncursor.Cursor, implied split.TypeMeta, depth int) {
	first := c.Peek()
	start := c.At
	source := p.sourceAt(start)
	switch first {
	case 'n': // An empty document.
		c.Skip()
		return
	case '[':
		c.Skip()
		p.items(start, split.TypeMeta{}, depth+1)
		return
	case '{':
	default:
		p.notAnObject(source, decode.Mismatch("a Kubernetes object", c.Skip()))
		return
	}

	head := readHeader(c)
	text := p.text[start:c.At]
	if head.Kind == "" || head.Kind == implied.Kind {
		head.TypeMeta = head.Or(implied)
	}
	if placed := p.chunk.File.Implied; head.items == 0 && (head.Kind == "" || head.Kind == placed.Kind) {
		head.TypeMeta = head.Or(placed)
	}
	if head.Kind == "" && p.chunk.Role == split.ListItems && p.chunk.List.Kind == "" {
		p.needsKind = true
	}
	switch {
	case head.items > 0 && head.MayBeList():
		p.items(head.items, head.OfItems(), depth+1)
	case head.Kind == "List":
		if bytes.Count(text, []byte(`"kind"`)) > 1 {
			p.fail(source, errItemsMissing)
		}
	case len(bytes.Trim(text, "{} \t\r\n")) == 0:
	case head.Kind == "" && head.hasUID && p.chunk.File.InBundle:
		p.warnings = append(p.warnings, warning{Error{Source: source, Err: errors.New("skipped, because neither it nor its place in the bundle tells its kind")}, source.File})
	case !head.hasBody && (head.Kind == "" || head.APIVersion == "") && kinds.Named(head.Kind) == nil && head.Kind != "Kustomization":
		p.notAnObject(source, errors.New("kind: missing; a Kubernetes object has an apiVersion, a kind and metadata"))
	default:
		p.entries = append(p.entries, p.object(head, text, source))
	}
}

func (p *parser) items(offset int, implied split.TypeMeta, depth int) {
	c := &jsoncursor.Cursor{Text: p.text, At: offset}
	switch first := c.Peek(); {
	case first == 'n':
	case depth > limits.ListNesting:
		p.fail(p.sourceAt(offset), limits.ErrListNesting)
	case first != '[':
		p.notAnObject(p.sourceAt(offset), fmt.Errorf("items: %w", decode.Mismatch("a list", c.Skip())))
	default:
		for c.Open(); c.More(); {
			p.value(c, implied, depth)
		}
	}
}
