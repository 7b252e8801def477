package manifest

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"iter"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/input/atomicfile"
	"github.com/berth-sched/berth/internal/input/manifest/jsoncursor"
	"github.com/berth-sched/berth/internal/input/manifest/split"
	"github.com/berth-sched/berth/internal/input/manifest/yamljson"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// flushSize is how many bytes WriteList gathers before it writes them.
const flushSize = 256 << 10

// A Format is a way to write a List.
type Format int

// The formats.
const (
	YAML Format = iota
	JSON
)

// SaveList replaces a file with a v1 List, whole or not at all. The name's extension chooses JSON
// or else YAML, and a further ".gz" compresses it.
func SaveList(ctx context.Context, path string, objects iter.Seq[kinds.Object]) error {
	format := YAML
	if split.Extension(path) == ".json" {
		format = JSON
	}
	return atomicfile.Write(ctx, path, 0o666, func(w io.Writer) error {
		if !strings.HasSuffix(strings.ToLower(path), ".gz") {
			return WriteList(w, format, objects)
		}
		packed := gzip.NewWriter(w)
		if err := WriteList(packed, format, objects); err != nil {
			return err
		}
		return packed.Close()
	})
}

// WriteList writes a v1 List, one object at a time. It changes none of them.
func WriteList(w io.Writer, format Format, objects iter.Seq[kinds.Object]) error {
	out := []byte("apiVersion: v1\nkind: List\nitems:")
	if format == JSON {
		out = []byte("{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"List\",\n  \"items\": [")
	}
	count := 0
	var compact bytes.Buffer
	encoder := json.NewEncoder(&compact)
	for obj := range objects {
		compact.Reset()
		err := encoder.Encode(withType(obj))
		if err != nil {
			return err
		}
		if format == YAML {
			out = yamljson.AppendYAML(append(out, "\n- "...), &jsoncursor.Cursor{Text: compact.Bytes()}, 2)
		} else if out, err = appendJSONItem(out, compact.Bytes(), count == 0); err != nil {
			return err
		}
		if count++; len(out) >= flushSize {
			if _, err := w.Write(out); err != nil {
				return err
			}
			out = out[:0]
		}
	}
	switch {
	case format == JSON:
		out = append(out, "\n  ]\n}"...)
	case count == 0:
		out = append(out, " []"...)
	}
	_, err := w.Write(append(out, '\n'))
	return err
}

func appendJSONItem(out, item []byte, first bool) ([]byte, error) {
	if !first {
		out = append(out, ',')
	}
	return jsontext.AppendFormat(append(out, "\n    "...), item,
		jsontext.WithIndentPrefix("    "), jsontext.WithIndent("  "), jsontext.AllowDuplicateNames(true))
}

// withType returns obj with its apiVersion and kind, in a shallow copy if it lacks them.
func withType(obj kinds.Object) kinds.Object {
	kind := kinds.Of(obj)
	want := metav1.TypeMeta{APIVersion: kind.APIVersion, Kind: kind.Name}
	if *obj.GetObjectKind().(*metav1.TypeMeta) == want {
		return obj
	}
	typed := kind.New()
	reflect.ValueOf(typed).Elem().Set(reflect.ValueOf(obj).Elem())
	*typed.GetObjectKind().(*metav1.TypeMeta) = want
	return typed
}
