package suggest

import "testing"

func TestNearest(t *testing.T) {
	candidates := []string{"podAffinity", "podAntiAffinity", "NoSchedule", "NoExecute", "name", "In"}
	for word, want := range map[string]string{
		"podAntiaffinity": "podAntiAffinity",
		"podAfinity":      "podAffinity",
		"NoSchedul":       "NoSchedule",
		"nmae":            "name", //nolint:misspell // the typo is the test
		"in":              "In",
		"n":               "",
		"replicas":        "",
		"":                "",
	} {
		if got, found := Nearest(word, candidates); got != want || found != (want != "") {
			t.Errorf("Nearest(%q) = %q, %v; want %q", word, got, found, want)
		}
	}
}
