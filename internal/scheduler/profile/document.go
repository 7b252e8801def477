package profile

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// A document is a configuration file: as JSON to decode, and as a tree that knows its lines.
type document struct {
	name string
	json []byte
	root yamlv3.Node
}

func newDocument(name string, data []byte) (*document, error) {
	d := &document{name: name}
	var err error
	if d.json, err = yaml.YAMLToJSONStrict(data); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	documents := yamlv3.NewDecoder(bytes.NewReader(data))
	if documents.Decode(&d.root) != nil || d.root.Content[0].Kind != yamlv3.MappingNode {
		return nil, fmt.Errorf("%s: holds no %s", name, kind)
	}
	var next yamlv3.Node
	if documents.Decode(&next) == nil && len(next.Content[0].Content) > 0 {
		return nil, fmt.Errorf("%s:%d: a second document: the file must hold one %s", name, next.Content[0].Line, kind)
	}
	return d, nil
}

// locate puts the file, line, object and field before a message. A field that
// was not written gets the line of the nearest one around it.
func (d *document) locate(path, message string) string {
	node := d.root.Content[0]
	line := node.Line
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return strings.ContainsRune(".[]", r) }) {
		var at *yamlv3.Node
		if at, node = child(node, step); node == nil {
			break
		}
		line = at.Line
	}
	return fmt.Sprintf("%s:%d: %s: %s: %s", d.name, line, kind, path, message)
}

func child(parent *yamlv3.Node, step string) (key, value *yamlv3.Node) {
	if i, err := strconv.Atoi(step); err == nil && parent.Kind == yamlv3.SequenceNode && i >= 0 && i < len(parent.Content) {
		return parent.Content[i], parent.Content[i]
	}
	for i := 0; parent.Kind == yamlv3.MappingNode && i+1 < len(parent.Content); i += 2 {
		if parent.Content[i].Value == step {
			return parent.Content[i], parent.Content[i+1]
		}
	}
	return nil, nil
}

// decode is as strict as kube-scheduler. It reports whether the target is fit to be read.
func (r *resolver) decode(path *field.Path, data []byte, target any) bool {
	below := func(name string) *field.Path {
		if path == nil {
			return field.NewPath(name)
		}
		return path.Child(name)
	}
	unknown, err := json.UnmarshalStrict(data, target)
	if err != nil {
		// The decoder's type for this error is not exported, so its text is all that names the field.
		at, detail := below("*"), strings.TrimPrefix(err.Error(), "json: ")
		if found, rest, ok := strings.Cut(detail, " into Go struct field "); ok {
			where, want, _ := strings.Cut(rest, " of type ")
			_, where, _ = strings.Cut(where, ".")
			at, detail = below(where), fmt.Sprintf("is %s, not %s", strings.TrimPrefix(found, "cannot unmarshal "), want)
		}
		r.fail(field.TypeInvalid(at, field.OmitValueType{}, detail))
		return false
	}
	for _, err := range unknown {
		if named, ok := errors.AsType[json.FieldError](err); ok {
			r.fail(field.Forbidden(below(named.FieldPath()), "unknown field"))
		}
	}
	return true
}
