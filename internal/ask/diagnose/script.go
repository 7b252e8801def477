package diagnose

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/admission"
)

// A script is some changes made ready to play: either commands, or manifests to apply.
type script struct {
	commands  []string
	manifests []rewrite
	// templates are the workloads whose pods the commands change.
	templates []kube.Ref
}

// A rewrite is an edit of a manifest. One that is new has no before.
type rewrite struct {
	before, after kinds.Object
	namespace     string // of the object that it replaces, which the manifest may leave out
}

var (
	errNoEffect = errors.New("it changes nothing")
	errNoScript = errors.New("it cannot be put as commands or as a manifest")
)

// write turns changes into a script for the cluster as it is now.
func (d *Doctor) write(changes []change) (script, error) {
	var s script
	for _, c := range changes {
		s.commands = append(s.commands, c.prepare...)
		if c.adds != nil {
			s.manifests = append(s.manifests, rewrite{after: c.adds})
		}
	}
	edits := filter(changes, func(c change) bool { return c.edit != nil })
	for _, edits := range groupBy(edits, func(c change) kube.Ref { return c.target }) {
		if err := d.writeEdits(&s, edits); err != nil {
			return script{}, err
		}
	}
	for _, c := range changes {
		s.commands = append(s.commands, c.finish...)
	}
	if len(s.commands) > 0 && len(s.manifests) > 0 {
		return script{}, errNoScript
	}
	return s, nil
}

// writeEdits takes the edits of one object.
func (d *Doctor) writeEdits(s *script, edits []change) error {
	ref := edits[0].target
	stored := d.cluster.Get(kinds.Named(ref.Kind), ref.Namespace, ref.Name)
	if stored == nil {
		return errNoScript
	}
	edit := func(obj kinds.Object) (kinds.Object, error) {
		for _, c := range edits {
			edited := obj.DeepCopyObject().(kinds.Object)
			if c.edit(edited); equality.Semantic.DeepEqual(obj, edited) {
				return nil, errNoEffect
			}
			obj = edited
		}
		return obj, nil
	}
	edited, err := edit(stored)
	if err != nil {
		return err
	}
	frozen := ref.Kind == kinds.Pod.Name || ref.Kind == kinds.Job.Name
	if !frozen || len(admission.ValidateUpdate(stored, edited)) == 0 {
		command, err := d.patchCommand(stored, edited)
		s.commands = append(s.commands, command)
		if !frozen && !equality.Semantic.DeepEqual(specOf(stored), specOf(edited)) {
			s.templates = append(s.templates, ref)
		}
		return err
	}
	if metav1.GetControllerOfNoCopy(stored) != nil && ref.Kind == kinds.Pod.Name {
		return errNoScript // Its manifest is in an owner that the cluster does not hold.
	}
	before := asWritten(stored)
	after, err := edit(before)
	if err == nil {
		s.manifests = append(s.manifests, rewrite{before, after, ref.Namespace})
	}
	return err
}

func kubectlName(ref kube.Ref) string { return strings.ToLower(ref.Kind) + "/" + ref.Name }

