package fix

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/validation"
	"github.com/berth-sched/berth/internal/sim"
)

// A Script is some changes made ready to play. It has either commands or manifests.
type Script struct {
	Commands  []Command
	Manifests []Manifest
	// Then are the commands that follow the manifests.
	Then []Command
	// Templates are the workloads whose pod template the commands change.
	Templates []kube.Ref
	// Owners say where the changes belong, for the objects whose tool or operator would undo them.
	Owners []string
}

var (
	errNoEffect = errors.New("it changes nothing")
	// ErrNoScript is for changes that neither commands alone nor manifests alone can make.
	ErrNoScript = errors.New("it cannot be put as commands or as a manifest")
)

// Write turns changes into a script for the cluster as it is now.
func Write(cluster *sim.Cluster, changes []Change) (Script, error) {
	var s Script
	for _, c := range changes {
		s.Commands = append(s.Commands, c.Prepare...)
		if c.Adds != nil {
			s.Manifests = append(s.Manifests, Manifest{After: c.Adds})
		}
	}
	edits := lists.Filter(changes, func(c Change) bool { return c.Edit != nil })
	for _, edits := range lists.GroupBy(edits, func(c Change) kube.Ref { return c.Target }) {
		if err := s.addEdits(cluster, edits); err != nil {
			return Script{}, err
		}
	}
	for _, c := range changes {
		s.Commands = append(s.Commands, c.Finish...)
		for _, command := range c.Then {
			if !slices.ContainsFunc(s.Then, func(known Command) bool { return known.String() == command.String() }) {
				s.Then = append(s.Then, command)
			}
		}
	}
	if len(s.Commands) > 0 && len(s.Manifests) > 0 || len(changes) > 1 && slices.ContainsFunc(changes, func(c Change) bool { return c.Config != "" }) {
		return Script{}, ErrNoScript
	}
	s.Owners = ownersOf(cluster, changes)
	return s, nil
}

// addEdits adds the edits of one object: as a command, or as a manifest if the API server would refuse the update.
func (s *Script) addEdits(cluster *sim.Cluster, edits []Change) error {
	ref := edits[0].Target
	stored := cluster.Get(kinds.Named(ref.Kind), ref.Namespace, ref.Name)
	w, _ := cluster.Workload(ref)
	if w.IsRefusedPod() {
		stored = w.Object
	}
	if stored == nil {
		return ErrNoScript
	}
	edit := func(obj kinds.Object) (kinds.Object, error) {
		for _, c := range edits {
			edited := obj.DeepCopyObject().(kinds.Object)
			if c.Edit(edited); equality.Semantic.DeepEqual(obj, edited) {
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
	mostlyImmutable := ref.Kind == kinds.Pod.Name || ref.Kind == kinds.Job.Name || kube.ResourceClaimSpec(stored) != nil
	if !mostlyImmutable || !w.IsRefusedPod() && len(validation.ValidateUpdate(stored, edited)) == 0 {
		command, err := patchCommand(stored, edited)
		s.Commands = append(s.Commands, command)
		if !mostlyImmutable && !equality.Semantic.DeepEqual(podspec.Of(stored), podspec.Of(edited)) {
			s.Templates = append(s.Templates, ref)
		}
		return err
	}
	if metav1.GetControllerOfNoCopy(stored) != nil && ref.Kind == kinds.Pod.Name {
		return fmt.Errorf("that change belongs in %s, which makes the pod and which berth cannot edit", phrase.Object(w.Ref))
	}
	before := podspec.AsWritten(stored)
	after, err := edit(before)
	if err == nil {
		s.Manifests = append(s.Manifests, Manifest{before, after, ref.Namespace})
	}
	return err
}

// patchCommand returns the plainest command that turns the stored object into the edited one.
func patchCommand(stored, edited kinds.Object) (Command, error) {
	ref := kube.RefOf(stored)
	if flags := resourceFlags(stored, edited); flags != nil {
		return OnObject("set resources", ref, flags...), nil
	}
	before, errBefore := json.Marshal(stored)
	after, errAfter := json.Marshal(edited)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return Command{}, err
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
				return OnObject("patch", ref, "-p", string(patch)), nil
			}
		}
	}
	// A strategic patch merges spread constraints by topologyKey, so it cannot tell apart two that share one.
	if template := kinds.PodTemplate(edited); template != nil {
		constraints, err := json.Marshal(template.Spec.TopologySpreadConstraints)
		rest := edited.DeepCopyObject().(kinds.Object)
		podspec.Of(rest).TopologySpreadConstraints = podspec.Of(stored).TopologySpreadConstraints
		if err == nil && equality.Semantic.DeepEqual(rest, stored) {
			patch := `{"spec":{"template":{"spec":{"topologySpreadConstraints":` + string(constraints) + `}}}}`
			return OnObject("patch", ref, "--type=merge", "-p", patch), nil
		}
	}
	return Command{}, ErrNoScript
}

// resourceFlags returns the flags of "kubectl set resources", if all that differs is one container's requests.
func resourceFlags(stored, edited kinds.Object) []string {
	if kinds.PodTemplate(stored) == nil {
		return nil
	}
	for i, c := range podspec.Of(edited).Containers {
		was := podspec.Of(stored).Containers[i].Resources.Requests
		rest := edited.DeepCopyObject().(kinds.Object)
		if podspec.Of(rest).Containers[i].Resources.Requests = was; !equality.Semantic.DeepEqual(rest, stored) {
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
