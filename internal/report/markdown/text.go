// Package markdown writes a comment for GitHub in which users' text stays text, and that keeps to a size.
package markdown

import (
	"regexp"
	"strings"

	"github.com/berth-sched/berth/internal/text/printable"
)

// longestText bounds one name or message, in bytes.
const longestText = 1000

// plainWord matches what neither Markdown nor GitHub makes anything of, with any punctuation around it.
var plainWord = regexp.MustCompile(`^["'(×]*[A-Za-z0-9]+([-/=,.'][A-Za-z0-9]+|\(s\))*%?["'),.:;?]*$`)

// linked matches the plain words that GitHub links all the same: addresses, issues and commits.
var linked = regexp.MustCompile(`(?i)www\.|gh-\d|(^|[^-0-9a-z])[0-9a-f]{7,40}($|[^-0-9a-z])`)

// Text returns a sentence for the middle of a line. Any word that could be more than text is set as code, since a
// backslash does not stop GitHub from making a mention or a link of it.
func Text(sentence string) string {
	words := strings.Fields(printable.Shorten(printable.Line(sentence), longestText))
	for i, word := range words {
		if !plainWord.MatchString(word) || linked.MatchString(word) {
			body := strings.TrimRight(word, ",.;?")
			words[i] = span(body) + word[len(body):]
		}
	}
	return strings.Join(words, " ")
}

// Code returns a name as a code span.
func Code(name string) string { return span(printable.Shorten(printable.Line(name), longestText)) }

func span(text string) string {
	if strings.TrimSpace(text) == "" {
		return ""
	}
	ticks := backticks(text, 1)
	if len(ticks) > 1 {
		text = " " + text + " "
	}
	return ticks + text + ticks
}

// backticks returns a longer run of them than the text has.
func backticks(text string, least int) string {
	ticks := strings.Repeat("`", least)
	for strings.Contains(text, ticks) {
		ticks += "`"
	}
	return ticks
}

// Block returns lines as a fenced block, which nothing in them can end.
func Block(language, lines string) string {
	lines = printable.Lines(strings.TrimSuffix(lines, "\n"))
	fence := backticks(lines, 3)
	return fence + language + "\n" + lines + "\n" + fence + "\n"
}

// barEscaper keeps a bar from ending a cell, which it would even within a code span. Parsers differ on an escaped
// bar that follows a backslash, so that one is written as other unsafe characters are.
var barEscaper = strings.NewReplacer(`\|`, `\\x7c`, "|", `\|`)

// Row returns a row of a table, from cells that Text and Code have made.
func Row(cells ...string) string {
	row := "|"
	for _, cell := range cells {
		row += " " + barEscaper.Replace(cell) + " |"
	}
	return row + "\n"
}
