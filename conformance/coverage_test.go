package conformance

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// coverage counts what kube-scheduler did, to show that agreeing with it meant something.
type coverage map[string]int

const (
	preempted      = "preemption"
	preemptedMany  = "preemption of several pods"
	brokeBudget    = "preemption that breaks a budget"
	sparedBudget   = "preemption that avoids a node for its budgets"
	refused        = "refusal by a pre-filter"
	heldByNominee  = "room held by a nominated pod"
	tookNomination = "pod that takes its nominated node"
)

func rejects(plugin string) string { return "filter " + plugin + " rejects a node" }
func decides(plugin string) string { return "score " + plugin + " changes the winner" }

func (c coverage) rejection(status *fwk.Status) {
	c[rejects(status.Plugin())]++
	for _, reason := range status.Reasons() {
		c["reason: "+reason]++
	}
}

func (c coverage) failure(unfit *framework.FitError) {
	if unfit.Diagnosis.PreFilterMsg != "" {
		c[refused]++
	}
	// Only bound pods meet this rule, and their nodes are not gone through one by one.
	if unfit.Diagnosis.UnschedulablePlugins.Has(engine.NodeName) {
		c[rejects(engine.NodeName)]++
	}
}

func (c coverage) preemption(byNode map[string]*extenderv1.Victims, chosen string) {
	c[preempted]++
	if len(byNode[chosen].Pods) > 1 {
		c[preemptedMany]++
	}
	if byNode[chosen].NumPDBViolations > 0 {
		c[brokeBudget]++
	} else if slices.ContainsFunc(slices.Collect(maps.Values(byNode)), func(v *extenderv1.Victims) bool { return v.NumPDBViolations > 0 }) {
		c[sparedBudget]++
	}
}

// scores counts the plugins without which none of the top nodes would have won.
func (c coverage) scores(byNode map[string]scores, top []string) {
	for _, w := range engine.DefaultProfile("").Scores {
		if !slices.ContainsFunc(topNodes(byNode, w.Name), func(node string) bool { return slices.Contains(top, node) }) {
			c[decides(w.Name)]++
		}
	}
}

func (c coverage) missed() (missed []string) {
	wanted := []string{preempted, preemptedMany, brokeBudget, sparedBudget, refused, heldByNominee, tookNomination}
	defaults := engine.DefaultProfile("")
	for _, name := range defaults.Filters {
		wanted = append(wanted, rejects(name))
	}
	for _, w := range defaults.Scores {
		wanted = append(wanted, decides(w.Name))
	}
	return slices.DeleteFunc(wanted, func(what string) bool { return c[what] > 0 })
}

func (c coverage) String() string {
	var b strings.Builder
	for _, what := range slices.Sorted(maps.Keys(c)) {
		fmt.Fprintf(&b, "\n%9d  %s", c[what], what)
	}
	return b.String()
}
