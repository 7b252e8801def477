// Package survive answers what the loss or the drain of each zone, node or other domain would do.
package survive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/devices"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/step"
	"github.com/berth-sched/berth/internal/text/printable"
)

// A Result has each domain's outcome, from a trial of its own.
type Result struct {
	Verdict trial.Verdict `json:"verdict"`
	By      string        `json:"by"`
	Drain   bool          `json:"drain"`
	// Selector, if there is one, has picked the workloads whose harm counts, and Selected is their number.
	Selector string   `json:"selector,omitempty"`
	Selected int      `json:"selected,omitempty"`
	Domains  []Domain `json:"domains"`
	// Devices are those of the cluster before any domain is taken away.
	Devices []devices.Count `json:"devices,omitempty"`
	// Unlabelled counts the nodes that are in no domain, and so were never taken away.
	Unlabelled int `json:"unlabelled,omitempty"`
	// Unjudged has that of the options and that of every domain, and Warnings those that the trials brought.
	Unjudged []trial.Unjudged `json:"unjudged"`
	Warnings []sim.Warning    `json:"-"`
}

// A Domain is the nodes that have one value of the label.
type Domain struct {
	Value string `json:"value"`
	Nodes int    `json:"nodes"`
	// Devices are those that go with its nodes.
	Devices []devices.Count `json:"devices,omitempty"`
	Verdict trial.Verdict   `json:"verdict"`
	// Survives is nil if the verdict is Unknown.
	Survives *bool `json:"survives"`
	// Severity is that of the worst harm that it surely does.
	Severity Severity `json:"severity,omitempty"`
	// Step does the same to a plan. Message is set if it is a drain that does not get through.
	Step      string   `json:"step"`
	Message   string   `json:"message,omitempty"`
	Workloads []Impact `json:"workloads"`
	// Growth is the nodes that pools add in its place, none of them in it.
	trial.Growth
	// HeldUpByOthers means that the drain never ends, because of a workload that the selector leaves out.
	HeldUpByOthers bool `json:"heldUpByOthers,omitempty"`

	unjudged []trial.Unjudged
	warnings []sim.Warning
}

// Options say what to take away, and how.
type Options struct {
	By    string // a node label
	Drain bool
	// Selector, if set, picks the workloads whose harm counts. The others are played all the same.
	Selector labels.Selector
	// Skipped has the custom resources of the input, whose labels the cluster does not hold.
	Skipped []manifest.Skipped
	// Unjudged is what is not judged about the cluster as it is. With any, no domain is known to be survived.
	Unjudged []trial.Unjudged
	// Progress, if set, is called before each domain.
	Progress func(done, total int)
}

// Run takes away the nodes of each value of a label in turn, and lets the cluster settle.
func Run(ctx context.Context, c *sim.Cluster, options Options) (Result, error) {
	finder := problem.NewFinder(c)
	key, nodes := options.By, finder.Nodes
	labelled := lists.Filter(nodes.All, func(n *v1.Node) bool {
		_, has := n.Labels[key]
		return has
	})
	if len(labelled) == 0 {
		if meant, ok := nodes.Labels().CorrectKey(key); ok {
			return Result{}, fmt.Errorf("no node has the label %q (did you mean %q?)", key, meant)
		}
		return Result{}, fmt.Errorf("no node has the label %q", key)
	}
	slices.SortStableFunc(labelled, func(a, b *v1.Node) int { return strings.Compare(a.Labels[key], b.Labels[key]) })
	domains := lists.GroupBy(labelled, func(n *v1.Node) string { return n.Labels[key] })
	result := Result{By: key, Drain: options.Drain, Devices: c.Devices(), Domains: make([]Domain, len(domains)), Unlabelled: len(nodes.All) - len(labelled)}
	selected, err := scopeOf(c, options, nodes.All)
	if err != nil {
		return Result{}, err
	}
	if selected != nil {
		result.Selector, result.Selected = options.Selector.String(), len(selected.picked)
	}

	options.Unjudged = slices.Concat(options.Unjudged, downAlready(c, selected))
	unjudged := slices.Clone(options.Unjudged)
	for i, nodes := range domains {
		if options.Progress != nil {
			options.Progress(i, len(domains))
		}
		d, err := takeAway(ctx, finder, options, selected, nodes)
		if err != nil {
			return Result{}, err
		}
		result.Domains[i] = d
		unjudged, result.Warnings = append(unjudged, d.unjudged...), append(result.Warnings, d.warnings...)
	}
	result.Unjudged = trial.Distinct(unjudged)
	result.Verdict = trial.VerdictOf(result.Reaches(Interrupted), len(result.Unjudged) > 0)
	return result, nil
}

