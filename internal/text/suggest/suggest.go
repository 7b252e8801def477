// Package suggest finds the word that somebody probably meant.
package suggest

import "strings"

// Nearest returns the candidate that word is most likely a misspelling of: one that differs in letter
// case, or by about one edit in five letters. Of equally near candidates, the first wins.
func Nearest(word string, candidates []string) (string, bool) {
	word = strings.ToLower(word)
	allowed := min(1+len(word)/6, 4)
	best, found := "", false
	for _, candidate := range candidates {
		if abs(len(candidate)-len(word)) > allowed {
			continue
		}
		if d := distance(word, strings.ToLower(candidate)); d <= allowed && d < len(word) {
			best, found, allowed = candidate, true, d-1
		}
	}
	return best, found
}

func abs(n int) int { return max(n, -n) }

// distance counts the insertions, deletions, replacements and swaps of neighbours between a and b.
func distance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, previous, row = previous, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			row[j] = 1 + min(previous[j], row[j-1], previous[j-1])
			if a[i-1] == b[j-1] {
				row[j] = min(row[j], previous[j-1])
			}
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
