package layout

import (
	"strings"
	"testing"
	"time"
)

func TestUsersTextStaysText(t *testing.T) {
	var out strings.Builder
	p := NewPrinter(&out, Style{Color: true})
	p.Table(0, [][]Cell{{Red("a\x1b[2Jb\nc"), Plain("d")}})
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
	p := NewPrinter(&out, Style{Width: 34})
	p.Paragraph(4, Plain("0/3 nodes are available: 3 Insufficient cpu. "+strings.Repeat("x", 40)))
	if want := "    0/3 nodes are available: 3\n    Insufficient cpu.\n    " + strings.Repeat("x", 40) + "\n"; out.String() != want {
		t.Errorf("wrote %q", out.String())
	}
}

func TestWords(t *testing.T) {
	for _, pair := range [][2]string{
		{Number(0), "0"}, {Number(999), "999"}, {Number(1234567), "1,234,567"},
		{Duration(10 * time.Second), "10s"}, {Duration(10 * time.Minute), "10m"}, {Duration(time.Hour), "1h"},
		{Duration(time.Hour + 10*time.Minute), "1h10m"}, {Duration(time.Hour + 20*time.Second), "1h20s"},
	} {
		if pair[0] != pair[1] {
			t.Errorf("got %q, want %q", pair[0], pair[1])
		}
	}
}
