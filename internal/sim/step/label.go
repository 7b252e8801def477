package step

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

type labelOptions struct {
	set       labels.Set
	remove    []string
	overwrite bool
}

func labelVerb(c *command) func([]string) (action, error) {
	l := labelOptions{set: labels.Set{}}
	chosen := c.targetFlags().withSelector().withAll().withFiles().withQueries()
	c.flags.BoolVar(&l.overwrite, "overwrite", false, "")
	return func(args []string) (action, error) {
		resources, changes, err := splitChanges(args, "label", "=")
		if err != nil {
			return nil, err
		}
		if err := l.parse(changes); err != nil {
			return nil, err
		}
		t, err := chosen.parse(resources)
		return func(s *session) {
			s.each(t, func(live kinds.Object) {
				edit(s, live, func(obj kinds.Object) (string, error) { return l.apply(s, obj) })
			})
		}, err
	}
}

// splitChanges separates the objects from the changes that follow them, which hold one of marks or end in a dash.
func splitChanges(args []string, noun, marks string) (resources, changes []string, err error) {
	isChange := func(arg string) bool { return strings.ContainsAny(arg, marks) || strings.HasSuffix(arg, "-") }
	first := slices.IndexFunc(args, isChange)
	if first < 0 {
		return nil, nil, fmt.Errorf("at least one %s update is required", noun)
	}
	for _, arg := range args[first:] {
		if !isChange(arg) {
			return nil, nil, fmt.Errorf("all resources must be specified before %s changes: %s", noun, arg)
		}
	}
	return args[:first], args[first:], nil
}

func (l *labelOptions) parse(changes []string) error {
	for _, change := range changes {
		key, value, sets := strings.Cut(change, "=")
		if sets {
			l.set[key] = value
		} else {
			key = strings.TrimSuffix(change, "-")
			l.remove = append(l.remove, key)
		}
		if problems := slices.Concat(content.IsLabelKey(key), content.IsLabelValue(value)); len(problems) > 0 {
			return fmt.Errorf("invalid label %q: %s", change, strings.Join(problems, "; "))
		}
	}
	if slices.ContainsFunc(l.remove, l.set.Has) {
		return errors.New("can not both modify and remove a label in the same command")
	}
	return nil
}

func (l *labelOptions) apply(s *session, obj kinds.Object) (done string, err error) {
	before := obj.GetLabels()
	var taken []string
	for _, key := range slices.Sorted(maps.Keys(l.set)) {
		if value, has := before[key]; has && value != l.set[key] && !l.overwrite {
			taken = append(taken, fmt.Sprintf("'%s' already has a value (%s), and --overwrite is false", key, value))
		}
	}
	if len(taken) > 0 {
		return "", fmt.Errorf("%s/%s: %s", qualified(kinds.Of(obj)), obj.GetName(), strings.Join(taken, "; "))
	}
	after := labels.Merge(before, l.set)
	for _, key := range l.remove {
		if !after.Has(key) {
			s.print("label %q not found.", key)
		}
		delete(after, key)
	}
	obj.SetLabels(after)
	switch {
	case maps.Equal(before, after):
		return "not labeled", nil
	case len(after) < len(before):
		return "unlabeled", nil
	}
	return "labeled", nil
}
