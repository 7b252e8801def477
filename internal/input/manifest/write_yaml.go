package manifest

import (
	"bytes"
	"slices"
	"strconv"
)

// appendYAML appends the next JSON value in kubectl's block style, starting where out ends. Going
// through a YAML library's tree costs twenty times as much, which is minutes for a large cluster.
func appendYAML(out []byte, c *cursor, indent int) []byte {
	opening := c.peek()
	switch {
	case opening == '"':
		return appendYAMLString(out, c.key())
	case !hasEntries(c):
		return append(out, c.skip()...)
	}
	c.open()
	for first := true; c.more(); first = false {
		if !first {
			out = appendLineBreak(out, indent)
		}
		if opening == '[' {
			out = appendYAML(append(out, "- "...), c, indent+2)
			continue
		}
		out = appendYAMLKey(out, c.key(), indent)
		switch {
		case !hasEntries(c):
			out = appendYAML(append(out, ' '), c, indent)
		case c.peek() == '[':
			out = appendYAML(appendLineBreak(out, indent), c, indent)
		default:
			out = appendYAML(appendLineBreak(out, indent+2), c, indent+2)
		}
	}
	return out
}

func appendYAMLKey(out, key []byte, indent int) []byte {
	const longestPlainKey = 1000 // YAML looks no further than 1024 characters for the colon.
	start := len(out)
	if out = appendYAMLString(out, key); len(out)-start > longestPlainKey {
		out = appendLineBreak(slices.Insert(out, start, '?', ' '), indent)
	}
	return append(out, ':')
}

func hasEntries(c *cursor) bool {
	if first := c.peek(); first != '{' && first != '[' {
		return false
	}
	inside := cursor{text: c.text, at: c.at + 1}
	return inside.more()
}

func appendLineBreak(out []byte, indent int) []byte {
	out = append(out, '\n')
	for range indent {
		out = append(out, ' ')
	}
	return out
}

// appendYAMLString quotes all but what every YAML reader takes for a string. Go's escapes are YAML's too.
func appendYAMLString(out, s []byte) []byte {
	if isPlainString(s) {
		return append(out, s...)
	}
	return strconv.AppendQuote(out, string(s))
}

func isPlainString(s []byte) bool {
	if len(s) == 0 || s[len(s)-1] == ':' {
		return false
	}
	hasLetter := false
	for i, b := range s {
		hasLetter = hasLetter || isLetter(b)
		if !isLetter(b) && (b < '0' || b > '9') && b != '/' && (i == 0 || b != '-' && b != '.' && b != '_' && b != ':') {
			return false
		}
	}
	if _, isLiteral := literalOf(s); isLiteral {
		return false
	}
	// Other readers take more for numbers than kubectl does, and some of it for times.
	return !isNumber(s[0]) || hasLetter && s[0] != '0' && !bytes.ContainsAny(s, ":.")
}
