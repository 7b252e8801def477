package diagnose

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

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/step"
	"github.com/berth-sched/berth/internal/text/printable"
)

// A Survival is what the loss or the drain of each domain, one at a time, would do.
type Survival struct {
	By      string   `json:"by"`
	Drain   bool     `json:"drain"`
	Domains []Domain `json:"domains"`
	// Unlabelled counts the nodes that are in no domain, and so were never taken away.
	Unlabelled int `json:"unlabelled,omitempty"`
}

// A Domain is the nodes that have one value of the label.
type Domain struct {
	Value    string `json:"value"`
	Nodes    int    `json:"nodes"`
	Survives bool   `json:"survives"`
	// Step does the same to a plan. Message is set if it is a drain that does not get through.
	Step      string     `json:"step"`
	Message   string     `json:"message,omitempty"`
	Workloads []Casualty `json:"workloads"`
}

// A Casualty is a workload that drops to zero, ends short, breaks its budget or holds up a drain.
type Casualty struct {
	Workload     string `json:"workload"`
	Namespace    string `json:"namespace"`
	Wanted       int    `json:"wanted"`
	Lowest       int    `json:"lowest"`
	Final        int    `json:"final"`
	BudgetBroken bool   `json:"budgetBroken"`
	Message      string `json:"message"`
}

// Survives reports whether every domain does.
func (s Survival) Survives() bool {
	return !slices.ContainsFunc(s.Domains, func(d Domain) bool { return !d.Survives })
}

// SurviveOptions say what to take away, and how.
type SurviveOptions struct {
	By    string // a node label
	Drain bool
	// Twin, if set, makes another cluster in the very same state, so that a second core can share a long job.
	Twin func(context.Context) (*sim.Cluster, error)
}

// domainsWorthATwin is how many it takes to repay the making of one.
const domainsWorthATwin = 500

// Survive takes away the nodes of each value of a label in turn, and lets the cluster settle.
func (d *Doctor) Survive(ctx context.Context, options SurviveOptions) (Survival, error) {
	key := options.By
	labelled := filter(d.nodes, func(n *v1.Node) bool {
		_, has := n.Labels[key]
		return has
	})
	if len(labelled) == 0 {
		if meant, ok := d.nodeLabels().correctKey(key); ok {
			return Survival{}, fmt.Errorf("no node has the label %q (did you mean %q?)", key, meant)
		}
		return Survival{}, fmt.Errorf("no node has the label %q", key)
	}
	slices.SortStableFunc(labelled, func(a, b *v1.Node) int { return strings.Compare(a.Labels[key], b.Labels[key]) })
	domains := groupBy(labelled, func(n *v1.Node) string { return n.Labels[key] })
	result := Survival{By: key, Drain: options.Drain, Unlabelled: len(d.nodes) - len(labelled)}
	result.Domains = make([]Domain, len(domains))

	// A domain ends alike on either cluster, so it does not matter which takes it.
	var taken atomic.Int64
	work := func(d *Doctor) error {
		start := d.cluster.Checkpoint()
		for i := int(taken.Add(1)) - 1; i < len(domains); i = int(taken.Add(1)) - 1 {
			d.progress(i, len(domains))
			var err error
			result.Domains[i], err = d.takeAway(ctx, options, domains[i])
			if d.cluster.Rollback(start); err != nil {
				taken.Store(int64(len(domains)))
				return err
			}
		}
		return nil
	}
	var second errgroup.Group
	making, giveUp := context.WithCancel(ctx)
	if options.Twin != nil && len(domains) >= domainsWorthATwin && runtime.GOMAXPROCS(0) > 1 {
		second.Go(func() error {
			if twin, err := options.Twin(making); err == nil {
				return work(New(twin, Options{Namespace: d.options.Namespace}))
			}
			return nil // It came too late, and the first has done it all.
		})
	}
	err := work(d)
	giveUp()
	return result, cmp.Or(err, second.Wait())
}

func (d *Doctor) takeAway(ctx context.Context, options SurviveOptions, nodes []*v1.Node) (Domain, error) {
	value := nodes[0].Labels[options.By]
	domain := Domain{Value: value, Nodes: len(nodes), Workloads: []Casualty{}}
	line := func(targets ...string) string {
		if options.Drain {
			return printable.Command(slices.Concat([]string{"drain"}, targets, []string{"--ignore-daemonsets", "--delete-emptydir-data", "--force"})...)
		}
		return printable.Command(append([]string{"lose", "nodes"}, targets...)...)
	}
	// A selector would have to look at every node.
	if domain.Step = line(nodes[0].Name); len(nodes) > 1 {
		domain.Step = line("-l", options.By+"="+value)
	}
	parsed, err := step.Parse(ctx, domain.Step, step.Options{})
	if err != nil {
		return Domain{}, err
	}
	// Daemons and static pods belong to their nodes, and nothing else misses them.
	static := map[kube.Ref]bool{}
	for _, node := range nodes {
		for _, pod := range d.cluster.PodsOn(node.Name) {
			if _, mirror := pod.Annotations[v1.MirrorPodAnnotationKey]; mirror {
				static[kube.RefOf(pod)] = true
			}
		}
	}
	result, err := d.cluster.Run(ctx, parsed)
	if err != nil {
		return Domain{}, err
	}
	for _, change := range result.Changes {
		if casualty, hurt := d.assess(change); hurt && change.Kind != kinds.DaemonSet.Name && !static[change.Ref] {
			domain.Workloads = append(domain.Workloads, casualty)
		}
	}
	for _, refusal := range result.Refusals {
		if domain.Message == "" {
			domain.Message = refusal.Error()
		}
		for _, eviction := range evictionsIn(refusal) {
			d.noteHoldUp(&domain, eviction, result.Changes)
		}
	}
	domain.Survives = len(domain.Workloads) == 0 && domain.Message == ""
	return domain, nil
}

