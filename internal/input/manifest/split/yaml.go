package split

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"

	"github.com/berth-sched/berth/internal/input/manifest/jsoncursor"
	"github.com/berth-sched/berth/internal/input/manifest/limits"
	"github.com/berth-sched/berth/internal/input/manifest/yamljson"
)

// A yamlSplitter cuts a stream into documents at "---" and "...", and a long list into chunks of items
// at the dashes under its "items:". It looks only at how lines start. Should it ever cut inside a
// quoted string, neither part parses, so the result is an error and never another reading.
type yamlSplitter struct {
	Splitter
	source *File

	text       []byte // read and not yet emitted
	line       int    // at which text starts
	hasContent bool
	documents  int
	// As in Chunk, for the document that is being read.
	afterEllipsis, beforeEllipsis bool

	place      place
	itemsKey   int // the offset in text of the "items:" line
	itemIndent int
	isCut      bool // part of this document has been emitted
	list       TypeMeta
}

type place int

const (
	outsideItems place = iota
	afterItemsKey
	amongItems
)

// yaml returns the line at which it failed.
func (s Splitter) yaml(f *File, r *bufio.Reader) (int, error) {
	y := yamlSplitter{Splitter: s, source: f, line: 1}
	for atLineStart := true; ; {
		line, readErr := r.ReadSlice('\n')
		if atLineStart {
			var err error
			// "cat" leaves each file's byte-order mark in the middle.
			if line, err = y.startLine(bytes.TrimPrefix(line, []byte(byteOrderMark))); err != nil {
				return y.line, err
			}
		}
		y.text = append(y.text, line...)
		atLineStart = readErr == nil
		switch {
		case len(y.text) > limits.ObjectSize+DefaultChunkSize:
			return y.line, limits.ErrObjectSize
		case errors.Is(readErr, io.EOF):
			return y.line, y.endDocument()
		case readErr != nil && !errors.Is(readErr, bufio.ErrBufferFull):
			return y.line, readErr
		}
	}
}

// startLine makes any cut that belongs before a line, and returns what to keep of the line.
func (y *yamlSplitter) startLine(line []byte) ([]byte, error) {
	if hasMarker(line, "---") || hasMarker(line, "...") {
		y.beforeEllipsis = line[0] == '.'
		err := y.endDocument()
		y.afterEllipsis, y.beforeEllipsis = y.beforeEllipsis, false
		if y.hasContent = !isBlank(line[3:]); y.hasContent {
			return line, err
		}
		return bytes.TrimLeft(line[3:], " \t"), err
	}
	content := bytes.TrimLeft(line, " ")
	indent := len(line) - len(content)
	if isBlank(content) {
		return line, nil
	}
	if !y.hasContent && line[0] == '%' {
		return append([]byte("#"), line...), nil // A directive, such as %YAML.
	}
	y.hasContent = true

	isItem := hasMarker(content, "-")
	switch {
	case y.place == afterItemsKey && isItem:
		y.place, y.itemIndent = amongItems, indent
	case y.place == amongItems && isItem && indent == y.itemIndent:
		if len(y.text) >= y.ChunkSize {
			return line, y.cutItems()
		}
	case y.place == amongItems && (indent > 0 || !isLetter(line[0])):
	case y.place == amongItems && y.isCut:
		y.place = outsideItems
		return line, y.cutItems()
	case !y.isCut && hasMarker(line, "items:") && isBlank(line[len("items:"):]):
		y.place, y.itemsKey = afterItemsKey, len(y.text)
	default:
		y.place = outsideItems
	}
	return line, nil
}

func hasMarker(line []byte, marker string) bool {
	n := len(marker)
	return len(line) >= n && string(line[:n]) == marker && (len(line) == n || line[n] <= ' ')
}

func isBlank(line []byte) bool {
	for _, b := range line {
		if b != ' ' && b != '\t' && b != '\r' && b != '\n' {
			// The parser also ends a comment at a carriage return, as in a file with no other line ends.
			return b == '#' && !bytes.ContainsAny(bytes.TrimRight(line, "\r\n"), yamljson.LineBreaks)
		}
	}
	return true
}

func isLetter(b byte) bool { return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' }

var typeLine = regexp.MustCompile(`(?m)^(kind|apiVersion): +([\w./]+)\s*$`)

// cutItems emits the items so far under an "items:" of their own, after the head if they are the first.
func (y *yamlSplitter) cutItems() error {
	if y.isCut {
		return y.cut(ListItems, "items:\n", len(y.text))
	}
	y.isCut = true
	for _, match := range typeLine.FindAllSubmatch(y.text[:y.itemsKey], -1) {
		y.list.ReadMember(string(match[1]), &jsoncursor.Cursor{Text: []byte(`"` + string(match[2]) + `"`)})
	}
	if err := y.cut(ListHead, "", y.itemsKey); err != nil {
		return err
	}
	return y.cut(ListItems, "", len(y.text))
}

func (y *yamlSplitter) endDocument() (err error) {
	if y.isCut && y.place == amongItems {
		err = y.cutItems()
	}
	switch y.documents++; {
	case err != nil:
	case y.documents > limits.Objects:
		err = limits.ErrObjects
	case y.isCut:
		err = y.cut(ListTail, "", len(y.text))
	case y.hasContent:
		err = y.cut(WholeDocument, "", len(y.text))
	default:
		y.drop(len(y.text))
	}
	y.place, y.isCut, y.list = outsideItems, false, TypeMeta{}
	return err
}

// cut emits the first n bytes of text, after a prefix of at most one line.
func (y *yamlSplitter) cut(role Role, prefix string, n int) error {
	c := Chunk{File: y.source, Line: y.line, Text: slices.Concat([]byte(prefix), y.text[:n]), YAML: true, Role: role, List: y.list}
	if role == WholeDocument {
		c.AfterEllipsis, c.BeforeEllipsis = y.afterEllipsis, y.beforeEllipsis
	}
	if prefix != "" {
		c.Line--
	}
	y.drop(n)
	return y.Emit(c)
}

func (y *yamlSplitter) drop(n int) {
	y.line += bytes.Count(y.text[:n], []byte{'\n'})
	y.text = append(y.text[:0], y.text[n:]...)
}
