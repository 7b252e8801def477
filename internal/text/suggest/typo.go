package suggest

import (
	"regexp"
	"strings"
	"unicode"
)

// IsTypo reports whether two words differ only in letter case, in how their parts are joined, or by one letter. Members of a
// series, such as node01 and node02, zone-a and zone-b, or a100 and v100, are not typos of each other.
func IsTypo(written, meant string) bool {
	if strings.EqualFold(joined(written), joined(meant)) {
		return written != meant
	}
	if max(len(written), len(meant)) < 3 || !OneEdit(written, meant) || namesOtherModel(written, meant) {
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

// modelCode matches how hardware is named: t4, m6g, gh200, d4ads.
var modelCode = regexp.MustCompile(`^[a-z]{1,2}[0-9]+[a-z]{0,4}$`)

// namesOtherModel reports whether two names differ in a model's code or in a size, where one letter makes another product.
func namesOtherModel(a, b string) bool {
	others := Words(b)
	for i, word := range Words(a) {
		if i < len(others) && word != others[i] {
			other := others[i]
			return modelCode.MatchString(word) && modelCode.MatchString(other) || strings.TrimLeft(word, "x") == strings.TrimLeft(other, "x")
		}
	}
	return false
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