// assess does not hold against a domain what a workload lacked already.
func (d *Doctor) assess(change sim.Change) (Casualty, bool) {
	c := Casualty{
		Workload: change.String(), Namespace: change.Namespace, Wanted: change.Wanted,
		Lowest: change.Lowest, Final: change.Running, BudgetBroken: change.BrokenBudget != "",
	}
	bare := change.Kind == kinds.Pod.Name
	if bare || change.Kind == kinds.Job.Name {
		c.Wanted = max(c.Wanted, change.Before) // Once it is gone or has failed, it wants nothing.
	}
	var parts []string
	if c.Final < min(change.Before, c.Wanted) {
		parts = append(parts, fmt.Sprintf("ends with %d of %d: %s", c.Final, c.Wanted, d.whyShort(change)))
	} else if c.Lowest == 0 && change.Before > 0 {
		why := "its only pod is there"
		if change.Before > 1 {
			why = fmt.Sprintf("all %d of its pods are there", change.Before)
		}
		parts = append(parts, "drops to zero until it is replaced, because "+why)
	}
	if c.BudgetBroken {
		parts = append(parts, fmt.Sprintf("breaks PodDisruptionBudget %s with %d of %d running", change.BrokenBudget, c.Lowest, c.Wanted))
	}
	c.Message = strings.Join(parts, "; ")
	return c, len(parts) > 0
}

// whyShort keeps to the scheduler's message, since a survey for each workload of each domain would take too long.
func (d *Doctor) whyShort(change sim.Change) string {
	if change.Kind == kinds.Pod.Name && change.Waiting == 0 {
		return "it has no controller, so nothing replaces it"
	}
	findings := d.cluster.FindingsOf(change.Workload)
	if i := slices.IndexFunc(findings, func(f sim.Finding) bool { return f.Kind != sim.Stalled }); i >= 0 {
		return findings[i].Message
	}
	if waiting := filter(change.Pods(), isWaiting); len(waiting) > 0 {
		why := d.cluster.WhyWaiting(waiting[len(waiting)-1])
		message, _, _ := strings.Cut(why.Message, " preemption: ")
		return fmt.Sprintf("its replacement is %s: %s", why.Outcome, message)
	}
	if len(findings) > 0 {
		return findings[0].Message
	}
	return "its controller does not replace the pods"
}

func evictionsIn(err error) (evictions []*step.EvictionError) {
	switch e := err.(type) { //nolint:errorlint // Every branch of the tree is wanted, where errors.As stops at the first.
	case *step.EvictionError:
		return []*step.EvictionError{e}
	case interface{ Unwrap() []error }:
		for _, branch := range e.Unwrap() {
			evictions = append(evictions, evictionsIn(branch)...)
		}
	case interface{ Unwrap() error }:
		return evictionsIn(errors.Unwrap(err))
	}
	return evictions
}

// noteHoldUp adds the workload of a pod that the drain could not evict.
func (d *Doctor) noteHoldUp(domain *Domain, eviction *step.EvictionError, changes []sim.Change) {
	const holdsUp = "holds up the drain: "
	w := d.workloadOf(eviction.Pod)
	i := slices.IndexFunc(domain.Workloads, func(c Casualty) bool { return c.Workload == w.String() && c.Namespace == w.Namespace })
	if w.Name == "" || i >= 0 && strings.Contains(domain.Workloads[i].Message, holdsUp) {
		return
	}
	message := holdsUp + d.refusalTrouble(domain.Step, eviction).budgetCause()
	if i >= 0 {
		domain.Workloads[i].Message += "; " + message
		return
	}
	c := Casualty{Workload: w.String(), Namespace: w.Namespace, Wanted: w.Wanted, Lowest: w.Running, Final: w.Running, Message: message}
	if at := slices.IndexFunc(changes, func(change sim.Change) bool { return change.Ref == w.Ref }); at >= 0 {
		c.Lowest = changes[at].Lowest
	}
	domain.Workloads = append(domain.Workloads, c)
}
