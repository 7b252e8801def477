// Package yamljson converts between YAML and JSON as kubectl does. The JSON that it makes keeps the lines of
// the YAML, so that a mistake that is found later can be reported at its line in the file.
package yamljson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Anchors are the values that aliases can refer to, by name.
type Anchors map[string]*yaml.Node

// A Result is YAML that has been converted.
type Result struct {
	JSON     []byte // one value for each document
	Warnings []LineError
	Anchors  Anchors // those that the text defines
}

// IsValid reports whether a text parses as YAML.
func IsValid(text []byte) bool {
	_, err := parse(text)
	return err == nil
}

// parse parses every document of a text.
func parse(text []byte) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		roots = append(roots, document.Content...)
	}
}

// ToJSON converts a text. If that is a part of a long list, earlier holds the anchors of the parts before it.
// The error is a [LineError].
func ToJSON(text []byte, earlier Anchors) (*Result, error) {
	c := &converter{line: 1, expanding: map[*yaml.Node]bool{}, anchors: Anchors{}}
	prelude := preludeFor(text, earlier)
	roots, err := parse(slices.Concat(prelude, text))
	if err != nil {
		return nil, explainSyntax(prelude, text, err)
	}
	if prelude != nil {
		placeholders := roots[0].Content[1].Content
		roots[0].Content = roots[0].Content[2:]
		for _, placeholder := range placeholders {
			*placeholder = *earlier[placeholder.Anchor]
		}
	}
	tags := bareTags(text)
	for _, root := range roots {
		c.prepare(root, bytes.Count(prelude, []byte{'\n'}), tags)
		if err := c.value(root); err != nil {
			return nil, err
		}
		c.out = append(c.out, ' ')
	}
	return &Result{JSON: c.out, Warnings: c.warnings, Anchors: c.anchors}, nil
}

var aliasName = regexp.MustCompile(`\*([\w-]+)`)

// UsedBy returns the anchors that a text may refer to.
func (a Anchors) UsedBy(text []byte) Anchors {
	if len(a) == 0 {
		return nil
	}
	used := Anchors{}
	for _, match := range aliasName.FindAllSubmatch(text, -1) {
		if anchor := a[string(match[1])]; anchor != nil {
			used[anchor.Anchor] = anchor
		}
	}
	return used
}

// preludeFor returns a line that defines a placeholder for each earlier anchor that the text may use,
// since the parser knows only the anchors that it has seen. PyYAML's lists share anchors between items.
func preludeFor(text []byte, earlier Anchors) []byte {
	names := slices.Sorted(maps.Keys(earlier.UsedBy(text)))
	if len(names) == 0 {
		return nil
	}
	return fmt.Appendf(nil, "anchors: [&%s 0]\n", strings.Join(names, " 0, &"))
}

// prepare notes a tree's anchors, restores its bare tags, and takes the prelude out of its line numbers.
func (c *converter) prepare(n *yaml.Node, preludeLines int, tags map[position]bool) {
	n.Line -= preludeLines
	if n.Kind == yaml.ScalarNode && n.Style == 0 && n.Value != "<<" && tags[position{n.Line, n.Column}] {
		n.Style = yaml.DoubleQuotedStyle
	}
	if n.Anchor != "" {
		c.anchors[n.Anchor] = n
	}
	for _, child := range n.Content {
		c.prepare(child, preludeLines, tags)
	}
}

type position struct{ line, column int }

// LineBreaks are the characters at which the YAML parser ends a line.
const LineBreaks = "\n\r\u0085\u2028\u2029"

var bareTag = regexp.MustCompile(`(&[\w-]+\s+)?!([\s` + LineBreaks + `]|$)`)

// bareTags returns where a value may start with the tag "!". That makes it a string for kubectl, and the parser drops it.
func bareTags(text []byte) map[position]bool {
	if bytes.IndexByte(text, '!') < 0 {
		return nil
	}
	tags, at, offset := map[position]bool{}, position{1, 1}, 0
	for _, match := range bareTag.FindAllIndex(text, -1) {
		for _, r := range strings.ReplaceAll(string(text[offset:match[0]]), "\r\n", "\n") {
			if at.column++; strings.ContainsRune(LineBreaks, r) {
				at = position{at.line + 1, 1}
			}
		}
		tags[at], offset = true, match[0]
	}
	return tags
}
