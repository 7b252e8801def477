// Package survive answers what the loss or the drain of each zone, node or other domain would do.
package survive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lists"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/step"
	"github.com/berth-sched/berth/internal/text/printable"
)

// A Result has each domain's outcome, from a trial of its own.
type Result struct {
	By      string   `json:"by"`
	Drain   bool     `json:"drain"`
	Domains []Domain `json:"domains"`
	// Unlabelled counts the nodes that are in no domain, and so were never taken away.
	Unlabelled int `json:"unlabelled,omitempty"`
}

// A Domain is the nodes that have one value of the label.
type Domain struct {
	Value   string        `json:"value"`
	Nodes   int           `json:"nodes"`
	Verdict trial.Verdict `json:"-"`
	// Survives is the verdict as the JSON gives it.
	Survives bool `json:"survives"`
	// Step does the same to a plan. Message is set if it is a drain that does not get through.
	Step      string   `json:"step"`
	Message   string   `json:"message,omitempty"`
	Workloads []Impact `json:"workloads"`
}

// Verdict is Yes if that of every domain is.
func (r Result) Verdict() trial.Verdict {
	return trial.YesIf(!slices.ContainsFunc(r.Domains, func(d Domain) bool { return d.Verdict != trial.Yes }))
}

// Options say what to take away, and how.
type Options struct {
	By    string // a node label
	Drain bool
	// Replay, if set, makes a second cluster in the very same state, so that a second core can share a long job.
	Replay func(context.Context) (*sim.Cluster, error)
	// Progress, if set, is called before each domain that is tried on the original cluster.
	Progress func(done, total int)
}

// domainsWorthAReplay is how many domains it takes for a second core to win back the time of a replay.
const domainsWorthAReplay = 500

// Run takes away the nodes of each value of a label in turn, and lets the cluster settle.
func Run(ctx context.Context, c *sim.Cluster, options Options) (Result, error) {
	key, nodes := options.By, lookup.NodesOf(c)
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
	result := Result{By: key, Drain: options.Drain, Domains: make([]Domain, len(domains)), Unlabelled: len(nodes.All) - len(labelled)}

	// The original and its replay give the same result for a domain, so each takes the next one when it is free.
	var taken atomic.Int64
	work := func(finder problem.Finder, progress func(done, total int)) (err error) {
		for i := int(taken.Add(1)) - 1; i < len(domains); i = int(taken.Add(1)) - 1 {
			if progress != nil {
				progress(i, len(domains))
			}
			if result.Domains[i], err = takeAway(ctx, finder, options, domains[i]); err != nil {
				taken.Store(int64(len(domains)))
				return err
			}
		}
		return nil
	}
	var second errgroup.Group
	replaying, stopReplay := context.WithCancel(ctx)
	if options.Replay != nil && len(domains) >= domainsWorthAReplay && runtime.GOMAXPROCS(0) > 1 {
		second.Go(func() error {
			if other, err := options.Replay(replaying); err == nil {
				return work(problem.NewFinder(other), nil)
			}
			return nil // The first core has finished, and stopped the replay.
		})
	}
	err := work(problem.Finder{Cluster: c, Nodes: nodes}, options.Progress)
	stopReplay()
	return result, cmp.Or(err, second.Wait())
}

// stepFor returns the command line that takes a domain's nodes away.
func stepFor(options Options, nodes []*v1.Node) string {
	targets := []string{"-l", options.By + "=" + nodes[0].Labels[options.By]}
	if len(nodes) == 1 {
		targets = []string{nodes[0].Name} // A selector would have to be matched against every node.
	}
	if options.Drain {
		return printable.Command(slices.Concat([]string{"drain"}, targets, []string{"--ignore-daemonsets", "--delete-emptydir-data", "--force"})...)
	}
	return printable.Command(append([]string{"lose", "nodes"}, targets...)...)
}

func takeAway(ctx context.Context, finder problem.Finder, options Options, nodes []*v1.Node) (Domain, error) {
	c := finder.Cluster
	domain := Domain{Value: nodes[0].Labels[options.By], Nodes: len(nodes), Step: stepFor(options, nodes), Workloads: []Impact{}}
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
	result, err := t.Run(ctx, domain.Step, "")
	if err != nil {
		return Domain{}, err
	}
	for _, change := range result.Changes {
		if change.Kind == kinds.DaemonSet.Name || static[change.Ref] {
			continue
		}
		if impact := impactOf(change); impact.EndsShort || impact.Interrupted || impact.BudgetBroken {
			impact.Message = describe(c, impact, change)
			domain.Workloads = append(domain.Workloads, impact)
		}
	}
	for _, refusal := range result.Refusals {
		domain.Message = cmp.Or(domain.Message, refusal.Error())
		if drain, ok := errors.AsType[*step.DrainError](refusal); ok {
			for _, eviction := range drain.Evictions {
				domain.noteHoldUp(finder, eviction, result.Changes)
			}
		}
	}
	domain.Survives = len(domain.Workloads) == 0 && len(result.Refusals) == 0
	domain.Verdict = trial.YesIf(domain.Survives)
	return domain, nil
}
