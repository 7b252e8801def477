package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/testing/benchload"
)

var seedTexts = []string{
	"a: yes\nb: 0644\nc: 1e3\nd: 0x1f\ne: 1_000\nf: ~\ng: '1'\nh: 2001-01-01\ni: .5\nj: 1:30\n",
	"base: &b {x: 1, y: 2}\nfirst: {<<: *b, x: 3}\nlast: {x: 3, <<: *b}\nboth: {<<: [*b, {z: 1, x: 9}]}\n",
	"text: |\n  one\n  --- not a marker\nfolded: >-\n  a\n  b\nbinary: !!binary aGk=\nn: !!str 1\né: [é, ! 1, &a ! ~, 2]\n",
	"items:\n- &n\n  metadata: {name: a}\n- <<: *n\n  metadata: {name: b}\napiVersion: v1\nkind: NodeList\n",
	"apiVersion: v1\nkind: List\nitems:\n  - apiVersion: v1\n    kind: Node\n    metadata: &m {name: a}\n  - {apiVersion: v1, kind: Namespace, metadata: *m}\n",
	`{"items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"}}],"kind":"NodeList","apiVersion":"v1"}`,
	`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p","uid":"1"},"spec":{"containers":[{"name":"c","resources":{"limits":{"cpu":0.5}}}]},"status":{}}`,
}

func addSeeds(f *testing.F) {
	paths, err := filepath.Glob("../../../examples/*.yaml")
	if err != nil || len(paths) == 0 {
		f.Fatal("no examples: ", err)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		for document := range bytes.SplitSeq(text, []byte("\n---\n")) {
			f.Add(document)
		}
	}
	for _, text := range seedTexts {
		f.Add([]byte(text))
	}
}

func readText(t *testing.T, text []byte, runSize int) (*Input, error) {
	input, err := read(t.Context(), Options{Files: []string{"-"}, Stdin: bytes.NewReader(text)}, runSize)
	if _, located := errors.AsType[Errors](err); err != nil && !located {
		t.Fatalf("an error with no place: %v", err)
	}
	return input, err
}

func placesOf(input *Input) (places []string) {
	for _, o := range input.Objects {
		text, _ := json.Marshal(o.Object)
		places = append(places, fmt.Sprintf("%s %s", o.Source, text))
	}
	return places
}

// FuzzRead demands that nothing panics, and that cutting a list after every item never gives another reading.
func FuzzRead(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text []byte) {
		whole, wholeErr := readText(t, text, chunkSize)
		cut, cutErr := readText(t, text, 1)
		if wholeErr == nil && cutErr == nil {
			if diff := cmp.Diff(placesOf(whole), placesOf(cut)); diff != "" {
				t.Errorf("read whole and in pieces, the objects differ:\n%s", diff)
			}
		}
	})
}

func TestListsAreReadInPieces(t *testing.T) {
	for _, text := range seedTexts[3:6] {
		input, err := readText(t, []byte(text), 1)
		if err != nil || len(input.Objects) != 2 || input.Objects[0].Kind != kinds.Node {
			t.Errorf("%s\ngave %v, %v", text, input, err)
		}
	}
}

// FuzzYAMLMeansWhatItDoesToKubectl compares the converter with the library that kubectl uses.
func FuzzYAMLMeansWhatItDoesToKubectl(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text []byte) {
		ours, err := convertYAML(text, nil)
		theirs, theirErr := yaml.YAMLToJSON(text)
		if err != nil || theirErr != nil {
			return
		}
		var got, want any
		if json.NewDecoder(bytes.NewReader(ours.out)).Decode(&got) != nil && len(ours.out) > 0 {
			t.Fatalf("not JSON: %s", ours.out)
		}
		if err := json.Unmarshal(theirs, &want); err != nil {
			t.Fatal(err)
		}
		// That library keeps either of two keys that are the same only as strings, such as 1 and "1".
		if !reflect.DeepEqual(got, want) && len(ours.warnings) == 0 {
			t.Errorf("berth reads %s\nkubectl reads %s", ours.out, theirs)
		}
	})
}

// FuzzDecoderAgreesWithTheAPIServer compares the decoder with the one that an API server uses.
func FuzzDecoderAgreesWithTheAPIServer(f *testing.F) {
	f.Add([]byte(seedTexts[6]))
	f.Add([]byte(benchload.DumpedPod(7)))
	f.Fuzz(func(t *testing.T, text []byte) {
		if !json.Valid(text) {
			return
		}
		got, problems := newDecoder().decode(text, kinds.Pod, false)
		want := *kinds.Pod.New().(*v1.Pod)
		// kubectl respells numbers such as 1.0 before the server sees them, so only berth may accept those.
		if len(problems) > 0 || utiljson.Unmarshal(text, &want) != nil {
			return
		}
		if want.ManagedFields = nil; !equality.Semantic.DeepEqual(got, &want) {
			t.Error(cmp.Diff(&want, got))
		}
	})
}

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
			input, err := readText(t, written.Bytes(), chunkSize)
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

func TestLargeDumpsKeepOnlyWhatIsNeeded(t *testing.T) {
	for pods, wantEnvironment := range map[int]bool{3: true, keepWholePods + 1: false} {
		var dump strings.Builder
		for i := range pods {
			dump.WriteString(benchload.DumpedPod(i))
		}
		input, err := readText(t, []byte(dump.String()), chunkSize)
		if err != nil || len(input.Objects) != pods || len(input.Warnings) > 0 {
			t.Fatal(input, err)
		}
		for _, o := range []*Object{input.Objects[0], input.Objects[pods-1]} {
			pod := o.Object.(*v1.Pod)
			if c := pod.Spec.Containers[0]; len(c.Env) > 0 != wantEnvironment || pod.ManagedFields != nil || c.Resources.Requests.Cpu().IsZero() {
				t.Errorf("of %d pods, one was kept as %v", pods, pod)
			}
		}
	}
}
