package size

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/step"
	"github.com/berth-sched/berth/internal/text/printable"
)

func addStep(count int, like string, flags ...string) string {
	return printable.Command(append([]string{"add", "nodes", strconv.Itoa(count), "--like", like}, flags...)...)
}

func (g *group) addStep(count int, flags ...string) string {
	return addStep(count, g.model.Name, slices.Concat(g.flags, flags)...)
}

func (s *sizer) drainStep(node *v1.Node) string {
	words := []string{"kubectl", "drain", node.Name, string(step.FlagIgnoreDaemonSets)}
	if s.loads[node.Name].hasEmptyDir {
		words = append(words, string(step.FlagDeleteEmptyDirData))
	}
	return printable.Command(words...)
}

func deleteStep(node *v1.Node) string {
	return printable.Command("kubectl", "delete", "node", node.Name)
}

func (s *sizer) addSteps(x set, flags ...string) (lines []string) {
	for i, g := range s.groups {
		if more := x[i] - len(g.existing); more > 0 {
			lines = append(lines, g.addStep(more, flags...))
		}
	}
	return lines
}

// leaving returns the cluster's nodes that a set lacks. Those with the largest pods go first, while there is most room.
func (s *sizer) leaving(x set) (nodes []*v1.Node) {
	for i, g := range s.groups {
		nodes = append(nodes, g.existing[min(x[i], len(g.existing)):]...)
	}
	slices.SortFunc(nodes, func(a, b *v1.Node) int {
		return cmp.Or(cmp.Compare(s.loads[b.Name].largest, s.loads[a.Name].largest), strings.Compare(a.Name, b.Name))
	})
	return nodes
}

func namesOf(nodes []*v1.Node) (names []string) {
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return names
}

// migrate takes the given cluster to a set of nodes. New nodes come first. Those that leave are all cordoned before
// any is drained, so that no pod moves twice.
func (p *play) migrate(ctx context.Context) (*failure, error) {
	c := p.cluster
	// Pods that wait would take the first new nodes, before the other zones and the DaemonSets' pods are there.
	if old := lookup.List[*v1.Node](c, ""); p.someWait && len(p.addSteps(p.set)) > 0 {
		if f, err := p.run(ctx, p.addSteps(p.set, "--cordoned")...); f != nil || err != nil {
			return f, err
		}
		if f, err := p.run(ctx, uncordonStep(old, lookup.List[*v1.Node](c, ""))); f != nil || err != nil {
			return f, err
		}
	} else if f, err := p.run(ctx, p.addSteps(p.set)...); f != nil || err != nil {
		return f, err
	}
	leaving, waiting := p.leaving(p.set), c.Counts().Waiting
	if open := lists.Filter(leaving, func(node *v1.Node) bool { return !node.Spec.Unschedulable }); len(leaving) > 1 && len(open) > 0 {
		if f, err := p.run(ctx, printable.Command(append([]string{"kubectl", "cordon"}, lists.Distinct(namesOf(open))...)...)); f != nil || err != nil {
			return f, err
		}
	}
	for i, node := range leaving {
		f, err := p.run(ctx, p.drainStep(node), deleteStep(node))
		// It is not enough that all is well after the last drain.
		if f == nil && err == nil && c.Counts().Waiting > waiting {
			f, err = p.check(ctx, stage{}, p.stuck(nil))
		}
		if f != nil {
			for _, left := range leaving[i+1:] {
				f.unmoved += p.loads[left.Name].pods
			}
		}
		if f != nil || err != nil {
			return f, err
		}
	}
	return nil, nil
}

// uncordonStep opens the nodes that are among all and not among the old.
func uncordonStep(old, all []*v1.Node) string {
	const mostNamed = 8
	had := sets.New(namesOf(old)...)
	added := lists.Filter(all, func(node *v1.Node) bool { return !had.Has(node.Name) })
	if len(added) > mostNamed && len(old) == 0 {
		return "kubectl uncordon -l " + v1.LabelHostname
	}
	return printable.Command(append([]string{"kubectl", "uncordon"}, namesOf(added)...)...)
}

// run plays steps of the migration, up to one that is refused.
func (p *play) run(ctx context.Context, lines ...string) (*failure, error) {
	for _, line := range lines {
		result, err := runLine(ctx, p.cluster, line)
		if err != nil {
			return nil, err
		}
		if p.steps, p.results = append(p.steps, line), append(p.results, result); len(result.Refusals) > 0 {
			if f, err := p.check(ctx, stage{}, p.stuck(nil)); f != nil || err != nil {
				return f, err
			}
			return &failure{refusal: result.Refusals[0]}, nil
		}
	}
	return nil, nil
}

func runLine(ctx context.Context, c *sim.Cluster, line string) (sim.Result, error) {
	parsed, err := step.Parse(ctx, line, step.Options{})
	if err != nil {
		return sim.Result{}, err
	}
	return c.Run(ctx, parsed)
}