// downAlready lists the workloads that have no ready pod to lose. Where theirs would run is not known.
func downAlready(c *sim.Cluster, selected *scope) (down []trial.Unjudged) {
	for _, w := range trial.Observe(c).Stuck {
		if (selected.has(w.Ref) || selected.mayHave(w.Ref)) && w.Ready == 0 && w.Wanted > 0 && w.Kind != kinds.DaemonSet.Name && !slices.ContainsFunc(w.Pods(), c.IsUnsupported) {
			down = append(down, trial.NotJudged(sim.Unjudged{Ref: w.Ref, Reason: "none of its pods is ready even with every node there; berth explain says why"}))
		}
	}
	return down
}

// stepFor returns the command line that takes a domain's nodes away.
func stepFor(options Options, nodes []*v1.Node, hasPools bool) string {
	targets := []string{"-l", options.By + "=" + nodes[0].Labels[options.By]}
	// A selector would have to be matched against every node. But only a selector tells pools that the whole domain is lost.
	if len(nodes) == 1 && (!hasPools || options.By == v1.LabelHostname) {
		targets = []string{nodes[0].Name}
	}
	if options.Drain {
		return printable.Command(slices.Concat([]string{"drain"}, targets, []string{"--ignore-daemonsets", "--delete-emptydir-data", "--force"})...)
	}
	return printable.Command(append([]string{"lose", "nodes"}, targets...)...)
}

func takeAway(ctx context.Context, finder problem.Finder, options Options, selected *scope, nodes []*v1.Node) (Domain, error) {
	c := finder.Cluster
	domain := Domain{Value: nodes[0].Labels[options.By], Nodes: len(nodes), Step: stepFor(options, nodes, c.HasPools()), Workloads: []Impact{}}
	domain.Devices = c.Engine().CountDevices(devices.Own, nodes...)
	// Daemons and static pods belong to their nodes, so it is no harm that they go with them.
	static := map[kube.Ref]bool{}
	for _, node := range nodes {
		for _, pod := range c.PodsOn(node.Name) {
			if kube.IsMirror(pod) {
				static[kube.RefOf(pod)] = true
			}
		}
	}
	t := trial.Begin(c)
	defer t.Rollback()
	t.LoseDomain(labels.SelectorFromValidatedSet(labels.Set{options.By: domain.Value}))
	result, err := t.Run(ctx, domain.Step, "")
	if err != nil {
		return Domain{}, err
	}
	domain.warnings, domain.unjudged = t.Notes()
	domain.Growth = trial.GrowthOf(t.Added())
	for _, change := range result.Changes {
		if change.Kind == kinds.DaemonSet.Name || static[change.Ref] {
			continue
		}
		switch pod, impact := unsupportedReplacement(c, change), ImpactOf(change); {
		case pod != nil:
			domain.unjudged = append(domain.unjudged, trial.OfUnsupported(c, pod))
		case !impact.EndsShort && !impact.Interrupted && !impact.BudgetBroken:
		case selected.has(change.Ref):
			impact.Message = describe(c, impact, change)
			domain.Workloads = append(domain.Workloads, impact)
		case selected.mayHave(change.Ref):
			domain.unjudged = append(domain.unjudged, undecidedHarm(change.Ref))
		}
	}
	for _, refusal := range result.Refusals {
		domain.noteRefusal(finder, selected, refusal, result.Changes)
	}
	for i := range domain.Workloads {
		domain.Workloads[i].Severity = domain.Workloads[i].severity()
	}
	domain.Severity = domain.severity()
	domain.Verdict = trial.VerdictOf(domain.Severity != "", len(domain.unjudged)+len(options.Unjudged) > 0)
	if domain.Verdict != trial.Unknown {
		domain.Survives = new(domain.Verdict == trial.Yes)
	}
	return domain, nil
}

// noteRefusal adds a drain that does not get through, unless all that it waits for is Unsupported pods, or pods out of scope.
func (d *Domain) noteRefusal(finder problem.Finder, selected *scope, refusal error, changes []sim.Change) {
	drain, ok := errors.AsType[*step.DrainError](refusal)
	if !ok || len(drain.Evictions) == 0 {
		d.Message = cmp.Or(d.Message, refusal.Error())
		return
	}
	for _, eviction := range drain.Evictions {
		switch pod, ref := trial.AwaitedUnsupported(finder.Cluster, eviction), finder.WorkloadOf(eviction.Pod).Ref; {
		case pod != nil:
			d.unjudged = append(d.unjudged, trial.OfUnsupported(finder.Cluster, pod))
		case selected.has(ref):
			d.Message = cmp.Or(d.Message, refusal.Error())
			d.noteHoldUp(finder, eviction, changes)
		case selected.mayHave(ref):
			d.unjudged = append(d.unjudged, undecidedHarm(ref))
		default:
			d.HeldUpByOthers = true
		}
	}
}