// patchCommand returns the plainest command that makes one object of the other.
func (d *Doctor) patchCommand(stored, edited kinds.Object) (string, error) {
	ref := kube.RefOf(stored)
	if flags := resourceFlags(stored, edited); flags != nil {
		return d.kubectl(ref.Namespace, append([]string{"set", "resources", kubectlName(ref)}, flags...)...), nil
	}
	before, errBefore := json.Marshal(stored)
	after, errAfter := json.Marshal(edited)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return "", err
	}
	kind := kinds.Of(stored)
	gives := func(patch []byte) bool {
		patched, err := strategicpatch.StrategicMergePatch(before, patch, kind.New())
		result := kind.New()
		if err != nil || json.Unmarshal(patched, result) != nil {
			return false
		}
		result.GetObjectKind().SetGroupVersionKind(edited.GetObjectKind().GroupVersionKind())
		same, err := json.Marshal(result)
		return err == nil && bytes.Equal(same, after)
	}
	// The directives in a computed patch are seldom needed, and hard to read.
	if full, err := strategicpatch.CreateTwoWayMergePatch(before, after, kind.New()); err == nil {
		for _, patch := range [][]byte{pruned(full, isDirective), full} {
			if gives(patch) {
				return d.kubectl(ref.Namespace, "patch", kubectlName(ref), "-p", string(patch)), nil
			}
		}
	}
	// Spread constraints are merged by their key, which two of them may share.
	if template := kinds.PodTemplate(edited); template != nil {
		constraints, err := json.Marshal(template.Spec.TopologySpreadConstraints)
		rest := edited.DeepCopyObject().(kinds.Object)
		specOf(rest).TopologySpreadConstraints = specOf(stored).TopologySpreadConstraints
		if err == nil && equality.Semantic.DeepEqual(rest, stored) {
			patch := `{"spec":{"template":{"spec":{"topologySpreadConstraints":` + string(constraints) + `}}}}`
			return d.kubectl(ref.Namespace, "patch", kubectlName(ref), "--type=merge", "-p", patch), nil
		}
	}
	return "", errNoScript
}

// resourceFlags returns the flags of "kubectl set resources", if all that differs is one container's requests.
func resourceFlags(stored, edited kinds.Object) []string {
	if kinds.PodTemplate(stored) == nil {
		return nil
	}
	for i, c := range specOf(edited).Containers {
		was := specOf(stored).Containers[i].Resources.Requests
		rest := edited.DeepCopyObject().(kinds.Object)
		if specOf(rest).Containers[i].Resources.Requests = was; !equality.Semantic.DeepEqual(rest, stored) {
			continue
		}
		var pairs []string
		for _, name := range slices.Sorted(maps.Keys(c.Resources.Requests)) {
			if amount := c.Resources.Requests[name]; !amount.Equal(was[name]) {
				pairs = append(pairs, string(name)+"="+amount.String())
			}
		}
		return []string{"-c", c.Name, "--requests=" + strings.Join(pairs, ",")}
	}
	return nil
}

func isDirective(key string, _ any) bool { return strings.HasPrefix(key, "$") }

// pruned returns a JSON document without the members that pass the test, at any depth.
func pruned(document []byte, unwanted func(key string, value any) bool) []byte {
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	if decoder.Decode(&tree) != nil {
		return document
	}
	var prune func(any)
	prune = func(value any) {
		switch v := value.(type) {
		case map[string]any:
			maps.DeleteFunc(v, func(key string, member any) bool {
				prune(member)
				return unwanted(key, member)
			})
		case []any:
			for _, item := range v {
				prune(item)
			}
		}
	}
	prune(tree)
	result, err := json.Marshal(tree)
	if err != nil {
		return document
	}
	return result
}

// diff shows the script's manifests as a unified diff, or is "" if it has none.
func (s *script) diff() string {
	var text strings.Builder
	for _, m := range s.manifests {
		name := kubectlName(kube.RefOf(m.after))
		from := name
		if m.before == nil {
			from = "/dev/null"
		}
		_, hunks, _ := bytes.Cut(diff.Diff(from, manifestOf(m.before), name, manifestOf(m.after)), []byte("\n"))
		text.Write(hunks)
	}
	return text.String()
}

// manifestOf leaves out the empty fields that Go's types have and no manifest does.
func manifestOf(obj kinds.Object) []byte {
	if obj == nil {
		return nil
	}
	document, _ := json.Marshal(obj) // It has been stored, so it can be written.
	text, _ := yaml.JSONToYAML(pruned(document, func(key string, value any) bool {
		members, isObject := value.(map[string]any)
		return value == nil || key == "status" || key == v1.LastAppliedConfigAnnotation ||
			isObject && len(members) == 0 && (key == "resources" || key == "metadata" || key == "annotations")
	}))
	return text
}
