package validation

import (
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// A fieldPath is a [field.Path] that stays on the stack. Every field that is checked needs a path, and hardly any is reported.
type fieldPath struct {
	parent *fieldPath
	// The last step is these fields, or else a key, or else an index.
	names []string
	key   string
	index int
}

const noIndex = -1

var (
	root *fieldPath

	metadataPath = root.Child("metadata")
	specPath     = root.Child("spec")
	statusPath   = root.Child("status")
	templatePath = specPath.Child("template")
)

// Child is the path of a field, or of fields within each other.
func (p *fieldPath) Child(names ...string) *fieldPath { return &fieldPath{parent: p, names: names} }

// Key is the path of an entry of a map.
func (p *fieldPath) Key(key string) *fieldPath {
	return &fieldPath{parent: p, key: key, index: noIndex}
}

// Index is the path of an element of a list.
func (p *fieldPath) Index(i int) *fieldPath { return &fieldPath{parent: p, index: i} }

// build returns the path for an error. It copies the text, because keeping any part of p would move all paths to the heap.
func (p *fieldPath) build() *field.Path { return field.NewPath(string(p.appendTo(nil))) }

func (p *fieldPath) appendTo(text []byte) []byte {
	if p == root {
		return text
	}
	text = p.parent.appendTo(text)
	switch {
	case len(p.names) > 0:
		for _, name := range p.names {
			if len(text) > 0 {
				text = append(text, '.')
			}
			text = append(text, name...)
		}
		return text
	case p.index == noIndex:
		return append(append(append(text, '['), p.key...), ']')
	}
	return append(strconv.AppendInt(append(text, '['), int64(p.index), 10), ']')
}
