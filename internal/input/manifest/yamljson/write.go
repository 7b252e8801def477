package yamljson

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/berth-sched/berth/internal/input/manifest/jsoncursor"
)

// AppendYAML appends the next JSON value in kubectl's block style, starting where out ends. Going
// through a YAML library's tree costs twenty times as much, which is minutes for a large cluster.
func AppendYAML(out []byte, c *jsoncursor.Cursor, indent int) []byte {
	opening := c.Peek()
	switch {
	case opening == '"':
		return appendYAMLString(out, c.Key())
	case !hasEntries(c):
		return append(out, c.Skip()...)
	}
	c.Open()
	for first := true; c.More(); first = false {
		if !first {
			out = appendLineBreak(out, indent)
		}
		if opening == '[' {
			out = AppendYAML(append(out, "- "...), c, indent+2)
			continue
		}
		out = appendYAMLKey(out, c.Key(), indent)
		switch {
		case !hasEntries(c):
			out = AppendYAML(append(out, ' '), c, indent)
		case c.Peek() == '[':
			out = AppendYAML(appendLineBreak(out, indent), c, indent)
		default:
			out = AppendYAML(appendLineBreak(out, indent+2), c, indent+2)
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

func hasEntries(c *jsoncursor.Cursor) bool {
	if first := c.Peek(); first != '{' && first != '[' {
		return false
	}
	inside := jsoncursor.Cursor{Text: c.Text, At: c.At + 1}
	return inside.More()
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
		letter := 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z'
		hasLetter = hasLetter || letter
		if !letter && (b < '0' || b > '9') && b != '/' && (i == 0 || b != '-' && b != '.' && b != '_' && b != ':') {
			return false
		}
	}
	if _, isLiteral := literalOf(s); isLiteral {
		return false
	}
	// Other readers take more scalars for numbers or times than kubectl does.
	return !jsoncursor.IsNumber(s[0]) || hasLetter && s[0] != '0' && !bytes.ContainsAny(s, ":.")
}
