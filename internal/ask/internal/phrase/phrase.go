// Package phrase has the pieces of English from which the questions build their sentences.
package phrase

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Series joins words as a sentence lists them: a, b and c.
func Series(words []string, conjunction string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	last := len(words) - 1
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}

// Some names up to three things, and counts the rest: a, b and 4 more.
func Some(names []string) string { return Series(abridged(names), "and") }

// AnyOf is Some for alternatives: a, b or 4 more.
func AnyOf(names []string) string { return Series(abridged(names), "or") }

func abridged(names []string) []string {
	if len(names) > 3 {
		return append(slices.Clip(names[:2]), fmt.Sprintf("%d more", len(names)-2))
	}
	return names
}

// Count writes a number and a noun that has a regular plural.
func Count(n int, noun string) string { return fmt.Sprintf("%d %s", n, Agree(n, noun, noun+"s")) }

// Agree returns the form that goes with the number n.
func Agree(n int, singular, plural string) string {
	if n == 1 {
		return singular
	}
	return plural
}

// Sentence gives a clause its full stop, and its capital unless it starts with a name, whose spelling must stay.
func Sentence(clause string) string {
	first, _, _ := strings.Cut(clause, " ")
	if slices.Contains(openers, first) {
		clause = Capitalized(clause)
	}
	return strings.TrimSuffix(clause, ".") + "."
}

// openers are the first words that are known not to be names.
var openers = strings.Fields(`a admission all also: an anti-affinity as both claim claims container each every for host it its
	no namespace node on only pod pods replicas request resource sidecar such that the there they to volume when with zone`)

// Capitalized makes the first letter a capital.
func Capitalized(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}
