package manifest

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// A cursor walks JSON text without allocating. It checks nothing: the text must be valid, as it is
// once the splitter has passed it or the YAML converter has written it.
type cursor struct {
	text []byte
	at   int
}

// peek moves to the next token and returns its first byte, or 0 at the end.
func (c *cursor) peek() byte {
	for i := c.at; i < len(c.text); i++ {
		if b := c.text[i]; b > ' ' && b != ',' && b != ':' {
			c.at = i
			return b
		}
	}
	c.at = len(c.text)
	return 0
}

// open enters an object or array.
func (c *cursor) open() {
	c.peek()
	c.at++
}

// more moves to the next entry of the open object or array, or leaves it if there is none.
func (c *cursor) more() bool {
	if b := c.peek(); b == '}' || b == ']' {
		c.at++
		return false
	}
	return true
}

// key reads a member's name or any other string. The result may be part of the text.
func (c *cursor) key() []byte {
	raw := c.skip()
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	unquoted, _ := jsontext.AppendUnquote(nil, raw) // It fails only on invalid UTF-8, which it replaces.
	return unquoted
}

// optionalString reads a value, and returns it if it is a string.
func (c *cursor) optionalString() string {
	if c.peek() == '"' {
		return string(c.key())
	}
	c.skip()
	return ""
}

// skip reads a value and returns its text.
func (c *cursor) skip() []byte {
	first := c.peek()
	text, start := c.text, c.at
	i := start + 1
	switch first {
	case '"':
		i = endOfString(text, i)
	case '{', '[':
		for depth := 1; depth > 0; {
			for !structural[text[i]] {
				i++
			}
			switch i++; text[i-1] {
			case '"':
				i = endOfString(text, i)
			case '{', '[':
				depth++
			default:
				depth--
			}
		}
	default:
		for i < len(text) && text[i] > ' ' && text[i] != ',' && !structural[text[i]] {
			i++
		}
	}
	c.at = i
	return text[start:i]
}

var structural = [256]bool{'"': true, '{': true, '}': true, '[': true, ']': true}

// endOfString returns the offset past the quote that closes the string whose content starts at i.
func endOfString(text []byte, i int) int {
	for ; text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return i + 1
}
