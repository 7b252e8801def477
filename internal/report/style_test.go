package report

import (
	"strings"
	"testing"
	"time"
)

func TestUsersTextStaysText(t *testing.T) {
	var out strings.Builder
	p := page{w: &out, Style: Style{Color: true}}
	p.table(0, [][]cell{{{"a\x1b[2Jb\nc", red}, {text: "d"}}})
	got := strings.TrimSuffix(out.String(), "\n")
	if !strings.HasPrefix(got, "\x1b[31m") || strings.Count(got, "\x1b") != 2 || strings.Contains(got, "\n") {
		t.Errorf("wrote %q", got)
	}
}

func TestOnlyATerminalGetsColour(t *testing.T) {
	if style := StyleFor(&strings.Builder{}); style != (Style{}) {
		t.Errorf("got %+v", style)
	}
}

func TestParagraphFoldsBetweenWords(t *testing.T) {
	var out strings.Builder
	p := page{w: &out, Style: Style{Width: 34}}
	p.paragraph(4, cell{text: "0/3 nodes are available: 3 Insufficient cpu. " + strings.Repeat("x", 40)})
	if want := "    0/3 nodes are available: 3\n    Insufficient cpu.\n    " + strings.Repeat("x", 40) + "\n"; out.String() != want {
		t.Errorf("wrote %q", out.String())
	}
}

func TestWords(t *testing.T) {
	for _, pair := range [][2]string{
		{number(0), "0"}, {number(999), "999"}, {number(1234567), "1,234,567"},
		{span(10 * time.Second), "10s"}, {span(10 * time.Minute), "10m"}, {span(time.Hour), "1h"},
		{span(time.Hour + 10*time.Minute), "1h10m"}, {span(time.Hour + 20*time.Second), "1h20s"},
		{bar(0.001, true).text, "█░░░░░░░░░   0%"}, {bar(0.999, true).text, "█████████░  99%"}, {bar(1.5, true).text, "██████████ 150%"},
	} {
		if pair[0] != pair[1] {
			t.Errorf("got %q, want %q", pair[0], pair[1])
		}
	}
}
