package layout

import (
	"strconv"
	"strings"
	"time"
)

// Number groups the digits of large numbers.
func Number(n int) string {
	text := strconv.Itoa(n)
	for i := len(text) - 3; i > 0 && n > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// Count writes a number and a noun that has a regular plural.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Duration writes a duration without its zero parts: 5m, 1h10s.
func Duration(d time.Duration) string {
	text := d.Round(time.Second).String()
	return strings.Replace(strings.Replace(text, "m0s", "m", 1), "h0m", "h", 1)
}

// Some joins the first few names, and counts the rest.
func Some(names []string, limit int) string {
	if len(names) <= limit+1 {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:limit], ", ") + " and " + Number(len(names)-limit) + " more"
}
