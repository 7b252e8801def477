package step

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// changeCauseAnnotation is what "rollout history" shows. kubectl lets it be set again without --overwrite.
const changeCauseAnnotation = "kubernetes.io/change-cause"

type annotateOptions struct {
	set       labels.Set
	remove    []string
	overwrite bool
}

func annotateVerb(c *command) func([]string) (action, error) {
	a := annotateOptions{set: labels.Set{}}
	chosen := c.targetFlags().withSelector().withAll().withFiles().withQueries()
	c.flags.BoolVar(&a.overwrite, "overwrite", false, "")
	return func(args []string) (action, error) {
		resources, changes, err := splitChanges(args, "annotation", "=")
		if err != nil {
			return nil, err
		}
		if err := a.parse(changes); err != nil {
			return nil, err
		}
		t, err := chosen.parse(resources)
		return func(s *session) {
			s.each(t, func(live kinds.Object) { edit(s, live, a.apply) })
		}, err
	}
}

func (a *annotateOptions) parse(changes []string) error {
	for _, change := range changes {
		key, value, sets := strings.Cut(change, "=")
		if sets {
			a.set[key] = value
		} else {
			key = strings.TrimSuffix(change, "-")
			a.remove = append(a.remove, key)
		}
		// Unlike a label's, an annotation's prefix may have capitals.
		if problems := content.IsLabelKey(strings.ToLower(key)); len(problems) > 0 {
			return fmt.Errorf("invalid annotation %q: %s", key, strings.Join(problems, "; "))
		}
	}
	if i := slices.IndexFunc(a.remove, a.set.Has); i >= 0 {
		return fmt.Errorf("can not both modify and remove the following annotation(s) in the same command: %s", a.remove[i])
	}
	return nil
}

func (a *annotateOptions) apply(obj kinds.Object) (done string, err error) {
	var taken []string
	for _, key := range slices.Sorted(maps.Keys(a.set)) {
		if value, has := obj.GetAnnotations()[key]; has && !a.overwrite && key != changeCauseAnnotation && !isAnnotated(obj, key, a.set[key]) {
			taken = append(taken, fmt.Sprintf("'%s' already has a value (%s)", key, value))
		}
	}
	if len(taken) > 0 {
		return "", fmt.Errorf("%s/%s: --overwrite is false but found the following declared annotation(s): %s",
			qualified(kinds.Of(obj)), obj.GetName(), strings.Join(taken, "; "))
	}
	after := labels.Merge(obj.GetAnnotations(), a.set)
	for _, key := range a.remove {
		delete(after, key)
	}
	obj.SetAnnotations(after)
	return "annotated", nil
}
