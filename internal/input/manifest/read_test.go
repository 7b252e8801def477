package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	strictjson "sigs.k8s.io/json"

	"github.com/berth-sched/berth/internal/input/manifest/limits"
	"github.com/berth-sched/berth/internal/input/manifest/split"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/testing/benchload"
)

var seedLists = []string{
	"items:\n- &n\n  metadata: {name: a}\n- <<: *n\n  metadata: {name: b}\napiVersion: v1\nkind: NodeList\n",
	"apiVersion: v1\nkind: List\nitems:\n  - apiVersion: v1\n    kind: Node\n    metadata: &m {name: a}\n  - {apiVersion: v1, kind: Namespace, metadata: *m}\n",
	`{"items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"}}],"kind":"NodeList","apiVersion":"v1"}`,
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
	for _, text := range seedLists {
		f.Add([]byte(text))
	}
	f.Add([]byte(benchload.DumpedPod(7)))
	f.Add([]byte(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p","uid":"1"},"spec":{"containers":[{"name":"c","resources":{"limits":{"cpu":0.5}}}]},"status":{}}`))
}

func readText(t *testing.T, text []byte, chunkSize int) (*Input, error) {
	input, err := read(t.Context(), Options{Files: []string{"-"}, Stdin: bytes.NewReader(text)}, chunkSize)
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

// isValid reports whether kubectl finds objects in a text, all of kinds that berth reads, and an API server
// can decode them strictly. It uses none of berth's reader.
func isValid(text []byte) bool {
	found := 0
	var decodes func(obj runtime.Object) error
	decodes = func(obj runtime.Object) error {
		if list, ok := obj.(*unstructured.UnstructuredList); ok {
			return list.EachListItem(decodes)
		}
		gvk := obj.GetObjectKind().GroupVersionKind()
		kind := kinds.Named(gvk.Kind)
		if kind == nil || obj.(*unstructured.Unstructured).GetAPIVersion() != kind.APIVersion {
			return errors.New("another kind")
		}
		found++
		sent, _ := json.Marshal(obj)
		unknown, err := strictjson.UnmarshalStrict(sent, kind.New())
		return errors.Join(append(unknown, err)...)
	}
	for documents := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096); ; {
		var document runtime.RawExtension
		if err := documents.Decode(&document); err != nil {
			return errors.Is(err, io.EOF) && found > 0
		}
		if len(document.Raw) == 0 {
			continue
		}
		if obj, _, err := unstructured.UnstructuredJSONScheme.Decode(document.Raw, nil, nil); err != nil || decodes(obj) != nil {
			return false
		}
	}
}

// isWellFormed reports whether a text is YAML or JSON to its end, with no repeated key. kubectl ignores what
// follows a complete value, and all but the last value of a key.
func isWellFormed(text []byte) bool {
	var err error
	for values := jsontext.NewDecoder(bytes.NewReader(text)); err == nil; {
		err = values.SkipValue()
	}
	if errors.Is(err, io.EOF) {
		return true
	}
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		if err := documents.Decode(new(any)); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

var itemOrTopLevelKey = regexp.MustCompile(`(?m)^( *-\s|[A-Za-z])`)

// hasFalseItem reports whether a line inside quotes or brackets starts like an item of a list, or like the
// key after its last. YAML demands that such a line be indented further, and the splitter relies on that.
func hasFalseItem(text []byte) bool {
	return !json.Valid(text) && slices.ContainsFunc(itemOrTopLevelKey.FindAllIndex(text, -1), func(at []int) bool { return !isWellFormed(text[:at[0]]) })
}

// accidentalRefusal returns the first mistake that is not one of the reasons for which berth refuses what
// kubectl can read and an API server can decode.
func accidentalRefusal(err error) *Error {
	deliberate := []error{
		limits.ErrAliases, limits.ErrNesting, limits.ErrListNesting, limits.ErrEntries, limits.ErrQuantity,
		errItemsMissing, errTooManyMistakes,
	}
	mistakes, _ := errors.AsType[Errors](err)
	for _, mistake := range mistakes {
		// e2e/admission holds validation to a real server's.
		_, invalid := errors.AsType[validationError](mistake)
		if !invalid && !slices.ContainsFunc(deliberate, func(reason error) bool { return errors.Is(mistake, reason) }) {
			return mistake
		}
	}
	return nil
}

// hugeExponent finds quantities that the API server's decoder would take minutes to parse.
var hugeExponent = regexp.MustCompile(`\d[eE][-+]?\d{5}`)

// FuzzRead demands that nothing panics, that valid input is read, and that cutting a list after every item
// never gives another reading.
func FuzzRead(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text []byte) {
		whole, wholeErr := readText(t, text, split.DefaultChunkSize)
		cut, cutErr := readText(t, text, 1)
		mistake := accidentalRefusal(wholeErr)
		if mistake == nil && cutErr != nil && !hasFalseItem(text) {
			mistake = accidentalRefusal(cutErr)
		}
		if mistake != nil && !hugeExponent.Match(text) && isWellFormed(text) && isValid(text) {
			t.Errorf("valid input is refused: %v", mistake)
		}
		if wholeErr == nil && cutErr == nil {
			if diff := cmp.Diff(placesOf(whole), placesOf(cut)); diff != "" {
				t.Errorf("read whole and in pieces, the objects differ:\n%s", diff)
			}
		}
	})
}

func TestListsAreReadInPieces(t *testing.T) {
	for _, text := range seedLists {
		input, err := readText(t, []byte(text), 1)
		if err != nil || len(input.Objects) != 2 || input.Objects[0].Kind != kinds.Node {
			t.Errorf("%s\ngave %v, %v", text, input, err)
		}
	}
}

func TestLargeDumpsKeepOnlyWhatIsNeeded(t *testing.T) {
	for pods, wantEnvironment := range map[int]bool{3: true, KeepWholePods + 1: false} {
		var dump strings.Builder
		for i := range pods {
			dump.WriteString(benchload.DumpedPod(i))
		}
		input, err := readText(t, []byte(dump.String()), split.DefaultChunkSize)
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
