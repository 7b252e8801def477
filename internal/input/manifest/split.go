package manifest

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
)

// A chunk is a part of a stream that can be decoded apart from the rest.
type chunk struct {
	file *file
	line int // of the start of text
	text []byte
	yaml bool
	role role
	// list is the type of the list that these items are from, if it stood before them.
	list typeMeta
	err  error
}

// A long list is cut into a head, runs of items and a tail, each of which is a mapping by itself.
type role int

const (
	wholeDocument role = iota
	listHead
	listItems
	listTail
	endOfFile // carries the error, if any, that ended the stream
)

// chunkSize is the size at which a run of items is cut off.
const chunkSize = 256 << 10

// A splitter cuts all the input into chunks, in order.
type splitter struct {
	opts Options
	// emit fails with errStopped once nobody wants more.
	emit    func(chunk) error
	runSize int
	// spare has the texts of chunks that have been collected. Without it, a dump makes its own size in garbage.
	spare chan []byte
}

func (s splitter) spareText() []byte {
	select {
	case text := <-s.spare:
		return text[:0]
	default:
		return nil
	}
}

var errStopped = errors.New("reading was stopped")

func (s splitter) all() error {
	if s.opts.Cluster != nil {
		for page, err := range s.opts.Cluster {
			if err != nil {
				return err
			}
			if err := s.stream(&file{name: "the cluster", live: true}, bytes.NewReader(page)); err != nil {
				return err
			}
		}
	}
	for i, path := range s.opts.Files {
		if err := s.path(path, slices.Contains(s.opts.Files[:i], "-")); err != nil {
			return err
		}
	}
	if dir := s.opts.Kustomize; dir != "" {
		built, err := kustomize(dir)
		if err != nil {
			return s.fail(&file{name: dir}, err)
		}
		return s.stream(&file{name: "<kubectl kustomize " + dir + ">"}, bytes.NewReader(built))
	}
	return nil
}

func (s splitter) path(path string, stdinIsRead bool) error {
	if path == "-" {
		if stdinIsRead || s.opts.Stdin == nil {
			return s.fail(&file{name: stdinName}, errors.New("standard input can be read only once, as one of the inputs"))
		}
		return s.stream(&file{name: stdinName}, s.opts.Stdin)
	}
	files, err := expand(path, s.opts.Recursive)
	if err != nil {
		return s.fail(&file{name: path}, err)
	}
	for _, f := range files {
		if err := s.file(f); err != nil {
			return err
		}
	}
	return nil
}

func (s splitter) file(f *file) error {
	r, err := os.Open(f.name)
	if err != nil {
		return s.fail(f, withoutPath(err))
	}
	defer r.Close()
	return s.stream(f, r)
}

func (s splitter) fail(f *file, err error) error {
	return s.emit(chunk{file: f, role: endOfFile, err: err})
}

// stream cuts up one stream. A mistake that ends it travels in its last chunk, and the next stream is still read.
func (s splitter) stream(f *file, r io.Reader) error {
	text, start, err := asText(r)
	if err != nil {
		return s.fail(f, withoutPath(err))
	}
	line := 1
	switch err = recogniseOtherFormat(start); {
	case err != nil:
	case isJSON(start):
		line, err = s.json(f, text)
	default:
		line, err = s.yaml(f, text)
	}
	if errors.Is(err, errStopped) {
		return err
	}
	return s.emit(chunk{file: f, line: line, role: endOfFile, err: withoutPath(err)})
}
