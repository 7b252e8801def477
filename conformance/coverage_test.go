package conformance

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-sched/berth/conformance/judge"
	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// coverage counts what kube-scheduler did, to show that agreeing with it meant something.
type coverage map[string]int

const (
	decisions      = "decisions"
	preempted      = "preemption"
	preemptedMany  = "preemption of several pods"
	brokeBudget    = "preemption that breaks a budget"
	sparedBudget   = "preemption that avoids a node for its budgets"
	refused        = "refusal by a pre-filter"
	heldByNominee  = "room held by a nominated pod"
	tookNomination = "pod that takes its nominated node"

	choseDevices   = "choice of devices"
	notEnqueued    = "pod that waits for a resource claim"
	selectorFailed = "error of a request for devices"
	freedClaim     = "claim that is deallocated or deleted"
)

func rejects(plugin string) string { return "filter " + plugin + " rejects a node" }
func decides(plugin string) string { return "score " + plugin + " changes the winner" }

func (c coverage) verdict(v *judge.Verdict) {
	c[decisions]++
	count := func(what string, shown bool) {
		if shown {
			c[what]++
		}
	}
	for plugin, nodes := range v.Rejections {
		c[rejects(plugin)] += nodes
	}
	// Only bound pods meet this rule, and their nodes are not gone through one by one.
	count(rejects(engine.NodeName), slices.Contains(v.Rules, engine.NodeName))
	count(refused, v.Refused)
	count(notEnqueued, v.NotEnqueued)
	count(selectorFailed, len(v.Errors) > 0)
	count(freedClaim, len(v.Freed) > 0)
	count(heldByNominee, v.HeldByNominees > 0)
	if p := v.Preemption; p != nil {
		c[preempted]++
		count(preemptedMany, len(p.Victims) > 1)
		count(brokeBudget, p.BreaksBudget)
		count(sparedBudget, !p.BreaksBudget && p.OthersBreakBudget)
	}
}

// scores counts the plugins without which none of the top nodes would have won.
func (c coverage) scores(byNode map[string]judge.Scores, top []string) {
	for _, w := range engine.DefaultProfile("").Scores {
		if !slices.ContainsFunc(topNodes(byNode, w.Name), func(node string) bool { return slices.Contains(top, node) }) {
			c[decides(w.Name)]++
		}
	}
}

func (c coverage) missed(r release.Release) (missed []string) {
	wanted := []string{preempted, preemptedMany, brokeBudget, sparedBudget, refused, heldByNominee, tookNomination}
	if r.Has(release.DynamicResources) {
		wanted = append(wanted, choseDevices, notEnqueued, selectorFailed, freedClaim)
	}
	defaults := engine.DefaultProfile("")
	for _, name := range defaults.Filters {
		wanted = append(wanted, rejects(name))
	}
	for _, w := range defaults.Scores {
		wanted = append(wanted, decides(w.Name))
	}
	impossible := map[string]bool{
		rejects(engine.DynamicResources):     !r.Has(release.DynamicResources),
		decides(engine.DynamicResources):     !r.Has(release.AlternativesScore),
		rejects(engine.NodeDeclaredFeatures): !r.Has(release.DeclaredFeatures),
		decides(engine.VolumeBinding):        !r.Has(release.StorageCapacityScore),
	}
	return slices.DeleteFunc(wanted, func(what string) bool { return c[what] > 0 || impossible[what] })
}

func (c coverage) String() string {
	var b strings.Builder
	for _, what := range slices.Sorted(maps.Keys(c)) {
		fmt.Fprintf(&b, "\n%9d  %s", c[what], what)
	}
	return b.String()
}
