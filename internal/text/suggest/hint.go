package suggest

import "fmt"

// AfterSemicolon returns `; did you mean "x"?` to follow a message about word, or "" if no candidate is near.
func AfterSemicolon(word string, candidates []string) string { return hint("; %s", word, candidates) }

// InParentheses is like [AfterSemicolon], but returns ` (did you mean "x"?)`.
func InParentheses(word string, candidates []string) string { return hint(" (%s)", word, candidates) }

func hint(format, word string, candidates []string) string {
	if near, found := Nearest(word, candidates); found {
		return fmt.Sprintf(format, fmt.Sprintf("did you mean %q?", near))
	}
	return ""
}
