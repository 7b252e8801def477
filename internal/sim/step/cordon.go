package step

import (
	"errors"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// parseNodes reads the arguments of a verb that takes the names of nodes without the word "nodes".
func (f *targetFlags) parseNodes(args []string) (*targets, error) {
	if len(args) == 0 && !f.selecting() {
		return nil, errors.New("name a node, or choose some with -l")
	}
	if len(args) == 0 || !strings.Contains(args[0], "/") {
		args = append([]string{"nodes"}, args...)
	}
	return f.parse(args, kinds.Node)
}

func cordonVerb(unschedulable bool) verb {
	return func(c *command) func([]string) (action, error) {
		chosen := c.targetFlags().withSelector()
		return func(args []string) (action, error) {
			t, err := chosen.parseNodes(args)
			return func(s *session) { s.cordon(t, unschedulable) }, err
		}
	}
}

// cordon touches no node unless all exist. It returns their names.
func (s *session) cordon(t *targets, unschedulable bool) (names []string) {
	if _, missing := t.find(s); len(missing) > 0 {
		s.refuse(missing[0])
		return nil
	}
	s.each(t, func(live kinds.Object) {
		names = append(names, live.GetName())
		edit(s, live.(*v1.Node), func(node *v1.Node) (string, error) {
			already := choose(node.Spec.Unschedulable == unschedulable, "already ", "")
			node.Spec.Unschedulable = unschedulable
			return already + choose(unschedulable, "cordoned", "uncordoned"), nil
		})
	})
	return names
}
