package kinds

import "strings"

// Spells reports whether kubectl could take a word for a kind that has no row, such as Rollout: rollout, Rollouts,
// rollouts.argoproj.io or ro. Only the API server knows the short names, so any abbreviation passes for one.
func Spells(word, kind string) bool {
	const longestShortName = 6
	word, _, _ = strings.Cut(strings.ToLower(word), ".")
	kind = strings.ToLower(kind)
	switch word {
	case "":
		return false
	case kind, kind + "s", kind + "es", strings.TrimSuffix(kind, "y") + "ies":
		return true
	}
	if len(word) > longestShortName || !strings.HasPrefix(kind, word[:1]) {
		return false
	}
	for _, letter := range word {
		var found bool
		if _, kind, found = strings.Cut(kind, string(letter)); !found {
			return false
		}
	}
	return true
}
