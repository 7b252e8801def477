package admission

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// namespaceQuotas tracks the quotas of one namespace. What each has used is the sum of the costs of the
// objects that are within its scopes.
type namespaceQuotas struct {
	tracked []*trackedQuota // by name
	costs   map[objectKey]*cost
	lastPod *cost // a workload's pods come one after another, and cost the same

	extendedNames extendedNames
}

// A trackedQuota is a quota and what is used of it.
type trackedQuota struct {
	quota *v1.ResourceQuota
	used  v1.ResourceList
}

type objectKey struct {
	kind *kinds.Kind
	name string
}

func keyOf(obj kinds.Object) objectKey { return objectKey{kinds.Of(obj), obj.GetName()} }

func (c *Chain) quotasOf(namespace string) *namespaceQuotas {
	if c.quotas[namespace] == nil {
		q := &namespaceQuotas{costs: map[objectKey]*cost{}, extendedNames: c.extendedNames}
		for obj := range c.contents(namespace) {
			q.add(obj.(kinds.Object))
		}
		put(&c.quotas, namespace, q)
	}
	return c.quotas[namespace]
}

func (q *namespaceQuotas) find(name string) (int, bool) {
	return slices.BinarySearchFunc(q.tracked, name, func(a *trackedQuota, name string) int { return strings.Compare(a.quota.Name, name) })
}

func (q *namespaceQuotas) setQuota(quota *v1.ResourceQuota) {
	i, exists := q.find(quota.Name)
	if exists && same(q.tracked[i].quota.Spec, quota.Spec) {
		return
	}
	if !exists {
		q.tracked = slices.Insert(q.tracked, i, nil)
	}
	q.tracked[i] = &trackedQuota{quota: quota, used: v1.ResourceList{}}
	for _, cost := range q.costs {
		q.tracked[i].adjust(cost, (*resource.Quantity).Add)
	}
}

// removeQuota returns how many are left.
func (q *namespaceQuotas) removeQuota(name string) int {
	if i, exists := q.find(name); exists {
		q.tracked = slices.Delete(q.tracked, i, i+1)
	}
	return len(q.tracked)
}

func (q *namespaceQuotas) add(obj kinds.Object) {
	key := keyOf(obj)
	if key.kind == nil {
		return
	}
	cost := q.costOf(obj, q.costs[key])
	if cost == q.costs[key] {
		return
	}
	q.remove(key)
	q.costs[key] = cost
	for _, a := range q.tracked {
		a.adjust(cost, (*resource.Quantity).Add)
	}
}

func (q *namespaceQuotas) remove(key objectKey) {
	if cost := q.costs[key]; cost != nil {
		delete(q.costs, key)
		for _, a := range q.tracked {
			a.adjust(cost, (*resource.Quantity).Sub)
		}
	}
}

func (a *trackedQuota) adjust(cost *cost, apply func(*resource.Quantity, resource.Quantity)) {
	if !cost.within(&a.quota.Spec) {
		return
	}
	for name := range a.quota.Spec.Hard {
		if quantity, ok := cost.usage[name]; ok {
			used := a.used[name]
			apply(&used, quantity)
			a.used[name] = used
		}
	}
}

// usedAmount returns what is used in the format of the hard limit. A sum has the format of whichever object came first.
func (a *trackedQuota) usedAmount(name v1.ResourceName) resource.Quantity {
	used := a.used[name].DeepCopy()
	used.Format = a.quota.Spec.Hard[name].Format
	return used
}

// A QuotaError is a ResourceQuota's refusal.
type QuotaError struct {
	Quota string
	// Requested, Used and Hard hold the resources that would be exceeded.
	Requested, Used, Hard v1.ResourceList
	// Unstated has, for each resource that the quota tracks, the containers that do not ask for it.
	Unstated map[v1.ResourceName][]string
}

func (e *QuotaError) Error() string {
	if len(e.Unstated) > 0 {
		var parts []string
		for _, name := range keys(e.Unstated) {
			parts = append(parts, fmt.Sprintf("%s for: %s", name, strings.Join(e.Unstated[name], ",")))
		}
		return fmt.Sprintf("failed quota: %s: must specify %s", e.Quota, strings.Join(parts, "; "))
	}
	text := func(list v1.ResourceList) string {
		var parts []string
		for _, name := range keys(list) {
			parts = append(parts, string(name)+"="+amount(list, name))
		}
		return strings.Join(parts, ",")
	}
	return fmt.Sprintf("exceeded quota: %s, requested: %s, used: %s, limited: %s", e.Quota, text(e.Requested), text(e.Used), text(e.Hard))
}

// check verifies that every quota has room for obj, or for what it has grown by.
func (q *namespaceQuotas) check(obj kinds.Object) *denial {
	before := q.costs[keyOf(obj)]
	cost := q.costOf(obj, nil)
	for _, a := range q.tracked {
		if err := a.checkStated(cost); err != nil {
			return &denial{kube.RefOf(a.quota), err}
		}
	}
	for _, a := range q.tracked {
		if err := a.checkRoom(cost, before); err != nil {
			return &denial{kube.RefOf(a.quota), err}
		}
	}
	return nil
}

func (a *trackedQuota) checkStated(cost *cost) error {
	if len(cost.unstated) == 0 || !cost.within(&a.quota.Spec) {
		return nil
	}
	var unstated map[v1.ResourceName][]string
	for name := range a.quota.Spec.Hard {
		if names := cost.unstated[name]; len(names) > 0 {
			put(&unstated, name, names)
		}
	}
	if unstated == nil {
		return nil
	}
	return &QuotaError{Quota: a.quota.Name, Unstated: unstated}
}

func (a *trackedQuota) checkRoom(cost, before *cost) error {
	if !cost.within(&a.quota.Spec) {
		return nil
	}
	var requested, used, hard v1.ResourceList
	for name, limit := range a.quota.Spec.Hard {
		more := cost.usage[name].DeepCopy()
		if before != nil && before.within(&a.quota.Spec) {
			more.Sub(before.usage[name])
		}
		total := a.usedAmount(name)
		total.Add(more)
		// A quota that is already exceeded refuses only what would add to the excess.
		if more.Sign() > 0 && total.Cmp(limit) > 0 {
			put(&requested, name, more)
			put(&used, name, a.usedAmount(name))
			put(&hard, name, limit)
		}
	}
	if requested == nil {
		return nil
	}
	return &QuotaError{Quota: a.quota.Name, Requested: requested, Used: used, Hard: hard}
}

// QuotaStatus is the status that the quota controller would give a quota that has been Set.
// Counts of kinds that berth does not read, such as Secrets, stay as the quota came with them.
func (c *Chain) QuotaStatus(quota *v1.ResourceQuota) v1.ResourceQuotaStatus {
	status := v1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: v1.ResourceList{}}
	q := c.quotas[quota.Namespace]
	if q == nil {
		return status
	}
	if i, exists := q.find(quota.Name); exists {
		for name := range quota.Spec.Hard {
			status.Used[name] = q.tracked[i].usedAmount(name)
			if countsUnreadKind(name) || name == "count/serviceaccounts" && !c.accounts.IsListed(quota.Namespace) {
				status.Used[name] = quota.Status.Used[name]
			}
		}
	}
	return status
}

func countsUnreadKind(name v1.ResourceName) bool {
	if kind, ok := strings.CutPrefix(string(name), "count/"); ok {
		return kinds.Lookup(kind) == nil
	}
	return name == v1.ResourceSecrets || name == v1.ResourceConfigMaps
}
