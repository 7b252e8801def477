package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

// errUnknownAnchor may only mean that the anchor is in an earlier chunk of the same list.
var errUnknownAnchor = errors.New("this alias has no anchor before it in its document")

// convertYAML turns a chunk into JSON. earlier holds the anchors of the list's chunks before it.
// Its errors are lineErrors.
func convertYAML(text []byte, earlier map[string]*yaml.Node) (*converter, error) {
	c := &converter{line: 1, expanding: map[*yaml.Node]bool{}, anchors: map[string]*yaml.Node{}}
	prelude := preludeFor(text, earlier)
	roots, err := parseYAML(slices.Concat(prelude, text))
	if err != nil {
		return nil, explainSyntax(prelude, text, err)
	}
	if prelude != nil {
		standIns := roots[0].Content[1].Content
		roots[0].Content = roots[0].Content[2:]
		for _, standIn := range standIns {
			*standIn = *earlier[standIn.Anchor]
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
	return c, nil
}

var aliasName = regexp.MustCompile(`\*([\w-]+)`)

// anchorsUsed returns those of the earlier anchors that a text may refer to.
func anchorsUsed(text []byte, earlier map[string]*yaml.Node) map[string]*yaml.Node {
	if len(earlier) == 0 {
		return nil
	}
	used := map[string]*yaml.Node{}
	for _, match := range aliasName.FindAllSubmatch(text, -1) {
		if anchor := earlier[string(match[1])]; anchor != nil {
			used[anchor.Anchor] = anchor
		}
	}
	return used
}

// preludeFor returns a line that defines a stand-in for each earlier anchor that the text may use,
// since the parser knows only the anchors that it has seen. PyYAML's lists share anchors between items.
func preludeFor(text []byte, earlier map[string]*yaml.Node) []byte {
	names := slices.Sorted(maps.Keys(anchorsUsed(text, earlier)))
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

var (
	parserPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	templateLine = regexp.MustCompile(`^[^#"']*\{\{`)
)

// explainSyntax finds the line of a syntax error, and its usual cause. The parser often names the
// line at which the enclosing block starts; the culprit is the first line with which it fails alike.
func explainSyntax(prelude, text []byte, err error) error {
	reason := parserPrefix.ReplaceAllString(err.Error(), "")
	ends := []int{0}
	for line := range bytes.Lines(text) {
		ends = append(ends, ends[len(ends)-1]+len(line))
	}
	line := 1 + sort.Search(len(ends)-2, func(i int) bool {
		_, prefixErr := parseYAML(slices.Concat(prelude, text[:ends[i+1]]))
		return prefixErr != nil && prefixErr.Error() == err.Error()
	})
	lineAt := func(n int) []byte { return text[ends[max(n-1, 0)]:ends[n]] }
	culprit := lineAt(line)
	indentation := culprit[:len(culprit)-len(bytes.TrimLeft(culprit, " \t-"))]

	switch {
	case strings.Contains(reason, "max depth"):
		return lineError{line, errNesting}
	case strings.HasPrefix(reason, "unknown anchor"):
		return lineError{line, errUnknownAnchor}
	case templateLine.Match(culprit):
		return lineError{line, errors.New("this is " + adviceOnTemplate)}
	case templateLine.Match(lineAt(line - 1)):
		return lineError{line - 1, errors.New("this is " + adviceOnTemplate)}
	case bytes.ContainsRune(indentation, '\t'):
		reason = "a tab in the indentation; YAML takes only spaces"
	case bytes.HasPrefix(culprit, []byte("<<<<<<<")) || bytes.HasPrefix(lineAt(line-1), []byte("<<<<<<<")):
		reason = "a merge conflict that was never resolved"
	case bytes.HasPrefix(culprit, []byte("```")):
		reason = "a Markdown fence; remove this line"
	case bytes.ContainsRune(culprit, '\u00a0') || bytes.ContainsRune(lineAt(line-1), '\u00a0'):
		reason = "a no-break space on this line or the one above, as pasting from a web page leaves; YAML needs a plain space"
	case strings.Contains(reason, "UTF-8"):
		reason = "the text is not UTF-8; save the file in that encoding"
	case strings.Contains(reason, "end of stream"):
		reason = "a quote that is never closed"
	case strings.HasPrefix(reason, "mapping values are not allowed"):
		reason += `; is this line indented too far, a ":" missing above it, or a value with ": " not in quotes?`
	case strings.HasPrefix(reason, "did not find expected key"), strings.Contains(reason, "'-' indicator"), strings.Contains(reason, "document start"):
		reason += "; does this line's indentation match that of its neighbours?"
	}
	return lineError{line, errors.New("not valid YAML: " + reason)}
}
