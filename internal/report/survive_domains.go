package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-sched/berth/internal/ask/survive"
	"github.com/berth-sched/berth/internal/report/layout"
)

const (
	domainsShown      = 8 // in a list of names
	domainGroupsShown = 5
	impactsShown      = 5
	shortsShown       = 2 // rows in all, beyond which a workload that only ends short is summed up
	wideListsEveryRow = " (-o wide lists all)"
)

func writeEveryDomain(p *layout.Printer, failed []survive.Domain, event string) {
	for _, d := range failed {
		writeDomainHeading(p, []survive.Domain{d}, event, "")
		for _, impact := range d.Workloads {
			writeImpact(p, impact, "")
		}
	}
}

// writeWorstDomains keeps to about a screen, however many domains fail.
func writeWorstDomains(p *layout.Printer, failed []survive.Domain, event string) {
	groups := groupLikeDomains(failed)
	shown := min(len(groups), domainGroupsShown)
	if len(groups) == shown+1 {
		shown++ // Its summary would be no shorter.
	}
	for _, group := range groups[:shown] {
		writeLikeDomains(p, group, event)
	}
	if rest := slices.Concat(groups[shown:]...); len(rest) > 0 {
		p.Gap()
		p.Line(0, layout.Red("✗ "), layout.Bold(fmt.Sprintf("The %s of any one of %s", event, layout.Count(len(rest), "more domain"))), layout.Faint(wideListsEveryRow))
		writeSummary(p, rest, 0)
	}
}

// groupLikeDomains joins the domains that differ only in what they interrupt, and keeps the worst first.
func groupLikeDomains(failed []survive.Domain) (groups [][]survive.Domain) {
	places := map[string]int{}
	for _, d := range failed {
		var key strings.Builder
		key.WriteString(refusalOf(d))
		for _, i := range seriousImpacts(d) {
			fmt.Fprintln(&key, i.Namespace, i.Workload, i.Severity, i.Wanted, i.Lowest, i.Final, i.BudgetBroken, i.HoldsUpDrain)
		}
		place, known := places[key.String()]
		if !known {
			place, places[key.String()], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[place] = append(groups[place], d)
	}
	return groups
}

// seriousImpacts are those that may get a row of their own. They are the first of a failed domain's.
func seriousImpacts(d survive.Domain) []survive.Impact {
	if i := slices.IndexFunc(d.Workloads, func(i survive.Impact) bool { return i.Severity == survive.Interrupted }); i >= 0 {
		return d.Workloads[:i]
	}
	return d.Workloads
}

func writeLikeDomains(p *layout.Printer, group []survive.Domain, event string) {
	first, example := group[0], ""
	if len(group) > 1 {
		example = "for " + first.Value + ": " // A message names nodes and pods, which differ among like domains.
	}
	writeDomainHeading(p, group, event, example)
	rows := seriousImpacts(first)
	rows = rows[:min(len(rows), impactsShown)]
	for len(rows) > shortsShown && rows[len(rows)-1].Severity == survive.Short {
		rows = rows[:len(rows)-1]
	}
	for _, impact := range rows {
		writeImpact(p, impact, example)
	}
	writeSummary(p, group, len(rows))
}

func writeDomainHeading(p *layout.Printer, group []survive.Domain, event, example string) {
	subject, nodes := group[0].Value, layout.Count(group[0].Nodes, "node")
	for _, count := range group[0].Devices {
		nodes += fmt.Sprintf(", %s of %s", layout.Count(count.Total, "device"), count.Driver)
	}
	if len(group) > 1 {
		var values []string
		total := 0
		for _, d := range group {
			values, total = append(values, d.Value), total+d.Nodes
		}
		subject, nodes = "any one of "+layout.Some(values, 3), layout.Count(total, "node")+" in all"
	}
	p.Gap()
	p.Line(0, layout.Red("✗ "), layout.Bold("The "+event+" of "+subject), layout.Faint(" ("+nodes+")"))
	if refusal := refusalOf(group[0]); refusal != "" {
		p.Line(2, severityCell(survive.Outage), layout.Plain("the drain never ends"))
		p.Paragraph(4, layout.Plain(example+refusal))
	}
}

// refusalOf says why a drain does not get through, unless a workload's row does.
func refusalOf(d survive.Domain) string {
	if slices.ContainsFunc(d.Workloads, func(i survive.Impact) bool { return i.HoldsUpDrain }) {
		return ""
	}
	return d.Message
}

func writeImpact(p *layout.Printer, i survive.Impact, example string) {
	p.Line(2, severityCell(i.Severity), layout.Plain(i.Workload+" in "+i.Namespace),
		layout.Faint(fmt.Sprintf(": wants %d, lowest %d, final %d", i.Wanted, i.Lowest, i.Final)))
	p.Paragraph(4, layout.Plain(example+i.Message))
}

func severityCell(severity survive.Severity) layout.Cell {
	if severity == survive.Outage {
		return layout.Red(string(severity) + ": ")
	}
	return layout.Yellow(string(severity) + ": ")
}

// writeSummary names the workloads of each severity, but for the first impacts of each domain, which have had their rows.
func writeSummary(p *layout.Printer, domains []survive.Domain, rows int) {
	var impacts []survive.Impact
	for _, d := range domains {
		impacts = append(impacts, d.Workloads[rows:]...)
	}
	for _, severity := range survive.Severities {
		workloads := workloadsOf(impacts, severity)
		if len(workloads) == 0 {
			continue
		}
		count, note := layout.Count(len(workloads), "workload"), ""
		switch {
		case rows > 0 && domains[0].Workloads[rows-1].Severity == severity:
			count, note = layout.Count(len(workloads), "more workload"), wideListsEveryRow
		case severity == survive.Interrupted:
			note = ", at zero until a pod is replaced"
		}
		if len(domains) > 1 && (rows == 0 || severity == survive.Interrupted) {
			count += " across these domains"
		}
		p.Line(2, severityCell(severity), layout.Plain(count), layout.Faint(note))
		p.Paragraph(4, layout.Plain(someWorkloads(workloads)))
	}
}

type namespacedWorkload struct{ namespace, name string }

// workloadsOf lists each workload that suffers a severity once, those that most domains harm first.
func workloadsOf(impacts []survive.Impact, severity survive.Severity) (workloads []namespacedWorkload) {
	domains := map[namespacedWorkload]int{}
	for _, i := range impacts {
		if w := (namespacedWorkload{i.Namespace, i.Workload}); i.Severity == severity {
			if domains[w]++; domains[w] == 1 {
				workloads = append(workloads, w)
			}
		}
	}
	slices.SortStableFunc(workloads, func(a, b namespacedWorkload) int { return cmp.Compare(domains[b], domains[a]) })
	return workloads
}

// someWorkloads says a namespace that all share only once.
func someWorkloads(workloads []namespacedWorkload) string {
	shared := !slices.ContainsFunc(workloads, func(w namespacedWorkload) bool { return w.namespace != workloads[0].namespace })
	names := make([]string, len(workloads))
	for i, w := range workloads {
		if names[i] = w.name; !shared {
			names[i] += " in " + w.namespace
		}
	}
	if shared {
		return layout.Some(names, impactsShown) + " in " + workloads[0].namespace
	}
	return layout.Some(names, impactsShown)
}

func withSeverity(domains []survive.Domain, severity survive.Severity) []survive.Domain {
	return slices.DeleteFunc(slices.Clone(domains), func(d survive.Domain) bool { return d.Severity != severity })
}
