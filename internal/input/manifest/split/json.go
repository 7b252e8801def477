package split

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-sched/berth/internal/input/manifest/advice"
	"github.com/berth-sched/berth/internal/input/manifest/jsoncursor"
	"github.com/berth-sched/berth/internal/input/manifest/limits"
	"github.com/berth-sched/berth/internal/input/manifest/yamljson"
)

// newJSONDecoder is as lenient as kubectl, in which a repeated key overrides and bad UTF-8 is replaced.
func newJSONDecoder(r io.Reader) *jsontext.Decoder {
	return jsontext.NewDecoder(r, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

var jsonStart = regexp.MustCompile(`^\s*(\{\s*["}]|\[\s*\{\s*")`)

// isJSON tells JSON from YAML that starts like it. As in kubectl, what fails as JSON is tried as
// YAML, which allows comments, trailing commas and "---"; but what fails as both is reported as JSON.
func isJSON(start []byte) bool {
	if !jsonStart.Match(start) {
		return false
	}
	d := newJSONDecoder(bytes.NewReader(start))
	var err error
	for err == nil {
		err = d.SkipValue()
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return true
	}
	if bytes.Contains(start, []byte("\n---")) {
		return false
	}
	return !yamljson.IsValid(start)
}

// A jsonSplitter checks a stream's syntax and cuts it into documents, and lists into chunks of items.
type jsonSplitter struct {
	Splitter
	source  *File
	decoder *jsontext.Decoder
	window  *window
}

// json returns the line at which it failed.
func (s Splitter) json(f *File, r io.Reader) (int, error) {
	w := &window{source: r, line: 1}
	j := jsonSplitter{Splitter: s, source: f, decoder: newJSONDecoder(w), window: w}
	var err error
	for err == nil {
		err = j.document()
	}
	if errors.Is(err, io.EOF) {
		return 0, nil
	}
	if errors.Is(err, limits.ErrObjectSize) {
		return w.line, limits.ErrObjectSize
	}
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		if inner := errors.Unwrap(err); inner != nil {
			err = inner // The decoder's wrapping of a read error adds nothing.
		}
		return w.line, err
	}
	w.take(min(max(syntax.ByteOffset, w.offset), w.offset+int64(len(w.kept))))
	culprit, _, _ := bytes.Cut(w.kept, []byte{'\n'})
	switch shell := advice.OnShellLine(culprit); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("the JSON ends in the middle of a value; was the file cut short?")
	case strings.Contains(syntax.Err.Error(), "max depth"):
		err = limits.ErrNesting
	case bytes.HasPrefix(w.kept, []byte("==== START logs")):
		err = errors.New(`the logs in "kubectl cluster-info dump" cannot be told from its objects; run it with --output-directory, and pass that folder`)
	case shell != nil:
		err = shell
	case advice.IsElision(culprit):
		err = advice.ErrElision
	default:
		err = fmt.Errorf("not valid JSON: %w", syntax.Err)
	}
	return w.line, err
}

func (j jsonSplitter) document() error {
	j.window.take(j.decoder.InputOffset())
	switch j.decoder.PeekKind() {
	case '[': // As "jq .items" prints.
		if err := j.items(TypeMeta{}); err != nil {
			return err
		}
		return j.tail(TypeMeta{})
	case '{':
		return j.object()
	}
	if _, err := j.decoder.ReadValue(); err != nil {
		return err
	}
	return j.cut(WholeDocument, TypeMeta{})
}

func (j jsonSplitter) object() error {
	if _, err := j.decoder.ReadToken(); err != nil {
		return err
	}
	var meta TypeMeta
	isList := false
	for j.decoder.PeekKind() != '}' {
		token, err := j.decoder.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		if name == "items" && j.decoder.PeekKind() == '[' && meta.MayBeList() {
			isList = true
			if err := j.items(meta); err != nil {
				return err
			}
			continue
		}
		value, err := j.decoder.ReadValue()
		if err != nil {
			return err
		}
		meta.ReadMember(name, &jsoncursor.Cursor{Text: value})
	}
	if _, err := j.decoder.ReadToken(); err != nil {
		return err
	}
	if isList {
		return j.tail(meta)
	}
	return j.cut(WholeDocument, TypeMeta{})
}

func (j jsonSplitter) items(list TypeMeta) error {
	if _, err := j.decoder.ReadToken(); err != nil {
		return err
	}
	j.window.take(j.decoder.InputOffset())
	for j.decoder.PeekKind() != ']' {
		whole := j.decoder.InputOffset()
		if _, err := j.decoder.ReadValue(); err != nil {
			// The items before the broken one may have mistakes of their own.
			_ = j.cutAt(whole, ListItems, list)
			return err
		}
		if j.decoder.InputOffset()-j.window.offset >= int64(j.ChunkSize) {
			if err := j.cut(ListItems, list); err != nil {
				return err
			}
		}
	}
	if err := j.cut(ListItems, list); err != nil {
		return err
	}
	_, err := j.decoder.ReadToken()
	return err
}

func (j jsonSplitter) tail(list TypeMeta) error {
	return j.Emit(Chunk{File: j.source, Line: j.window.line, Role: ListTail, List: list})
}

// cut emits all that was read since the last cut.
func (j jsonSplitter) cut(role Role, list TypeMeta) error {
	return j.cutAt(j.decoder.InputOffset(), role, list)
}

func (j jsonSplitter) cutAt(offset int64, role Role, list TypeMeta) error {
	c := Chunk{File: j.source, Line: j.window.line, Role: role, List: list}
	if text := j.window.take(offset); role == ListItems {
		c.Text = append(append(append(j.spareText(), `{"items":[`...), bytes.TrimPrefix(text, []byte(","))...), "]}"...)
	} else {
		c.Text = bytes.Clone(text)
	}
	return j.Emit(c)
}

// A window keeps what the decoder has read until it is taken, and knows the line at which that starts.
type window struct {
	source io.Reader
	kept   []byte // a part of buffer
	buffer []byte
	offset int64
	line   int
}

func (w *window) Read(p []byte) (int, error) {
	if len(w.kept) > limits.ObjectSize+DefaultChunkSize {
		return 0, limits.ErrObjectSize
	}
	// The decoder copies an unfinished value before each read, so a long value needs few, full reads.
	n, err := io.ReadFull(w.source, p[:min(len(p), DefaultChunkSize)])
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	if len(w.kept)+n > cap(w.kept) {
		w.buffer = slices.Grow(w.buffer[:0], 2*(len(w.kept)+n)+sniffSize)
		w.kept = append(w.buffer, w.kept...)
	}
	w.kept = append(w.kept, p[:n]...)
	return n, err
}

// take forgets the text up to an offset in the stream, and returns it. The next Read overwrites it.
func (w *window) take(offset int64) []byte {
	text := w.kept[:offset-w.offset]
	w.kept, w.offset = w.kept[len(text):], offset
	w.line += bytes.Count(text, []byte{'\n'})
	return text
}
