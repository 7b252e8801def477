package suggest

import (
	"strings"
	"unicode"
)

// IsTypo reports whether two words differ only in letter case or by one letter. Members of a
// series, such as node01 and node02 or zone-a and zone-b, are not typos of each other.
func IsTypo(written, meant string) bool {
	if strings.EqualFold(written, meant) {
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
