package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/strip"
)

// keepWholePods is the size of cluster, in pods, above which they lose their bulk. See strip.Bulk.
const keepWholePods = 10_000

// A collector puts harvests together, in input order.
type collector struct {
	opts       Options
	input      Input
	hasGivenUp bool

	mistakes      []entry
	mistakeCount  int
	skipped       map[string]Skipped
	topics        map[string]bool
	warningCount  int
	facts         map[objectKey]int // to an index in input.Objects
	applied       map[objectKey]*Object
	seen          int
	nodes, pods   int
	fileHasChunks bool
	emptyFiles    int
	files         int

	// What one long list's chunks need of each other. A harvester of the collector's own reads them again.
	harvester *harvester
	list      typeMeta
	anchors   map[string]*yaml.Node
	waiting   []waitingRun
}

// A waitingRun is a run of items that is held until its list has given its kind.
type waitingRun struct {
	*harvest
	earlier map[string]*yaml.Node
}

type objectKey struct {
	kind            *kinds.Kind
	namespace, name string
}

func keyOf(o *Object) objectKey {
	return objectKey{o.Kind, o.Object.GetNamespace(), o.Object.GetName()}
}

func newCollector(opts Options, h *harvester) *collector {
	return &collector{
		opts: opts, harvester: h, skipped: map[string]Skipped{}, topics: map[string]bool{},
		facts: map[objectKey]int{}, applied: map[objectKey]*Object{}, anchors: map[string]*yaml.Node{},
	}
}

func (c *collector) add(h *harvest) {
	role := h.chunk.role
	var earlier map[string]*yaml.Node
	if h.needsAnchors && role != wholeDocument {
		earlier = c.anchors
		h = c.harvester.read(h.chunk, earlier)
	}
	if h.needsKind || role == listItems && len(c.waiting) > 0 {
		c.waiting = append(c.waiting, waitingRun{h, anchorsUsed(h.chunk.text, earlier)})
		h.entries = nil
	}
	maps.Copy(c.anchors, h.anchors)
	c.list = h.list.or(c.list)
	if role != listHead && role != listItems {
		c.endList()
	}
	if len(c.waiting) == 0 {
		c.take(h)
	}
	c.trackFile(h.chunk)
}

func (c *collector) endList() {
	for i, run := range c.waiting {
		run.chunk.list = c.list
		c.take(c.harvester.read(run.chunk, run.earlier))
		c.waiting[i] = waitingRun{}
	}
	c.waiting, c.list = nil, typeMeta{}
	clear(c.anchors)
}

// trackFile notices a file with nothing in it, which is what a failed command leaves in a pipe.
func (c *collector) trackFile(ch chunk) {
	switch {
	case ch.file.live:
	case ch.role != endOfFile:
		c.fileHasChunks = true
	default:
		if c.files++; !c.fileHasChunks && ch.err == nil {
			c.emptyFiles++
			if !ch.file.inFolder {
				c.warn(warning{Error: Error{Source: Source{File: ch.file.name}, Message: "there is no object in it"}})
			}
		}
		c.fileHasChunks = false
	}
}

func (c *collector) take(h *harvest) {
	for _, w := range h.warnings {
		c.warn(w)
	}
	for _, e := range h.entries {
		if c.hasGivenUp {
			return
		}
		if len(e.errs)+len(e.incomplete) > 0 {
			c.mistakes = append(c.mistakes, e)
			c.mistakeCount += len(e.errs)
		}
		source := Source{File: h.chunk.file.name}
		if e.object != nil {
			source = e.object.Source
			c.keep(e.object)
		} else if kind := e.skipped.Kind; kind != "" {
			before := c.skipped[kind]
			c.skipped[kind] = Skipped{kind, before.Count + 1, before.NotPlayed || e.skipped.NotPlayed}
		}
		switch c.seen++; {
		case c.seen > maxObjects:
			c.giveUp(source, errObjects)
		case c.nodes > MaxNodes:
			c.giveUp(source, errNodes)
		case c.mistakeCount > maxErrors:
			c.hasGivenUp = true
		}
	}
	if c.opts.Progress != nil {
		c.opts.Progress(c.seen)
	}
}

func (c *collector) giveUp(source Source, err error) {
	c.mistakes = append(c.mistakes, entry{errs: Errors{{Source: source, Message: err.Error()}}})
	c.hasGivenUp = true
}

func (c *collector) keep(o *Object) {
	key := keyOf(o)
	if o.Kind == kinds.Node {
		c.nodes++
	}
	if !o.Fact {
		if earlier := c.applied[key]; earlier != nil && key.name != "" && earlier.Source != o.Source {
			c.warn(warning{Error: Error{Source: o.Source, Object: o.String(), Message: fmt.Sprintf("is also at %s; as with kubectl, the later one is applied over the earlier", earlier.Source)}})
		}
		c.applied[key] = o
		c.input.Objects = append(c.input.Objects, o)
		return
	}

	if o.Kind == kinds.Pod {
		if c.pods++; c.pods == keepWholePods+1 {
			for _, earlier := range c.input.Objects {
				lighten(earlier)
			}
		}
		if c.pods > keepWholePods {
			lighten(o)
		}
	}
	// Dumps overlap, as "kubectl get all" and "kubectl get pods" do. An object is still only one.
	if i, ok := c.facts[key]; ok {
		c.input.Objects[i] = o
		return
	}
	c.facts[key] = len(c.input.Objects)
	c.input.Objects = append(c.input.Objects, o)
}

func lighten(o *Object) {
	if pod, ok := o.Object.(*v1.Pod); ok && o.Fact {
		strip.Bulk(pod)
	}
}

func (c *collector) warn(w warning) {
	if c.topics[w.topic] {
		return
	}
	if c.warningCount++; c.warningCount <= maxWarnings {
		c.input.Warnings = append(c.input.Warnings, w.Error.Error())
	}
	if w.topic != "" {
		c.topics[w.topic] = true
	}
}

func (c *collector) exists(o *Object) bool {
	key := keyOf(o)
	_, isFact := c.facts[key]
	return isFact || c.opts.Exists != nil && c.opts.Exists(key.kind, key.namespace, key.name)
}

func (c *collector) finish() (*Input, error) {
	var errs Errors
	for _, e := range c.mistakes {
		if len(e.incomplete) > 0 && !c.exists(e.object) {
			e.errs = append(e.errs, e.incomplete...)
		}
		slices.SortStableFunc(e.errs, func(a, b *Error) int { return a.Source.Line - b.Source.Line })
		errs = append(errs, e.errs...)
	}
	switch {
	case len(errs) > maxErrors:
		return nil, append(errs[:maxErrors], &Error{Message: fmt.Sprintf("and more; berth stops at %d", maxErrors)})
	case len(errs) > 0:
		return nil, errs
	case c.files > 0 && c.emptyFiles == c.files:
		name := c.opts.Kustomize
		if len(c.opts.Files) > 0 {
			name = c.opts.Files[0]
		}
		if name == "-" {
			name = stdinName
		}
		return nil, Errors{{Source: Source{File: name}, Message: "there is no object in it"}}
	}

	if hidden := c.warningCount - maxWarnings; hidden > 0 {
		c.input.Warnings = append(c.input.Warnings, fmt.Sprintf("and %d more warnings", hidden))
	}
	c.input.Skipped = slices.SortedFunc(maps.Values(c.skipped), func(a, b Skipped) int { return cmp.Compare(a.Kind, b.Kind) })
	return &c.input, nil
}
