package step

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A roll that stops marks the nodes that it has left, so that the same step goes on from there, as a cloud's upgrade does.
// That is also how explain proves a fix for it.
const (
	// stoppedRollMark holds the names or the selector that the step had.
	stoppedRollMark = "berth.dev/stopped-roll"
	// replacementMark names the node that has been added for this one already.
	replacementMark = "berth.dev/replacement"
)

// A RollError is a roll that stopped at a node.
type RollError struct {
	Node       string
	Done, Left int
	// Cause is a *DrainError, unless a node could not be added.
	Cause error
}

func (e *RollError) Unwrap() error { return e.Cause }

func (e *RollError) Error() string {
	return fmt.Sprintf("the roll stops at %s, with %d of %d nodes replaced and %d left: %v", e.Node, e.Done, e.Done+e.Left, e.Left, e.Cause)
}

type rollOptions struct {
	targets *targets
	// choice is how the nodes were chosen, as text.
	choice string
	surge  int
	like   string
	drain  drainOptions
}

func rollNodesVerb(c *command) func([]string) (action, error) {
	var r rollOptions
	chosen := c.targetFlags().withSelector().withAll()
	c.flags.IntVar(&r.surge, "surge", 1, "")
	c.flags.StringVar(&r.like, "like", "", "")
	// Whatever upgrades a pool drains with these two. A pod that nothing brings back is worth stopping for.
	r.drain = drainOptions{ignoreDaemonSets: true, deleteEmptyDirData: true, pods: labels.Everything()}
	r.drain.declare(c)
	return func(args []string) (_ action, err error) {
		if r.surge < 0 || r.surge > manifest.MaxNodes {
			return nil, fmt.Errorf("--surge must be from 0 to berth's limit of %d, not %d", manifest.MaxNodes, r.surge)
		}
		if c.flags.Changed("like") && r.like == "" {
			return nil, errors.New("--like takes the name of a node or of a type")
		}
		r.choice = strings.TrimSpace(strings.Join(args, " ") + " " + chosen.selector + choose(chosen.all, "--all", ""))
		r.targets, err = chosen.parseNodes(args)
		return r.run, err
	}
}

// A roll is one run of the step.
type roll struct {
	*rollOptions
	*session
	machines *machines // nil without --like
	old      []*v1.Node
	// replacements has the new node's name for each old one that has one so far.
	replacements map[string]string
}

func (o *rollOptions) run(s *session) {
	r := roll{rollOptions: o, session: s, replacements: map[string]string{}}
	err := r.chooseNodes()
	if err == nil && o.like != "" {
		r.machines, err = s.machinesLike(o.like)
	}
	if err != nil {
		s.refuse(err)
		return
	}
	s.OneLineANode = true
	for i, node := range r.old {
		if err := r.replace(i); err != nil {
			s.refuse(&RollError{Node: node.Name, Done: i, Left: len(r.old) - i, Cause: err})
			r.markLeft(r.old[i:])
			return
		}
	}
}

// chooseNodes fixes the nodes before any is added, so that the new ones are not among them.
func (r *roll) chooseNodes() error {
	found, missing := r.targets.find(r)
	isLeft := func(node kinds.Object) bool { return node.GetAnnotations()[stoppedRollMark] == r.choice }
	switch resumes := slices.ContainsFunc(found, isLeft); {
	case resumes:
		found = slices.DeleteFunc(found, func(node kinds.Object) bool { return !isLeft(node) })
	case len(missing) > 0:
		return missing[0]
	case len(found) == 0:
		return fmt.Errorf("no node matches %q", r.choice)
	}
	seen := map[string]bool{}
	for _, node := range found {
		if !seen[node.GetName()] {
			r.old, seen[node.GetName()] = append(r.old, node.(*v1.Node)), true
		}
		if added := node.GetAnnotations()[replacementMark]; isLeft(node) && (typedObjects{r}).Get(kinds.Node, "", added) != nil {
			r.replacements[node.GetName()] = added
		}
	}
	return nil
}

// replace lets the cluster settle between its parts, as it does between steps.
func (r *roll) replace(i int) error {
	name := r.old[i].Name
	for _, node := range r.old[i:min(i+r.surge, len(r.old))] {
		if err := r.add(node); err != nil {
			return err
		}
	}
	// Its drivers and devices go with it.
	model := r.modelOfNode(r.old[i])
	r.settle()
	evicted, err := r.empty(name)
	if err != nil {
		return err
	}
	if node, exists := r.current(r.old[i]); exists {
		if err := r.Delete(node, metav1.DeleteOptions{}); err != nil {
			return err
		}
	}
	if err := r.addLike(model); err != nil {
		return err
	}
	r.print("node/%s replaced by %s, %d %s evicted", name, r.replacements[name], evicted, choose(evicted == 1, "pod", "pods"))
	return nil
}

func (r *roll) settle() {
	for new(timer).wait(r) {
	}
}

func (r *roll) add(old *v1.Node) error {
	if r.replacements[old.Name] != "" {
		return nil
	}
	return r.addLike(r.modelOfNode(old))
}

// addLike adds the replacement of a node, unless it has one.
func (r *roll) addLike(old nodeModel) error {
	if r.replacements[old.node.Name] != "" {
		return nil
	}
	node, model := r.machines.replacement(old, r.freeNodeName(old.node.Name, new(int)))
	if err := r.register(node, model); err != nil {
		return err
	}
	r.replacements[old.node.Name] = node.Name
	return nil
}

// empty cordons and drains a node, and keeps of the drain's output only the warnings that matter.
func (r *roll) empty(name string) (evicted int, _ error) {
	quiet := &session{Cluster: r.Cluster}
	if quiet.cordon(&targets{named: []reference{{kinds.Node, "", name}}}, true); len(quiet.Refusals) > 0 {
		return 0, quiet.Refusals[0]
	}
	quiet.Output = nil
	blocked := r.drain.drain(quiet, name)
	r.Warnings = append(r.Warnings, quiet.WarningsWithoutDaemonSets()...)
	if blocked != nil {
		return 0, blocked
	}
	r.settle()
	return len(quiet.Output), nil
}

func (r *roll) markLeft(left []*v1.Node) {
	for _, was := range left {
		live, exists := r.current(was)
		if !exists {
			continue
		}
		node := live.(*v1.Node).DeepCopy()
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, stoppedRollMark, r.choice)
		if added := r.replacements[node.Name]; added != "" {
			node.Annotations[replacementMark] = added
		}
		if err := r.Update(node); err != nil {
			r.refuse(err)
		}
	}
}
