package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/input/manifest/advice"
	"github.com/berth-sched/berth/internal/input/manifest/limits"
	"github.com/berth-sched/berth/internal/input/manifest/split"
	"github.com/berth-sched/berth/internal/input/manifest/yamljson"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/kube/strip"
)

// KeepWholePods is the number of pods in a dump above which strip.Bulk is applied to them.
const KeepWholePods = 10_000

var (
	errNoObjects       = errors.New("there is no object in it")
	errTooManyMistakes = fmt.Errorf("and more; berth stops at %d", limits.Errors)
)

// A collector puts parsed chunks together, in input order.
type collector struct {
	opts    Options
	input   Input
	stopped bool

	mistakes      []entry
	mistakeCount  int
	skipped       map[string]Skipped
	topics        map[string]bool
	warningCount  int
	facts         map[objectKey]int // to an index in input.Objects
	applied       map[objectKey]*Object
	configs       map[kube.Ref]bool
	seen          int
	nodes, pods   int
	fileHasChunks bool
	emptyFiles    int
	files         int

	recorded, kubelets release.Number
	lastKubelet        string

	// What is known of the list that is being collected. A chunk that needed its anchors or its kind is parsed again.
	parser  *parser
	list    split.TypeMeta
	anchors yamljson.Anchors
	waiting []waitingChunk
}

// A waitingChunk is a chunk of items that is held until the end of its list, which states its kind.
type waitingChunk struct {
	*parsedChunk
	earlier yamljson.Anchors
}

type objectKey struct {
	kind            *kinds.Kind
	namespace, name string
}

func keyOf(o *Object) objectKey {
	return objectKey{o.Kind, o.Object.GetNamespace(), o.Object.GetName()}
}

func newCollector(opts Options, p *parser) *collector {
	return &collector{
		opts: opts, parser: p, skipped: map[string]Skipped{}, topics: map[string]bool{}, configs: map[kube.Ref]bool{},
		facts: map[objectKey]int{}, applied: map[objectKey]*Object{}, anchors: yamljson.Anchors{},
	}
}

func (c *collector) add(p *parsedChunk) {
	role := p.chunk.Role
	var earlier yamljson.Anchors
	if p.needsAnchors && role != split.WholeDocument {
		earlier = c.anchors
		p = c.parser.parse(p.chunk, earlier)
	}
	if p.needsKind || role == split.ListItems && len(c.waiting) > 0 {
		c.waiting = append(c.waiting, waitingChunk{p, earlier.UsedBy(p.chunk.Text)})
		p.entries = nil
	}
	maps.Copy(c.anchors, p.anchors)
	c.list = p.list.Or(c.list)
	if role != split.ListHead && role != split.ListItems {
		c.endList()
	}
	if len(c.waiting) == 0 {
		c.take(p)
	}
	c.trackFile(p.chunk)
}

func (c *collector) endList() {
	for i, held := range c.waiting {
		held.chunk.List = c.list
		c.take(c.parser.parse(held.chunk, held.earlier))
		c.waiting[i] = waitingChunk{}
	}
	c.waiting, c.list = nil, split.TypeMeta{}
	clear(c.anchors)
}

// trackFile notices a file with nothing in it, which is what a failed command leaves in a pipe.
func (c *collector) trackFile(ch split.Chunk) {
	switch {
	case ch.File.Live:
	case ch.Role != split.EndOfFile:
		c.fileHasChunks = true
	default:
		if c.files++; !c.fileHasChunks && ch.Err == nil {
			c.emptyFiles++
			if !ch.File.InFolder {
				c.warn(warning{Error: Error{Source: Source{File: ch.File.Name}, Err: errNoObjects}})
			}
		}
		c.fileHasChunks = false
	}
}

