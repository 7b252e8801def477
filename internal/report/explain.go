package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-sched/berth/internal/ask/diagnose"
	"github.com/berth-sched/berth/internal/text/printable"
)

// How much of an explanation the text shows.
const (
	// DiagnosesShown get all their detail. Any others get their cause alone.
	DiagnosesShown = 10
	groupsShown    = 8
	rivalsShown    = 4
	mistakesShown  = 8
)

// An Explanation is the result of berth explain.
type Explanation struct {
	Pods     []diagnose.Diagnosis `json:"pods"`
	Mistakes []diagnose.Mistake   `json:"mistakes,omitempty"`
	// Warnings are the simulation's.
	Warnings []string `json:"warnings,omitempty"`
}

// Write writes the explanation in one of the formats.
func (e Explanation) Write(w io.Writer, format Format, style Style) error {
	return writeDocument(w, format, style, e.writeText, struct {
		Version int `json:"version"`
		Explanation
	}{version, e})
}

// writeDocument writes a result that is small enough to be held whole.
func writeDocument(w io.Writer, format Format, style Style, text func(*page), document any) error {
	out := bufio.NewWriter(w)
	if format == Text {
		text(&page{w: out, Style: style})
	} else if err := Encode(out, format, document); err != nil {
		return err
	}
	return out.Flush()
}

func (e Explanation) writeText(p *page) {
	if len(e.Pods) == 0 {
		p.line(0, cell{"✓ ", green}, cell{"Nothing is stuck.", bold}, cell{" Name a pod to see why it is on its node.", plain})
	}
	for i, d := range e.Pods {
		p.gap()
		if p.writeVerdictOn(d); i < DiagnosesShown {
			p.writeDiagnosis(d)
		}
	}
	if len(e.Pods) > DiagnosesShown {
		p.gap()
		p.line(0, cell{fmt.Sprintf("Only the first %d have their nodes and fixes shown: name another to see its own.", DiagnosesShown), faint})
	}
	p.writeMistakes(e.Mistakes, mistakesShown, " (-o json lists all)")
	p.writeWarnings(e.Warnings)
}

func (p *page) writeWarnings(warnings []string) {
	if len(warnings) > 0 {
		p.gap()
	}
	for _, warning := range warnings {
		p.paragraph(0, cell{"Note: " + warning, yellow})
	}
}

func (p *page) writeMistakes(mistakes []diagnose.Mistake, limit int, hint string) {
	if len(mistakes) == 0 {
		return
	}
	p.heading("Likely mistakes")
	shown := min(limit, len(mistakes))
	for _, m := range mistakes[:shown] {
		p.paragraph(2, cell{describeMistake(m), yellow})
	}
	p.more(2, len(mistakes)-shown, "mistake", hint)
}

func describeMistake(m diagnose.Mistake) string {
	return fmt.Sprintf("%s in %s: %s", m.Workload, m.Namespace, m.Message)
}

func (p *page) writeVerdictOn(d diagnose.Diagnosis) {
	mark, state := cell{"✗ ", red}, string(d.Outcome)
	switch d.Outcome {
	case diagnose.Scheduled:
		mark, state = cell{"✓ ", green}, "runs on "+d.Node
	case diagnose.Finished, diagnose.Idle:
		mark = cell{"- ", faint}
	case diagnose.NotEvicted:
		state = fmt.Sprintf("holds up %q", d.Step)
	case diagnose.StepRefused:
		state = "refused"
	}
	subject, context := d.Pod, d.Workload
	switch {
	case d.Pod == "" && d.Workload != "":
		subject, context = d.Workload+" in "+d.Namespace, ""
	case d.Pod == "":
		subject = d.Step
	}
	if d.Count > 1 {
		context = strings.TrimPrefix(context+", "+count(d.Count, "pod")+" short", ", ")
	}
	if context != "" {
		context = " (" + context + ")"
	}
	p.line(0, mark, cell{subject + ": " + state, bold}, cell{context, faint})
	p.paragraph(2, cell{d.Cause, plain})
}

