package release

import (
	"os"
	"regexp"
	"slices"
	"testing"
)

func TestChoose(t *testing.T) {
	for _, test := range []struct {
		asked, cluster, want string
		warns, readsStored   bool
	}{
		{want: "1.37", readsStored: true},
		{cluster: "v1.33.5-eks-113cf36", want: "1.33", readsStored: true},
		{asked: "1.33", want: "1.33"},
		{asked: "1.33", cluster: "v1.34.1+k3s1", want: "1.33"},
		{asked: "v1.33.0", cluster: "v1.33.9-gke.1", want: "1.33", readsStored: true},
		{asked: "1.32", cluster: "v1.20.0", want: "1.32"},
		{asked: "1.4", want: "1.32", warns: true},
		{cluster: "v1.31.14", want: "1.32", warns: true, readsStored: true},
		{cluster: "v1.100.0-alpha.1", want: "1.37", warns: true, readsStored: true},
		{asked: "2.0", want: "1.37", warns: true, readsStored: true},
	} {
		asked, _ := ParseNumber(test.asked)
		cluster, _ := ParseNumber(test.cluster)
		r, warning := Choose(asked, cluster)
		if r.String() != test.want || (warning != "") != test.warns || r.Has(PodLevelResources) != test.readsStored {
			t.Errorf("%+v: got %s with PodLevelResources %t, and the warning %q", test, r, r.Has(PodLevelResources), warning)
		}
	}
}

func TestWhatIsNoNumber(t *testing.T) {
	for _, text := range []string{"", "34", "latest", "fake", "v0.0.0-master+$Format", "1,34", "-1.34", "1.99999999999999999999"} {
		if number, err := ParseNumber(text); err == nil || !number.IsZero() {
			t.Errorf("%q is read as %v", text, number)
		}
	}
}

func TestTheDocsHaveTheTable(t *testing.T) {
	page, err := os.ReadFile("../../../docs/kube-scheduler.md")
	if err != nil {
		t.Fatal(err)
	}
	var got, want []string
	from := ""
	for _, row := range regexp.MustCompile(`(?m)^\| (1\.\d+ )?\| (\w+) \|`).FindAllStringSubmatch(string(page), -1) {
		if row[1] != "" {
			from = row[1]
		}
		got = append(got, from+row[2])
	}
	for _, r := range All {
		for _, b := range r.Changes() {
			want = append(want, r.String()+" "+b.String())
		}
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("the docs list\n%q\nand the table\n%q", got, want)
	}
}