func (c *collector) take(p *parsedChunk) {
	for _, w := range p.warnings {
		c.warn(w)
	}
	for _, e := range p.entries {
		if c.stopped {
			return
		}
		if len(e.errs)+len(e.incomplete) > 0 {
			c.mistakes = append(c.mistakes, e)
			c.mistakeCount += len(e.errs)
		}
		source := Source{File: p.chunk.File.Name}
		if e.object != nil {
			source = e.object.Source
			c.keep(e.object)
		}
		if e.cronJob != nil {
			c.input.CronJobs = append(c.input.CronJobs, e.cronJob)
		}
		if e.config != nil {
			c.configs[*e.config] = true
		}
		if s := e.skipped; s.Unjudged != "" || !s.introduced.IsZero() {
			c.input.Skipped = append(c.input.Skipped, s)
		} else if s.Kind != "" {
			s.Count += c.skipped[s.Kind].Count
			c.skipped[s.Kind] = s
		}
		switch c.seen++; {
		case c.seen > limits.Objects:
			c.stop(source, limits.ErrObjects)
		case c.nodes > limits.Nodes:
			c.stop(source, limits.ErrNodes)
		case c.mistakeCount > limits.Errors:
			c.stopped = true
		}
	}
	if c.opts.Progress != nil {
		c.opts.Progress(c.seen)
	}
}

func (c *collector) stop(source Source, err error) {
	c.mistakes = append(c.mistakes, entry{errs: Errors{{Source: source, Err: err}}})
	c.stopped = true
}

func (c *collector) keep(o *Object) {
	key := keyOf(o)
	if node, isNode := o.Object.(*v1.Node); isNode {
		c.nodes++
		c.noteRelease(o, node)
		noteListed(o, node)
	}
	if !o.Fact {
		if earlier := c.applied[key]; earlier != nil && key.name != "" && earlier.Source != o.Source {
			c.warn(warning{Error: Error{Source: o.Source, Object: o.String(), Err: fmt.Errorf("is also at %s; as with kubectl, the later one is applied over the earlier", earlier.Source)}})
		}
		c.applied[key] = o
		c.input.Objects = append(c.input.Objects, o)
		return
	}

	if o.Kind == kinds.Pod {
		if c.pods++; c.pods == KeepWholePods+1 {
			for _, earlier := range c.input.Objects {
				stripBulk(earlier)
			}
		}
		if c.pods > KeepWholePods {
			stripBulk(o)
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

func stripBulk(o *Object) {
	if pod, ok := o.Object.(*v1.Pod); ok && o.Fact {
		strip.Bulk(pod)
	}
}

func (c *collector) warn(w warning) {
	if c.topics[w.topic] {
		return
	}
	if c.warningCount++; c.warningCount <= limits.Warnings {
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
	// The parts before and after a "..." both blame it.
	errs = slices.CompactFunc(errs, func(a, b *Error) bool {
		return a.Source == b.Source && errors.Is(a, advice.ErrDocumentEnd) && errors.Is(b, a.Err)
	})
	switch {
	case len(errs) > limits.Errors:
		return nil, append(errs[:limits.Errors], &Error{Err: errTooManyMistakes})
	case len(errs) > 0:
		return nil, errs
	case c.files > 0 && c.emptyFiles == c.files:
		name := c.opts.Kustomize
		if len(c.opts.Files) > 0 {
			name = c.opts.Files[0]
		}
		if name == "-" {
			name = split.StdinName
		}
		return nil, Errors{{Source: Source{File: name}, Err: errNoObjects}}
	}

	c.linkUnread()
	c.input.Kubernetes = cmp.Or(c.recorded, c.kubelets)
	if hidden := c.warningCount - limits.Warnings; hidden > 0 {
		c.input.Warnings = append(c.input.Warnings, fmt.Sprintf("and %d more warnings", hidden))
	}
	c.input.Skipped = slices.AppendSeq(c.input.Skipped, maps.Values(c.skipped))
	slices.SortStableFunc(c.input.Skipped, func(a, b Skipped) int { return cmp.Compare(a.Kind, b.Kind) })
	return &c.input, nil
}

// linkUnread tells manifests of the objects beside them that bear on them, and whose kinds berth does not read.
func (c *collector) linkUnread() {
	for _, o := range c.input.Objects {
		if spec := kinds.PodSpec(o.Object); !o.Fact && spec != nil && kube.IsHook(o.Object.GetAnnotations()) {
			o.Configs = slices.DeleteFunc(neededConfigs(spec, o.Object.GetNamespace()), func(ref kube.Ref) bool { return !c.configs[ref] })
		}
	}
}
