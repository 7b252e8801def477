// Package jsoncursor walks JSON text that is known to be valid, without allocating.
package jsoncursor

import (
	"bytes"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// A Cursor is a position in JSON text. It checks nothing, and may panic if the text is not valid.
type Cursor struct {
	Text []byte
	At   int
}

// Peek moves to the next token and returns its first byte, or 0 at the end.
func (c *Cursor) Peek() byte {
	for i := c.At; i < len(c.Text); i++ {
		if b := c.Text[i]; b > ' ' && b != ',' && b != ':' {
			c.At = i
			return b
		}
	}
	c.At = len(c.Text)
	return 0
}

// Open enters an object or array.
func (c *Cursor) Open() {
	c.Peek()
	c.At++
}

// More moves to the next entry of the open object or array, or leaves it if there is none.
func (c *Cursor) More() bool {
	if b := c.Peek(); b == '}' || b == ']' {
		c.At++
		return false
	}
	return true
}

// Key reads a member's name or any other string. The result may be part of the text.
func (c *Cursor) Key() []byte {
	raw := c.Skip()
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	unquoted, _ := jsontext.AppendUnquote(nil, raw) // It fails only on invalid UTF-8, which it replaces.
	return unquoted
}

// OptionalString reads a value, and returns it if it is a string.
func (c *Cursor) OptionalString() string {
	if c.Peek() == '"' {
		return string(c.Key())
	}
	c.Skip()
	return ""
}

// Skip reads a value and returns its text.
func (c *Cursor) Skip() []byte {
	first := c.Peek()
	text, start := c.Text, c.At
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
	c.At = i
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

// Enter moves to the value of the named member or numbered element, and returns where that entry starts.
func (c *Cursor) Enter(step string) (offset int, found bool) {
	switch c.Peek() {
	case '{':
		for c.Open(); c.More(); c.Skip() {
			if start := c.At; string(c.Key()) == step {
				return start, true
			}
		}
	case '[':
		c.Open()
		for i := 0; c.More(); i++ {
			if strconv.Itoa(i) == step {
				return c.At, true
			}
			c.Skip()
		}
	}
	return 0, false
}

// IsNumber reports whether a value that starts with this byte is a number.
func IsNumber(first byte) bool { return first == '-' || '0' <= first && first <= '9' }
