package digest

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain"
	"github.com/berth-sched/berth/internal/ask/explain/rules"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/report/layout"
)

// GroupSize counts the pods of a group, and its workloads unless they are all bare pods.
func GroupSize(members []kube.Ref, pods int) string {
	switch {
	case pods == 0:
		return layout.Count(len(members), "workload")
	case !slices.ContainsFunc(members, func(ref kube.Ref) bool { return ref.Kind != kinds.Pod.Name }):
		return layout.Count(pods, "pod")
	}
	return layout.Count(pods, "pod") + " of " + layout.Count(len(members), "workload")
}

// ShortOf follows the state of a group, and is empty if no resource is scarce.
func ShortOf(resource v1.ResourceName, oversized bool) string {
	switch {
	case resource == "":
		return ""
	case oversized:
		return ", too large for their nodes in " + string(resource)
	}
	return ", short of " + string(resource)
}

// Members names the first of a group's workloads, and counts the rest.
func Members(members []kube.Ref, name func(kube.Ref) string) string {
	const named = 3
	names := make([]string, len(members))
	for i, ref := range members[:min(len(members), named+1)] {
		names[i] = name(ref)
	}
	return layout.Some(names, named)
}

// FixSummary adds to the summary of a fix how far it goes, if the group has several workloads.
func FixSummary(g explain.ProblemGroup, f explain.GroupFix) string {
	switch {
	case len(g.Members) <= 1 || g.Pods == 0:
		return f.Summary
	case slices.Contains(f.Actions, rules.AddProfile): // It is for all of them, but was played for the example alone.
		return f.Summary
	case f.Helps == g.Pods && g.Pods == 2:
		return f.Summary + " This helps both pods."
	case f.Helps == g.Pods:
		return fmt.Sprintf("%s This helps all %s.", f.Summary, layout.Count(g.Pods, "pod"))
	case f.ExampleOnly:
		return fmt.Sprintf("%s This edits only %s, and helps %s of the %s.", f.Summary, g.Example.Ref, layout.Number(f.Helps), layout.Count(g.Pods, "pod"))
	}
	return fmt.Sprintf("%s This helps %s of the %s.", f.Summary, layout.Number(f.Helps), layout.Count(g.Pods, "pod"))
}

// Script returns the diff and the command lines of a fix.
func Script(f explain.Fix) string {
	if commands := Commands(f); commands != "" {
		return f.Diff + commands + "\n"
	}
	return f.Diff
}

// Commands returns the command lines of a fix, with no newline after the last, which a shell would run as it is pasted.
func Commands(f explain.Fix) string {
	var lines []string
	for _, step := range slices.Concat(f.Steps, f.Then) {
		lines = append(lines, Pasteable(step))
	}
	return strings.Join(lines, "\n")
}
