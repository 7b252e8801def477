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

// A ledger is the quotas of one namespace. Each quota's use is the sum of the costs in charged that
// fall within its scopes.
type ledger struct {
	accounts []*account // by name
	charged  map[objectKey]*cost
	lastPod  *cost // siblings come one after another, and cost the same
}

type account struct {
	quota *v1.ResourceQuota
	used  v1.ResourceList
}

type objectKey struct {
	kind *kinds.Kind
	name string
}

func keyOf(obj kinds.Object) objectKey { return objectKey{kinds.Of(obj), obj.GetName()} }

func (c *Chain) openLedger(namespace string) *ledger {
	if c.ledgers[namespace] == nil {
		l := &ledger{charged: map[objectKey]*cost{}}
		for obj := range c.contents(namespace) {
			l.charge(obj.(kinds.Object))
		}
		put(&c.ledgers, namespace, l)
	}
	return c.ledgers[namespace]
}

func (l *ledger) find(name string) (int, bool) {
	return slices.BinarySearchFunc(l.accounts, name, func(a *account, name string) int { return strings.Compare(a.quota.Name, name) })
}

func (l *ledger) setQuota(quota *v1.ResourceQuota) {
	i, exists := l.find(quota.Name)
	if exists && same(l.accounts[i].quota.Spec, quota.Spec) {
		return
	}
	if !exists {
		l.accounts = slices.Insert(l.accounts, i, nil)
	}
	l.accounts[i] = &account{quota: quota, used: v1.ResourceList{}}
	for _, cost := range l.charged {
		l.accounts[i].post(cost, (*resource.Quantity).Add)
	}
}

// removeQuota returns how many are left.
func (l *ledger) removeQuota(name string) int {
	if i, exists := l.find(name); exists {
		l.accounts = slices.Delete(l.accounts, i, i+1)
	}
	return len(l.accounts)
}

func (l *ledger) charge(obj kinds.Object) {
	key := keyOf(obj)
	if key.kind == nil {
		return
	}
	cost := l.costOf(obj, l.charged[key])
	if cost == l.charged[key] {
		return
	}
	l.refund(key)
	l.charged[key] = cost
	for _, a := range l.accounts {
		a.post(cost, (*resource.Quantity).Add)
	}
}

func (l *ledger) refund(key objectKey) {
	if cost := l.charged[key]; cost != nil {
		delete(l.charged, key)
		for _, a := range l.accounts {
			a.post(cost, (*resource.Quantity).Sub)
		}
	}
}

func (a *account) post(cost *cost, apply func(*resource.Quantity, resource.Quantity)) {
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

// use writes the sum as the quota writes its limit, so that the order of charges cannot show.
func (a *account) use(name v1.ResourceName) resource.Quantity {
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

// afford checks that every quota has room for obj, or for what it has grown by.
func (l *ledger) afford(obj kinds.Object) *denial {
	before := l.charged[keyOf(obj)]
	cost := l.costOf(obj, nil)
	for _, a := range l.accounts {
		if err := a.checkStated(cost); err != nil {
			return &denial{kube.RefOf(a.quota), err}
		}
	}
	for _, a := range l.accounts {
		if err := a.checkRoom(cost, before); err != nil {
			return &denial{kube.RefOf(a.quota), err}
		}
	}
	return nil
}

func (a *account) checkStated(cost *cost) error {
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

func (a *account) checkRoom(cost, before *cost) error {
	if !cost.within(&a.quota.Spec) {
		return nil
	}
	var requested, used, hard v1.ResourceList
	for name, limit := range a.quota.Spec.Hard {
		more := cost.usage[name].DeepCopy()
		if before != nil && before.within(&a.quota.Spec) {
			more.Sub(before.usage[name])
		}
		total := a.use(name)
		total.Add(more)
		// A quota that is already exceeded refuses only what would add to the excess.
		if more.Sign() > 0 && total.Cmp(limit) > 0 {
			put(&requested, name, more)
			put(&used, name, a.use(name))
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
	l := c.ledgers[quota.Namespace]
	if l == nil {
		return status
	}
	if i, exists := l.find(quota.Name); exists {
		for name := range quota.Spec.Hard {
			status.Used[name] = l.accounts[i].use(name)
			if countsUnreadKind(name) {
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
