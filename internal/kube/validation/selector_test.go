package validation

import (
	"reflect"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSelectorsParseAsInAPIMachinery(t *testing.T) {
	exists := []metav1.LabelSelectorRequirement{{Key: "tier", Operator: metav1.LabelSelectorOpExists}}
	for _, selector := range []*metav1.LabelSelector{
		nil,
		{},
		{MatchLabels: map[string]string{"c": "1", "a": "", "example.com/b": "2"}},
		{MatchLabels: map[string]string{"app": "no spaces"}},
		{MatchLabels: map[string]string{"/": "web"}},
		{MatchLabels: map[string]string{"app": "web"}, MatchExpressions: exists},
	} {
		got, err := ParseSelector(selector)
		if want, wantErr := metav1.LabelSelectorAsSelector(selector); !reflect.DeepEqual(got, want) || (err == nil) != (wantErr == nil) {
			t.Errorf("%v: got %v, %v; want %v, %v", selector, got, err, want, wantErr)
		}
	}
}
