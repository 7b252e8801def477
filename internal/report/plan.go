package report

import (
	"bufio"
	"io"

	"github.com/berth-sched/berth/internal/ask/plan"
	"github.com/berth-sched/berth/internal/report/layout"
	"github.com/berth-sched/berth/internal/report/page"
)

// A Plan is the result of berth plan.
type Plan struct {
	*plan.Plan
	// Timeline must be set for the HTML format.
	Timeline *page.Timeline
	// Review is for the Markdown format.
	Review Review
}

// Write writes the plan in one of the formats.
func (p Plan) Write(w io.Writer, format Format) error {
	out := bufio.NewWriterSize(w, 1<<16)
	var err error
	switch format {
	case Text, Wide:
		p.writeText(layout.NewPrinter(out, layout.StyleFor(w)), format == Wide)
	case JSON:
		err = p.writeJSON(out)
	case HTML:
		err = p.Timeline.Write(out)
	case Markdown:
		_, err = out.WriteString(p.comment())
	default:
		err = p.writeYAML(out)
	}
	if err != nil {
		return err
	}
	return out.Flush()
}
