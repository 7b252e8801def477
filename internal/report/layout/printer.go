// Package layout sets text for a terminal: lines, folded paragraphs and tables, in colour where that is wanted.
package layout

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/berth-sched/berth/internal/text/printable"
)

// A Style is how text may look where it is going.
type Style struct {
	Color bool
	// Width is the column at which long messages are folded. With 0 they stay whole, for grep.
	Width int
}

// StyleFor returns colour and folding for a terminal, and neither for anything else.
func StyleFor(w io.Writer) Style {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return Style{}
	}
	width, _, _ := term.GetSize(int(file.Fd())) // 0 if unknown
	return Style{Color: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb", Width: width}
}

// A Cell is a piece of text in one colour. It is made safe for a terminal when it is written.
type Cell struct {
	text string
	sgr  string // the parameter of ANSI's "select graphic rendition"
}

// Plain returns text as it is.
func Plain(text string) Cell { return Cell{text, ""} }

// Bold is for headings and subjects.
func Bold(text string) Cell { return Cell{text, "1"} }

// Faint is for what matters less.
func Faint(text string) Cell { return Cell{text, "2"} }

// Red is for what fails.
func Red(text string) Cell { return Cell{text, "31"} }

// Green is for what is well.
func Green(text string) Cell { return Cell{text, "32"} }

// Yellow is for warnings.
func Yellow(text string) Cell { return Cell{text, "33"} }

// A Printer writes text for people. It ignores its writer's errors, which the caller's flush reports.
type Printer struct {
	w io.Writer
	Style
	// Started means that some text has been written, so that Gap has something to separate.
	Started bool
	// Lines counts those that have been written, a folded paragraph as one.
	Lines int
}

// NewPrinter returns a Printer that has written nothing.
func NewPrinter(w io.Writer, style Style) *Printer { return &Printer{w: w, Style: style} }

func (p *Printer) paint(c Cell) string {
	text := printable.Line(c.text)
	if !p.Color || c.sgr == "" || text == "" {
		return text
	}
	return "\x1b[" + c.sgr + "m" + text + "\x1b[0m"
}

// Gap separates what follows from anything before it.
func (p *Printer) Gap() {
	if p.Started {
		p.Lines++
		fmt.Fprintln(p.w)
	}
}

// Heading starts a part of the text.
func (p *Printer) Heading(text string) {
	p.Gap()
	p.Line(0, Bold(text))
}

// Line writes cells one after the other, and never folds them.
func (p *Printer) Line(indent int, cells ...Cell) {
	text := strings.Repeat(" ", indent)
	for _, c := range cells {
		text += p.paint(c)
	}
	p.Started = true
	p.Lines++
	fmt.Fprintln(p.w, strings.TrimRight(text, " "))
}

// Paragraph writes a message, folded between words if the style has a width.
func (p *Printer) Paragraph(indent int, c Cell) {
	const narrowest = 30
	room := p.Width - indent
	for room >= narrowest && len(c.text) > room {
		cut := strings.LastIndexByte(c.text[:room+1], ' ')
		if cut <= 0 {
			break
		}
		p.Line(indent, Cell{c.text[:cut], c.sgr})
		c.text = c.text[cut+1:]
		p.Lines-- // What is shown must not depend on the terminal's width.
	}
	p.Line(indent, c)
}

// Table writes rows with their columns aligned.
func (p *Printer) Table(indent int, rows [][]Cell) {
	const gutter = 3
	width := func(c Cell) int { return utf8.RuneCountInString(printable.Line(c.text)) }
	var widths []int
	for _, row := range rows {
		for i, c := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], width(c))
		}
	}
	for _, row := range rows {
		var cells []Cell
		for i, c := range row {
			if widths[i] > 0 {
				cells = append(cells, c, Plain(strings.Repeat(" ", widths[i]-width(c)+gutter)))
			}
		}
		p.Line(indent, cells...)
	}
}

// More says how much a list has left out, if anything.
func (p *Printer) More(indent, left int, noun, hint string) {
	if left > 0 {
		p.Line(indent, Faint("… and "+Count(left, "more "+noun)+hint))
	}
}

// Header returns the first row of a table.
func Header(titles ...string) []Cell {
	cells := make([]Cell, len(titles))
	for i, title := range titles {
		cells[i] = Faint(title)
	}
	return cells
}
