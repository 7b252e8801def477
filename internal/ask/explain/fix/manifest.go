package fix

import (
	"encoding/json"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A Manifest is an edit of an object's manifest, or a new manifest if it has no Before.
type Manifest struct {
	Before, After kinds.Object
	Namespace     string // of the object that it replaces, which the manifest may leave out
}

// Diff shows manifests as a unified diff, or is "" if there are none.
func Diff(manifests []Manifest) string {
	var text strings.Builder
	for _, m := range manifests {
		name := kubectlName(kube.RefOf(m.After))
		from := name
		if m.Before == nil {
			from = noFile
		}
		text.WriteString(unified(from, yamlOf(m.Before), name, yamlOf(m.After)))
	}
	return text.String()
}

// NewFile shows a file that is not an object's manifest as a unified diff.
func NewFile(name, text string) string { return unified(noFile, nil, name, []byte(text)) }

const noFile = "/dev/null"

func unified(oldName string, before []byte, newName string, after []byte) string {
	_, hunks, _ := strings.Cut(string(diff.Diff(oldName, before, newName, after)), "\n")
	return hunks
}

// yamlOf leaves out the empty fields that Go's types have and no manifest does.
func yamlOf(obj kinds.Object) []byte {
	if obj == nil {
		return nil
	}
	document, _ := json.Marshal(obj) // An API object always marshals.
	text, _ := yaml.JSONToYAML(pruned(document, func(key string, value any) bool {
		members, isObject := value.(map[string]any)
		return value == nil || key == "status" || key == v1.LastAppliedConfigAnnotation ||
			isObject && len(members) == 0 && (key == "resources" || key == "metadata" || key == "annotations")
	}))
	return text
}
