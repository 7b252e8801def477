package step

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/text/suggest"
)

type taintOptions struct {
	add, remove []v1.Taint
	overwrite   bool
}

func taintVerb(c *command) func([]string) (action, error) {
	var change taintOptions
	chosen := c.targetFlags().withSelector().withAll()
	c.flags.BoolVar(&change.overwrite, "overwrite", false, "")
	return func(args []string) (action, error) {
		resources, changes, err := splitChanges(args, "taint", "=:")
		if err != nil {
			return nil, err
		}
		if err := change.parse(changes); err != nil {
			return nil, err
		}
		t, err := chosen.parse(resources, kinds.Node)
		return func(s *session) {
			s.each(t, func(live kinds.Object) { edit(s, live.(*v1.Node), change.apply) })
		}, err
	}
}

// matching finds the taints that pattern names: by key, and by effect if it has one.
func matching(pattern v1.Taint) func(v1.Taint) bool {
	return func(t v1.Taint) bool {
		return t.Key == pattern.Key && (pattern.Effect == "" || t.Effect == pattern.Effect)
	}
}

func (t *taintOptions) parse(changes []string) error {
	for _, change := range changes {
		text, removes := strings.CutSuffix(change, "-")
		taint, err := parseTaint(text)
		switch {
		case err != nil:
			return fmt.Errorf("invalid taint spec: %s, %w", change, err)
		case removes:
			t.remove = append(t.remove, taint)
		case taint.Effect == "":
			return fmt.Errorf("invalid taint spec: %s, it has no effect", change)
		case slices.ContainsFunc(t.add, matching(taint)):
			return fmt.Errorf("duplicated taints with the same key and effect: %s", change)
		default:
			t.add = append(t.add, taint)
		}
	}
	for _, taint := range t.remove {
		if slices.ContainsFunc(t.add, matching(taint)) {
			return fmt.Errorf("can not both modify and remove the following taint(s) in the same command: %s", taint.ToString())
		}
	}
	return nil
}

// parseTaint reads KEY[=VALUE]:EFFECT, or a lone KEY.
func parseTaint(text string) (v1.Taint, error) {
	pair, effect, hasEffect := strings.Cut(text, ":")
	key, value, hasValue := strings.Cut(pair, "=")
	effects := []string{string(v1.TaintEffectNoSchedule), string(v1.TaintEffectPreferNoSchedule), string(v1.TaintEffectNoExecute)}
	switch problems := slices.Concat(content.IsLabelKey(key), content.IsLabelValue(value)); {
	case len(problems) > 0:
		return v1.Taint{}, errors.New(strings.Join(problems, "; "))
	case hasValue && !hasEffect:
		return v1.Taint{}, errors.New("a taint is KEY=VALUE:EFFECT")
	case hasEffect && !slices.Contains(effects, effect):
		return v1.Taint{}, fmt.Errorf("unsupported taint effect %q%s", effect, suggest.InParentheses(effect, effects))
	}
	return v1.Taint{Key: key, Value: value, Effect: v1.TaintEffect(effect)}, nil
}

func (t *taintOptions) apply(node *v1.Node) (done string, err error) {
	kept := node.Spec.Taints
	var taken []string
	for _, taint := range t.add {
		if slices.ContainsFunc(kept, matching(taint)) {
			taken = append(taken, taint.Key)
			kept = slices.DeleteFunc(kept, matching(taint))
		}
	}
	if len(taken) > 0 && !t.overwrite {
		return "", fmt.Errorf("node %s already has %s taint(s) with same effect(s) and --overwrite is false", node.Name, strings.Join(taken, ","))
	}
	for _, taint := range t.remove {
		if !slices.ContainsFunc(kept, matching(taint)) {
			taint.Value = ""
			return "", fmt.Errorf("node/%s: taint %q not found", node.Name, taint.ToString())
		}
		kept = slices.DeleteFunc(kept, matching(taint))
	}
	node.Spec.Taints = slices.Concat(t.add, kept)
	if t.overwrite || len(t.add) > 0 && len(t.remove) > 0 {
		return "modified", nil
	}
	return choose(len(t.add) > 0, "tainted", "untainted"), nil
}
