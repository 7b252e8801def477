package yamljson

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/berth-sched/berth/internal/input/manifest/advice"
	"github.com/berth-sched/berth/internal/input/manifest/limits"
)

// A converter writes YAML as the JSON that kubectl would send for it. It breaks lines where the YAML does.
type converter struct {
	out      []byte
	line     int // of the end of out, counting the text's first as 1
	warnings []LineError
	anchors  Anchors

	depth int
	// expanding holds the aliases that are being written out, and growth counts the bytes that all aliases have added.
	expanding map[*yaml.Node]bool
	growth    int
}

func (c *converter) fail(err error) error { return LineError{c.line, err} }

// moveTo starts new lines up to a node's. What an alias stands for stays on the alias's line.
func (c *converter) moveTo(n *yaml.Node) {
	for ; c.line < n.Line && len(c.expanding) == 0; c.line++ {
		c.out = append(c.out, '\n')
	}
}

func (c *converter) value(n *yaml.Node) error {
	c.moveTo(n)
	if err := c.visit(n); err != nil {
		return err
	}
	c.depth++
	defer func() { c.depth-- }()
	switch n.Kind {
	case yaml.AliasNode:
		return c.expand(n, c.value)
	case yaml.MappingNode:
		return c.mapping(n)
	case yaml.SequenceNode:
		c.out = append(c.out, '[')
		for i, item := range n.Content {
			if i > 0 {
				c.out = append(c.out, ',')
			}
			if err := c.value(item); err != nil {
				return err
			}
		}
		c.out = append(c.out, ']')
		return nil
	}
	return c.scalar(n)
}

// visit checks the limits at a node.
func (c *converter) visit(n *yaml.Node) error {
	if len(c.expanding) > 0 {
		c.growth += len(n.Value) + 4
	}
	switch {
	case c.growth > limits.AliasGrowth:
		return c.fail(limits.ErrAliases)
	case c.depth > limits.Nesting:
		return c.fail(limits.ErrNesting)
	}
	return nil
}

func (c *converter) expand(alias *yaml.Node, use func(*yaml.Node) error) error {
	if c.expanding[alias] {
		return c.fail(fmt.Errorf("the alias *%s is inside its own anchor, so its expansion has no limit", alias.Value))
	}
	c.expanding[alias] = true
	defer delete(c.expanding, alias)
	return use(alias.Alias)
}

func (c *converter) scalar(n *yaml.Node) error {
	tagged := n.Style&yaml.TaggedStyle != 0
	switch {
	case tagged && n.Tag == "!!binary":
		text, err := base64.StdEncoding.DecodeString(n.Value)
		if err != nil {
			return c.fail(errors.New("this !!binary value is not base64"))
		}
		c.out = appendString(c.out, text)
	case n.Style == 0, tagged && slices.Contains([]string{"!!int", "!!float", "!!bool", "!!null"}, n.Tag):
		c.out = appendPlain(c.out, []byte(n.Value))
	default:
		c.out = appendString(c.out, n.Value)
	}
	return nil
}

// A member is an entry of a mapping, written there or merged in through an alias.
type member struct {
	name       string
	key, value *yaml.Node
	via        *yaml.Node // the alias
}

func (c *converter) mapping(n *yaml.Node) error {
	members, err := c.members(nil, n, nil)
	if err != nil {
		return err
	}
	last := make(map[string]int, len(members))
	for i, m := range members {
		if j, repeated := last[m.name]; repeated && members[j].via == nil && len(c.expanding) == 0 {
			c.warnOfOverride(members[j], m)
		}
		last[m.name] = i
	}
	c.out = append(c.out, '{')
	for i, m := range members {
		if last[m.name] != i {
			continue
		}
		if c.out[len(c.out)-1] != '{' {
			c.out = append(c.out, ',')
		}
		if err := c.member(m); err != nil {
			return err
		}
	}
	c.out = append(c.out, '}')
	return nil
}

func (c *converter) member(m member) error {
	write := func(*yaml.Node) error {
		c.moveTo(m.key)
		c.out = append(appendString(c.out, m.name), ':')
		return c.value(m.value)
	}
	if m.via == nil {
		return write(nil)
	}
	c.moveTo(m.via)
	return c.expand(m.via, write)
}

func (c *converter) warnOfOverride(earlier, later member) {
	warning := LineError{later.key.Line, fmt.Errorf("%s: %s", later.name, advice.RepeatedKey)}
	switch {
	case later.via != nil:
		warning = LineError{earlier.key.Line, fmt.Errorf(`%s: as with kubectl, the "<<" below overrides this key; put "<<" first to keep it`, later.name)}
	case later.name == "kind":
		warning.Err = fmt.Errorf(`%w; is a "---" missing between two objects?`, warning.Err)
	}
	c.warnings = append(c.warnings, warning)
}

// members appends a mapping's entries so that, of two with one name, the later counts. kubectl
// applies a merge key where it stands, so it overrides the keys above it, though YAML says otherwise.
func (c *converter) members(list []member, n, via *yaml.Node) ([]member, error) {
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := pair[0], pair[1]
		err := c.visit(key)
		switch {
		case err != nil:
		case key.Kind == yaml.ScalarNode && key.Tag == "!!merge" && key.Value == "<<":
			sources := []*yaml.Node{value}
			if value.Kind == yaml.SequenceNode {
				sources = value.Content
			}
			for i := len(sources) - 1; i >= 0 && err == nil; i-- {
				list, err = c.merge(list, sources[i], via)
			}
		default:
			var name string
			name, err = nameOf(key)
			list = append(list, member{name, key, value, via})
		}
		if err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (c *converter) merge(list []member, source, via *yaml.Node) ([]member, error) {
	c.depth++
	defer func() { c.depth-- }()
	switch {
	case source.Kind == yaml.MappingNode:
		return c.members(list, source, via)
	case source.Kind != yaml.AliasNode || source.Alias.Kind != yaml.MappingNode:
		return nil, LineError{source.Line, errors.New(`"<<" takes a mapping, or a list of mappings`)}
	case via == nil:
		via = source
	}
	err := c.expand(source, func(anchor *yaml.Node) (err error) {
		list, err = c.members(list, anchor, via)
		return err
	})
	return list, err
}

// nameOf returns a key as JSON spells it, where keys are always strings.
func nameOf(key *yaml.Node) (string, error) {
	line := key.Line
	if key.Kind == yaml.AliasNode {
		key = key.Alias
	}
	if key.Kind != yaml.ScalarNode {
		// YAML takes {{ .Values.x }} for a mapping whose key is a mapping.
		return "", LineError{line, errors.New("this looks like " + advice.Template)}
	}
	if literal, ok := keyLiteralOf([]byte(key.Value)); ok && key.Style == 0 {
		if literal == "null" {
			return "", LineError{line, errors.New("a key cannot be empty or null")}
		}
		return literal, nil
	}
	return key.Value, nil
}