func (p *page) section(title string) {
	p.gap()
	p.line(2, cell{title, bold})
}

func (p *page) writeDiagnosis(d diagnose.Diagnosis) {
	if len(d.Origins) > 0 {
		p.section("Not in the manifest")
		for _, origin := range d.Origins {
			p.paragraph(4, cell{origin, plain})
		}
	}
	if d.Choice != nil {
		p.writeScores(d.Choice)
	}
	p.writeGroups(d)
	if len(d.Fixes) > 0 {
		p.section("Fixes, each proven in the simulation, least invasive first")
	}
	for i, fix := range d.Fixes {
		p.writeFix(i+1, fix)
	}
	if len(d.Tried) > 0 {
		p.section("No full fix was found. Tried:")
		for _, tried := range d.Tried {
			p.paragraph(4, cell{tried, plain})
		}
	}
}

func (p *page) writeGroups(d diagnose.Diagnosis) {
	if len(d.Groups) == 0 {
		return
	}
	p.section("Nodes that do not fit, nearest first")
	shown := min(len(d.Groups), groupsShown)
	var rows [][]cell
	for _, g := range d.Groups[:shown] {
		names := some(g.Nodes, 2)
		for _, b := range g.Blockers {
			detail := b.Detail
			if g.Varies && names != "" {
				detail = g.Nodes[0] + ": " + detail
			}
			rows = append(rows, []cell{{names, plain}, {b.Rule, faint}, {detail, plain}})
			names = ""
		}
	}
	p.table(4, rows)
	left := 0
	for _, g := range d.Groups[shown:] {
		left += len(g.Nodes)
	}
	p.more(4, left, "node", " (-o json lists all)")
}

func (p *page) writeScores(c *diagnose.Choice) {
	nodes := c.Ranking[:min(len(c.Ranking), 1+rivalsShown)]
	if len(nodes) == 0 {
		return
	}
	if c.Today {
		p.section("Scores today, which need not be those of when it was placed")
	} else {
		p.section("Scores when it was placed")
	}
	titles, totals := []string{"PLUGIN"}, []cell{{"total", bold}}
	for _, n := range nodes {
		titles, totals = append(titles, n.Name), append(totals, cell{strconv.FormatInt(*n.Total, 10), bold})
	}
	rows := [][]cell{header(titles...)}
	for _, plugin := range slices.Sorted(maps.Keys(nodes[0].Scores)) {
		row := []cell{{plugin, plain}}
		for _, n := range nodes {
			row = append(row, cell{strconv.FormatInt(n.Scores[plugin], 10), plain})
		}
		if plugin == c.DecidedBy {
			row = append(row, cell{"← decides", green})
		}
		rows = append(rows, row)
	}
	p.table(4, append(rows, totals))
	p.more(4, len(c.Ranking)-len(nodes), "fitting node", "")
}

// pasteable turns a step that kubectl does not have into a comment.
func pasteable(step string) string {
	if strings.HasPrefix(step, "kubectl ") {
		return step
	}
	return "# where your nodes come from; to try it in berth: --then " + printable.ShellWord(step)
}

// writeFix never folds a command, so that it can be pasted.
func (p *page) writeFix(rank int, fix diagnose.Fix) {
	p.paragraph(4, cell{fmt.Sprintf("%d. %s", rank, fix.Summary), plain})
	p.paragraph(7, cell{"Gives up: " + fix.GivesUp + ".", faint})
	for _, step := range fix.Steps {
		p.line(7, cell{pasteable(step), green})
	}
	if fix.Diff == "" {
		return
	}
	inks := map[byte]ink{'+': green, '-': red, '@': faint}
	for line := range strings.Lines(fix.Diff) {
		p.line(7, cell{strings.TrimSuffix(line, "\n"), cmp.Or(inks[line[0]], plain)})
	}
	if !strings.HasPrefix(fix.Diff, "--- /dev/null") {
		p.line(7, cell{"This cannot be patched: edit the manifest, and then use kubectl replace --force -f on it.", faint})
	}
}
