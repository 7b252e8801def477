package manifest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"reflect"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/internal/atomicfile"
	"github.com/berth-sched/berth/internal/kinds"
)

// A Format is a way to write objects.
type Format string

// The formats.
const (
	YAML Format = "yaml"
	JSON Format = "json"
)

// SaveList replaces the file with a v1 List, all at once: JSON if its name ends in .json, and otherwise YAML.
func SaveList(ctx context.Context, path string, objects iter.Seq[kinds.Object]) error {
	format := YAML
	if strings.EqualFold(filepath.Ext(path), ".json") {
		format = JSON
	}
	return atomicfile.Write(ctx, path, 0o644, func(w io.Writer) error { return WriteList(w, format, objects) })
}

// WriteList writes a v1 List, one object at a time.
func WriteList(w io.Writer, format Format, objects iter.Seq[kinds.Object]) error {
	head, first, next, empty, tail := "apiVersion: v1\nkind: List\nitems:", "\n- ", "\n- ", " []", "\n"
	if format == JSON {
		head, first, next, empty, tail = "{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"List\",\n  \"items\": [", "\n    ", ",\n    ", "", "\n  ]\n}\n"
	}
	out := bufio.NewWriterSize(w, 1<<16)
	fmt.Fprint(out, head)
	for obj := range objects {
		item, err := marshalItem(withType(obj), format)
		if err == nil {
			_, err = fmt.Fprintf(out, "%s%s", first, item)
		}
		if err != nil {
			return err
		}
		first, empty = next, ""
	}
	fmt.Fprint(out, empty, tail)
	return out.Flush()
}

func marshalItem(obj kinds.Object, format Format) ([]byte, error) {
	if format == JSON {
		return json.MarshalIndent(obj, "    ", "  ")
	}
	text, err := yaml.Marshal(obj)
	return bytes.ReplaceAll(bytes.TrimSuffix(text, []byte("\n")), []byte("\n"), []byte("\n  ")), err
}

// withType fills in apiVersion and kind on a shallow copy, since the object may be shared.
func withType(obj kinds.Object) kinds.Object {
	kind := kinds.Of(obj)
	typed := kind.New()
	reflect.ValueOf(typed).Elem().Set(reflect.ValueOf(obj).Elem())
	typed.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind())
	return typed
}
