// Package split finds the input, and cuts each stream of YAML or JSON into chunks that can be decoded in
// parallel. A long list is cut between its items.
package split

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"os"
	"slices"
)

// A Chunk is a part of a stream that can be decoded apart from the rest.
type Chunk struct {
	File *File
	Line int // of the start of Text
	Text []byte
	YAML bool // or else JSON, which is valid
	Role Role
	// List is the type of the list that these items are from, if it stood before them.
	List TypeMeta
	// These say that it was a "...", and not a "---", that cut a document at its start or its end.
	AfterEllipsis, BeforeEllipsis bool
	Err                           error
}

// A Role says what part of a stream a chunk is.
type Role int

// A long list is cut into a head, chunks of items and a tail, each of which is a mapping by itself.
const (
	WholeDocument Role = iota
	ListHead
	ListItems
	ListTail
	EndOfFile // carries the error, if any, that ended the stream
)

// DefaultChunkSize is the ChunkSize for all but tests.
const DefaultChunkSize = 256 << 10

// A Splitter cuts all the input into chunks, in order.
type Splitter struct {
	// The input, as in manifest.Options.
	Cluster   iter.Seq2[[]byte, error]
	Files     []string
	Recursive bool
	Stdin     io.Reader
	Kustomize string

	// ChunkSize is the size in bytes from which a chunk takes no further item of a list.
	ChunkSize int
	// Emit takes each chunk. It returns ErrStopped once nobody wants more.
	Emit func(Chunk) error
	// Spare returns the texts of finished chunks for reuse. Without it, a dump makes its own size in garbage.
	Spare <-chan []byte
}

func (s Splitter) spareText() []byte {
	select {
	case text := <-s.Spare:
		return text[:0]
	default:
		return nil
	}
}

// ClusterFile stands for a live cluster.
func ClusterFile() *File { return &File{Name: "the cluster", Live: true} }

// ErrStopped ends the splitting early.
var ErrStopped = errors.New("reading was stopped")

// Run emits all chunks. Mistakes in the input travel in chunks, so an error is from Cluster or from Emit.
func (s Splitter) Run() error {
	if s.Cluster != nil {
		for page, err := range s.Cluster {
			if err != nil {
				return err
			}
			if err := s.stream(ClusterFile(), bytes.NewReader(page)); err != nil {
				return err
			}
		}
	}
	for i, path := range s.Files {
		if err := s.path(path, slices.Contains(s.Files[:i], "-")); err != nil {
			return err
		}
	}
	if dir := s.Kustomize; dir != "" {
		built, err := kustomize(dir)
		if err != nil {
			return s.fail(&File{Name: dir}, err)
		}
		return s.stream(&File{Name: "<kubectl kustomize " + dir + ">"}, bytes.NewReader(built))
	}
	return nil
}

func (s Splitter) path(path string, stdinIsRead bool) error {
	if path == "-" {
		if stdinIsRead || s.Stdin == nil {
			return s.fail(&File{Name: StdinName}, errors.New("standard input can be read only once, as one of the inputs"))
		}
		return s.stream(&File{Name: StdinName}, s.Stdin)
	}
	files, err := expand(path, s.Recursive)
	if err != nil {
		return s.fail(&File{Name: path}, err)
	}
	for _, f := range files {
		if err := s.readFile(f); err != nil {
			return err
		}
	}
	return nil
}

func (s Splitter) readFile(f *File) error {
	if f.Warning != nil {
		return s.Emit(Chunk{File: f, Role: EndOfFile})
	}
	r, err := os.Open(f.Name)
	if err != nil {
		return s.fail(f, withoutPath(err))
	}
	defer r.Close()
	return s.stream(f, r)
}

func (s Splitter) fail(f *File, err error) error {
	return s.Emit(Chunk{File: f, Role: EndOfFile, Err: err})
}

// stream cuts up one stream. A mistake that ends it travels in its last chunk, and the next stream is still read.
func (s Splitter) stream(f *File, r io.Reader) error {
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
	if errors.Is(err, ErrStopped) {
		return err
	}
	return s.Emit(Chunk{File: f, Line: line, Role: EndOfFile, Err: withoutPath(err)})
}
