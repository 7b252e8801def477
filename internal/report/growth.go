package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/report/digest"
	"github.com/berth-sched/berth/internal/report/layout"
	"github.com/berth-sched/berth/internal/report/markdown"
)

const purchasesShown = 6

// A purchaseColumn is one of the table of added nodes.
type purchaseColumn struct {
	title string
	cell  func(digest.Purchase) string
}

// purchaseColumns leaves out those that would be empty.
func purchaseColumns(purchases []digest.Purchase, withSteps bool, namesShown int) []purchaseColumn {
	columns := []purchaseColumn{
		{"Added", func(p digest.Purchase) string { return layout.Some(p.Names, namesShown) }},
		{"Pool", func(p digest.Purchase) string { return p.Pool }},
		{"Type", digest.Purchase.TypeName},
		{"Zone", func(p digest.Purchase) string { return p.Zone }},
		{"Each an hour", digest.Purchase.Price},
	}
	if withSteps {
		columns = append(columns, purchaseColumn{"For", func(p digest.Purchase) string {
			if p.Step == 0 {
				return "the inputs"
			}
			return fmt.Sprintf("step %d", p.Step)
		}})
	}
	return slices.DeleteFunc(columns, func(c purchaseColumn) bool {
		return !slices.ContainsFunc(purchases, func(p digest.Purchase) bool { return c.cell(p) != "" })
	})
}

func (t planText) writeGrowth() {
	if len(t.AddedNodes) == 0 {
		return
	}
	purchases := digest.Purchases(t.AddedNodes)
	shown, namesShown := t.limit(len(purchases), purchasesShown), 2
	if t.wide {
		namesShown = len(t.AddedNodes)
	}
	rows := make([][]layout.Cell, 1+shown)
	for _, column := range purchaseColumns(purchases, len(t.Results) > 1, namesShown) {
		rows[0] = append(rows[0], layout.Faint(strings.ToUpper(column.title)))
		for i, p := range purchases[:shown] {
			rows[i+1] = append(rows[i+1], layout.Plain(column.cell(p)))
		}
	}
	t.Gap()
	t.Table(0, rows)
	t.More(0, len(purchases)-shown, "row", seeWide)
	writeEstimate(t.Printer, 0, t.AddedNodes)
}

func writeEstimate(p *layout.Printer, indent int, added []trial.AddedNode) {
	p.Paragraph(indent, layout.Faint(digest.Estimate(added)))
}

func (p Plan) growthSection() markdown.Section {
	purchases := digest.Purchases(p.AddedNodes)
	columns := purchaseColumns(purchases, len(p.Results) > 1, 2)
	var titles []string
	for _, column := range columns {
		titles = append(titles, column.title)
	}
	return markdown.Section{
		Title: "Nodes that are added", Count: len(purchases), Noun: "row", Share: 1,
		Header: markdown.Text(digest.Estimate(p.AddedNodes)) + "\n\n" + markdown.Row(titles...) + markdown.Row(slices.Repeat([]string{"---"}, len(titles))...),
		Items: firstOf(purchases, rowsInComment, func(_ int, purchase digest.Purchase) string {
			var cells []string
			for _, column := range columns {
				cells = append(cells, markdown.Text(column.cell(purchase)))
			}
			return markdown.Row(cells...)
		}),
	}
}
