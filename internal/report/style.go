package report

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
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

// An ink is an ANSI graphic rendition.
type ink string

const (
	plain  ink = ""
	bold   ink = "1"
	faint  ink = "2"
	red    ink = "31"
	green  ink = "32"
	yellow ink = "33"
)

// A cell is a piece of text in one ink. It is made safe for a terminal when it is written.
type cell struct {
	text string
	ink  ink
}

// A page writes text for people. Its writer's errors are left for the caller's flush to report.
type page struct {
	w io.Writer
	Style
	started bool
}

func (p *page) paint(c cell) string {
	text := printable.Line(c.text)
	if !p.Color || c.ink == plain || text == "" {
		return text
	}
	return "\x1b[" + string(c.ink) + "m" + text + "\x1b[0m"
}

// gap separates what follows from anything before it.
func (p *page) gap() {
	if p.started {
		fmt.Fprintln(p.w)
	}
}

func (p *page) heading(text string) {
	p.gap()
	p.line(0, cell{text, bold})
}

func (p *page) line(indent int, cells ...cell) {
	text := strings.Repeat(" ", indent)
	for _, c := range cells {
		text += p.paint(c)
	}
	p.started = true
	fmt.Fprintln(p.w, strings.TrimRight(text, " "))
}

// paragraph writes a message, folded between words if the page has a width.
func (p *page) paragraph(indent int, c cell) {
	const narrowest = 30
	room := p.Width - indent
	for room >= narrowest && len(c.text) > room {
		cut := strings.LastIndexByte(c.text[:room+1], ' ')
		if cut <= 0 {
			break
		}
		p.line(indent, cell{c.text[:cut], c.ink})
		c.text = c.text[cut+1:]
	}
	p.line(indent, c)
}

// table writes rows with their columns aligned.
func (p *page) table(indent int, rows [][]cell) {
	const gutter = 3
	width := func(c cell) int { return utf8.RuneCountInString(printable.Line(c.text)) }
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
		var cells []cell
		for i, c := range row {
			if widths[i] > 0 {
				cells = append(cells, c, cell{text: strings.Repeat(" ", widths[i]-width(c)+gutter)})
			}
		}
		p.line(indent, cells...)
	}
}

// more says how much a list has left out, if anything.
func (p *page) more(indent, left int, noun, hint string) {
	if left > 0 {
		p.line(indent, cell{"… and " + count(left, "more "+noun) + hint, faint})
	}
}

func header(titles ...string) []cell {
	cells := make([]cell, len(titles))
	for i, title := range titles {
		cells[i] = cell{title, faint}
	}
	return cells
}

// number groups the digits of large numbers.
func number(n int) string {
	text := strconv.Itoa(n)
	for i := len(text) - 3; i > 0 && n > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// count writes a number and a noun that has a regular plural.
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

// span writes a duration without its zero parts: 5m, 1h10s.
func span(d time.Duration) string {
	text := d.Round(time.Second).String()
	return strings.Replace(strings.Replace(text, "m0s", "m", 1), "h0m", "h", 1)
}

// some joins the first few names, and counts the rest.
func some(names []string, limit int) string {
	if len(names) <= limit+1 {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:limit], ", ") + " and " + number(len(names)-limit) + " more"
}
