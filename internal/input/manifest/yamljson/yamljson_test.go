package yamljson_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	yamlv2 "go.yaml.in/yaml/v2"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/internal/input/manifest/limits"
	"github.com/berth-sched/berth/internal/input/manifest/yamljson"
)

func addSeeds(f *testing.F) {
	paths, err := filepath.Glob("../../../../examples/*.yaml")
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
	for _, text := range []string{
		"a: yes\nb: 0644\nc: 1e3\nd: 0x1f\ne: 1_000\nf: ~\ng: '1'\nh: 2001-01-01\ni: .5\nj: 1:30\n",
		"base: &b {x: 1, y: 2}\nfirst: {<<: *b, x: 3}\nlast: {x: 3, <<: *b}\nboth: {<<: [*b, {z: 1, x: 9}]}\n",
		"text: |\n  one\n  --- not a marker\nfolded: >-\n  a\n  b\nbinary: !!binary aGk=\nn: !!str 1\né: [é, ! 1, &a ! ~, 2]\n",
		"items:\n- &n\n  metadata: {name: a}\n- <<: *n\n  metadata: {name: b}\napiVersion: v1\nkind: NodeList\n",
		"apiVersion: v1\nkind: List\nitems:\n  - apiVersion: v1\n    kind: Node\n    metadata: &m {name: a}\n  - {apiVersion: v1, kind: Namespace, metadata: *m}\n",
		`{"items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"}}],"kind":"NodeList","apiVersion":"v1"}`,
		`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p","uid":"1"},"spec":{"containers":[{"name":"c","resources":{"limits":{"cpu":0.5}}}]},"status":{}}`,
	} {
		f.Add([]byte(text))
	}
}

// isOneDocument reports whether kubectl's parser reaches the end of a text. Of anything else, it reads the start and ignores the rest.
func isOneDocument(text []byte) bool {
	documents := yamlv2.NewDecoder(bytes.NewReader(text))
	err := documents.Decode(new(any))
	if err == nil {
		err = documents.Decode(new(any))
	}
	return errors.Is(err, io.EOF)
}

// deliberateRefusals are the reasons for which berth refuses YAML that kubectl reads.
var deliberateRefusals = []error{limits.ErrAliases, limits.ErrNesting}

// FuzzYAMLMeansWhatItDoesToKubectl compares the converter with the library that kubectl uses.
func FuzzYAMLMeansWhatItDoesToKubectl(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text []byte) {
		ours, err := yamljson.ToJSON(text, nil)
		theirs, theirErr := yaml.YAMLToJSON(text)
		if theirErr != nil {
			return
		}
		if err != nil {
			if isOneDocument(text) && !slices.ContainsFunc(deliberateRefusals, func(reason error) bool { return errors.Is(err, reason) }) {
				t.Errorf("berth refuses it: %v\nkubectl reads %s", err, theirs)
			}
			return
		}
		var got, want any
		if json.NewDecoder(bytes.NewReader(ours.JSON)).Decode(&got) != nil && len(ours.JSON) > 0 {
			t.Fatalf("not JSON: %s", ours.JSON)
		}
		if err := json.Unmarshal(theirs, &want); err != nil {
			t.Fatal(err)
		}
		// That library keeps either of two keys that are the same only as strings, such as 1 and "1".
		if !reflect.DeepEqual(got, want) && len(ours.Warnings) == 0 {
			t.Errorf("berth reads %s\nkubectl reads %s", ours.JSON, theirs)
		}
	})
}
