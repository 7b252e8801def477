package markdown

import (
	"fmt"
	"iter"
	"strings"

	"github.com/berth-sched/berth/internal/report/layout"
)

// MostBytes is the size of a comment. GitHub takes 65,536 characters, and the rest is for what a job adds.
const MostBytes = 60_000

// A Section is a heading and a list, of which a comment shows as much as it has room for.
type Section struct {
	Title string
	// Header comes before the first of the Items. Each of them is whole lines.
	Header string
	Items  iter.Seq[string]
	// Count is how many items there are, and Noun what one is called.
	Count int
	Noun  string
	// Share is its weight when the room is divided.
	Share int
}

// Comment joins a short opening and the sections that have items, within MostBytes. Room that one does not use goes to
// those after it. The hint says where to find what is cut.
func Comment(opening string, sections []Section, hint string) string {
	var text strings.Builder
	text.WriteString(opening)
	shares := 0
	for _, s := range sections {
		if s.Count > 0 {
			shares += s.Share
		}
	}
	for _, s := range sections {
		if s.Count > 0 {
			text.WriteString(s.within((MostBytes-text.Len())*s.Share/shares, hint))
			shares -= s.Share
		}
	}
	return text.String()
}

func (s Section) within(room int, hint string) string {
	cut := func(left int) string {
		return fmt.Sprintf("\n… and %s, cut to keep this comment short. %s\n", layout.Count(left, "more "+s.Noun), hint)
	}
	room -= len(cut(s.Count))
	var text strings.Builder
	text.WriteString("\n### " + s.Title + "\n\n" + s.Header)
	left := s.Count
	for item := range s.Items {
		if text.Len()+len(item) > room {
			break
		}
		text.WriteString(item)
		left--
	}
	if left > 0 {
		text.WriteString(cut(left))
	}
	return text.String()
}
