// Package disruption plays the controller of PodDisruptionBudgets, and the eviction API that obeys them.
package disruption

import (
	"cmp"
	"iter"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/workload"
)

// A Controller is the actor.
type Controller struct {
	// Broken is told when a budget falls further below what it demands, with the owners of its pods.
	Broken func(budget string, by Shortfall, owners iter.Seq[*store.Owner])

	store     *store.Store
	workloads *workload.Controllers
	budgets   map[store.Key]*budget
	selectors index.Selectors[*budget]
	byPod     map[*store.Pod][]*budget
	scales    map[*store.Owner]scale // set while a dump is read, and never changed after
	queue     *store.Queue[*budget]
}

// A budget is the record of a PodDisruptionBudget, with counts of the pods that it selects.
type budget struct {
	store.Key
	obj           *policyv1.PodDisruptionBudget // nil once deleted
	pods, healthy int
	owners        map[*store.Owner]int
}

func budgetsByName(a, b *budget) int { return a.Compare(b.Key) }

// New starts the controller.
func New(s *store.Store, workloads *workload.Controllers) *Controller {
	c := &Controller{
		store: s, workloads: workloads, budgets: map[store.Key]*budget{}, selectors: index.Selectors[*budget]{},
		byPod: map[*store.Pod][]*budget{}, scales: map[*store.Owner]scale{}, queue: store.NewQueue(s, budgetsByName),
	}
	s.IndexChanges(kinds.PodDisruptionBudget, func(old, updated kinds.Object) {
		c.indexBudget(cmp.Or(updated, old).(*policyv1.PodDisruptionBudget), updated != nil)
	})
	s.IndexPodKeys(c.linkPod)
	s.IndexPods(func(p *store.Pod, in bool) {
		for _, b := range c.byPod[p] {
			b.healthy += index.Sign(in) * index.One(p.Is(store.Ready))
			c.queue.Add(b) // Here and not in a watch, which could not tell which budgets the pod had before.
		}
	})
	store.Watch(s, func(obj *policyv1.PodDisruptionBudget, _ bool) { c.queue.Add(c.budgets[store.KeyOf(obj)]) })
	return c
}

func (c *Controller) indexBudget(obj *policyv1.PodDisruptionBudget, exists bool) {
	b := c.budgets[store.KeyOf(obj)]
	if b == nil {
		b = &budget{Key: store.KeyOf(obj), owners: map[*store.Owner]int{}}
		c.budgets[b.Key] = b
	}
	if exists && b.obj != nil && (b.obj.Spec.Selector == obj.Spec.Selector || equality.Semantic.DeepEqual(b.obj.Spec.Selector, obj.Spec.Selector)) {
		b.obj = obj
		return
	}
	link := func(in bool) {
		c.selectors.Include(b.Namespace, b.obj.Spec.Selector, b, in)
		for _, p := range c.store.SelectPods(b.Namespace, b.obj.Spec.Selector) {
			c.link(b, p, in)
			b.healthy += index.Sign(in) * index.One(p.Is(store.Ready))
		}
	}
	if b.obj != nil {
		link(false)
	}
	if b.obj = nil; exists {
		b.obj = obj
		link(true)
	}
}

func (c *Controller) linkPod(p *store.Pod, in bool) {
	if !in {
		for _, b := range c.byPod[p] {
			b.count(p, false)
		}
		delete(c.byPod, p)
		return
	}
	for _, b := range c.selectors.Candidates(p.Object.Namespace, p.Object.Labels) {
		if index.Selects(b.obj.Spec.Selector, p.Object.Labels) {
			c.link(b, p, true)
		}
	}
}

func (c *Controller) link(b *budget, p *store.Pod, in bool) {
	b.count(p, in)
	if in {
		c.byPod[p] = append(c.byPod[p], b)
	} else {
		c.byPod[p] = slices.DeleteFunc(c.byPod[p], func(other *budget) bool { return other == b })
	}
}

func (b *budget) count(p *store.Pod, in bool) {
	b.pods += index.Sign(in)
	if p.Owner != nil {
		if b.owners[p.Owner] += index.Sign(in); b.owners[p.Owner] == 0 {
			delete(b.owners, p.Owner)
		}
	}
}

// Budgets returns the budgets that select a pod, by name.
func (c *Controller) Budgets(p *store.Pod) []*policyv1.PodDisruptionBudget {
	var budgets []*policyv1.PodDisruptionBudget
	for _, b := range slices.SortedFunc(slices.Values(c.byPod[p]), budgetsByName) {
		budgets = append(budgets, b.obj)
	}
	return budgets
}
