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

func TestIsTypo(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"gpuModel", "gpu-model"}:        true,
		{"adm64", "amd64"}:               true,
		{"A100", "a100"}:                 true,
		{"tesle-t4", "tesla-t4"}:         true,
		{"m5.xlarg", "m5.xlarge"}:        true,
		{"nod01", "node01"}:              true,
		{"node01", "node02"}:             false,
		{"zone-a", "zone-b"}:             false,
		{"h100", "v100"}:                 false,
		{"tesla-p4", "tesla-t4"}:         false,
		{"m6g.large", "m6i.large"}:       false,
		{"m5.xlarge", "m5.large"}:        false,
		{"Basic_D4s", "Basic_D4ds"}:      false,
		{"nvidia-gh200", "nvidia-gb200"}: false,
	} {
		if IsTypo(pair[0], pair[1]) != want || IsTypo(pair[1], pair[0]) != want {
			t.Errorf("IsTypo of %q should be %v both ways", pair, want)
		}
	}
}
