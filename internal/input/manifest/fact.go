package manifest

import (
	"errors"

	"github.com/berth-sched/berth/internal/input/manifest/decode"
	"github.com/berth-sched/berth/internal/input/manifest/split"
)

// A FactReader reads the objects of a watch, one at a time, as Read does those of a list. They share what they
// repeat. It is not safe for concurrent use.
type FactReader struct{ parser parser }

// NewFactReader returns a FactReader that has read nothing.
func NewFactReader() *FactReader { return &FactReader{parser{decoder: decode.NewDecoder()}} }

// Read takes the valid JSON of one object.
func (r *FactReader) Read(text []byte) (*Object, error) {
	entries := r.parser.parse(split.Chunk{File: split.ClusterFile(), Text: text}, nil).entries
	switch {
	case len(entries) == 1 && len(entries[0].errs) > 0:
		return nil, entries[0].errs
	case len(entries) != 1 || entries[0].object == nil:
		return nil, errors.New("it is not one object of a kind that berth reads")
	}
	return entries[0].object, nil
}
