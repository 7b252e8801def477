package suggest

import (
	"strings"
	"unicode"
)

// IsTypo reports whether two words differ only in letter case, in how their parts are joined, or by one letter. Members of a
// series, such as node01 and node02 or zone-a and zone-b, are not typos of each other.
func IsTypo(written, meant string) bool {
	if strings.EqualFold(joined(written), joined(meant)) {
		return written != meant
	}
	if max(len(written), len(meant)) < 3 || !OneEdit(written, meant) {
		return false
	}
	letters := func(word string) string {
		return strings.Map(func(r rune) rune {
			if unicode.IsDigit(r) {
				return -1
			}
			return r
		}, word)
	}
	last := len(written) - 1
	suffixed := len(written) == len(meant) && written[:last] == meant[:last] && !unicode.IsLetter(rune(written[last-1]))
	return letters(written) != letters(meant) && !suffixed
}

// Meant returns the key of inUse for which written is a typo, unless written is a key itself.
func Meant[V any](written string, inUse map[string]V) (meant string, found bool) {
	if _, used := inUse[written]; used {
		return "", false
	}
	for word := range inUse {
		if (!found || word < meant) && IsTypo(written, word) {
			meant, found = word, true
		}
	}
	return meant, found
}

// joined drops the hyphens and underscores of a word, but not those between digits, where they change the number.
func joined(word string) string {
	var kept strings.Builder
	isDigit := func(i int) bool { return i >= 0 && i < len(word) && unicode.IsDigit(rune(word[i])) }
	for i := range len(word) {
		if word[i] != '-' && word[i] != '_' || isDigit(i-1) && isDigit(i+1) {
			kept.WriteByte(word[i])
		}
	}
	return kept.String()
}

// Words splits a name at its punctuation and its humps, in lower case: gpuModel and gpu-model both give gpu and model.
func Words(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}
