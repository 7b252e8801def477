package manifest

import (
	"bytes"
	"reflect"
	"testing"
	"unicode/utf8"

	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/internal/input/manifest/split"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// FuzzWrittenTextReadsBack holds the writers to berth's reader and to kubectl's.
func FuzzWrittenTextReadsBack(f *testing.F) {
	for _, text := range []string{"", "yes", "1e3", "0o7", "a: b", "- a", " a", "a\nb\n", "#", "\u2028", "\x1b[31m", "<<", "null", "1:30", "2001-01-01", "\ufeff", "\u0085"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			return
		}
		var node v1.Node
		node.Name, node.UID, node.Annotations, node.Finalizers = "a", "1", map[string]string{text: text}, []string{text}
		for _, format := range []Format{YAML, JSON} {
			var written bytes.Buffer
			if err := WriteList(&written, format, func(yield func(kinds.Object) bool) { yield(&node) }); err != nil {
				t.Fatal(err)
			}
			input, err := readText(t, written.Bytes(), split.DefaultChunkSize)
			if err != nil || !reflect.DeepEqual(input.Objects[0].Object.(*v1.Node).ObjectMeta, node.ObjectMeta) {
				t.Fatalf("berth does not read back (%v):\n%s", err, &written)
			}
			var list v1.NodeList
			if err := yaml.Unmarshal(written.Bytes(), &list); format == YAML && (err != nil || !reflect.DeepEqual(list.Items[0].ObjectMeta, node.ObjectMeta)) {
				t.Fatalf("kubectl does not read back (%v):\n%s", err, &written)
			}
		}
	})
}
