package index

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func TestSelectorsAgreeWithAPIMachinery(t *testing.T) {
	selectors := []*metav1.LabelSelector{nil}
	for _, text := range []string{"", "a=1", "a=", "a=1,b=2", "a in (1,2)", "a notin (1)", "a", "!a", "b=2,a notin (2)"} {
		selector, err := metav1.ParseToLabelSelector(text)
		if err != nil {
			t.Fatal(err)
		}
		selectors = append(selectors, selector)
	}
	filed := Selectors[int]{}
	for i, selector := range selectors {
		filed.Include("default", selector, i, true)
	}
	for i, selector := range selectors {
		compiled, err := metav1.LabelSelectorAsSelector(selector)
		if err != nil {
			t.Fatal(err)
		}
		for _, set := range []labels.Set{nil, {"a": ""}, {"a": "1"}, {"a": "2", "b": "2"}, {"a": "1", "b": "2"}, {"b": "2"}} {
			want := compiled.Matches(set)
			if got := Selects(selector, set); got != want {
				t.Errorf("%q selects %v: %v, want %v", compiled, set, got, want)
			}
			if want && !slices.Contains(filed.Candidates("default", set), i) {
				t.Errorf("%q is no candidate for %v", compiled, set)
			}
		}
		filed.Include("default", selector, i, false)
	}
	if len(filed["default"]) > 0 {
		t.Errorf("taking out every selector left %v", filed)
	}
}
