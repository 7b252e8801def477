package validation

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// trickyNames returns every short string of one character from each class, and names on both sides of each limit on length.
func trickyNames() []string {
	names := []string{""}
	for i := 0; len(names[i]) < 5; i++ {
		for _, next := range "aZ0-_./%" {
			names = append(names, names[i]+string(next))
		}
	}
	for b := range 256 {
		char := string([]byte{byte(b)})
		names = append(names, char, "a"+char, "a"+char+"a", char+"%")
	}
	for _, limit := range []int{15, 63, 253} {
		for length := limit - 1; length <= limit+2; length++ {
			long := strings.Repeat("a", length)
			names = append(names, long, long+"-", long+"/a", "a/"+long, "a."+long)
		}
	}
	return names
}

func TestFormatsAgreeWithAPIMachinery(t *testing.T) {
	names := trickyNames()
	for format, test := range map[string]struct {
		valid    func(string) bool
		problems func(string) []string
	}{
		"label key":   {isLabelKey, content.IsLabelKey},
		"label value": {isLabelValue, content.IsLabelValue},
		"DNS label":   {isDNSLabel, utilvalidation.IsDNS1123Label},
		"subdomain":   {isDNSSubdomain, utilvalidation.IsDNS1123Subdomain},
		"port name":   {isPortName, utilvalidation.IsValidPortName},
		"percentage":  {isPercent, utilvalidation.IsValidPercent},
	} {
		for _, name := range names {
			if valid, problems := test.valid(name), test.problems(name); valid != (len(problems) == 0) {
				t.Errorf("%s %q: valid is %t, but apimachinery says %q", format, name, valid, problems)
			}
		}
	}
}

func TestPlainMetadataIsValid(t *testing.T) {
	for _, text := range trickyNames() {
		for _, meta := range []metav1.ObjectMeta{
			{Name: text},
			{GenerateName: text},
			{Name: "a", Namespace: text},
			{Name: "a", Labels: map[string]string{text: text}},
			{Name: "a", Annotations: map[string]string{text: text}},
			{Name: "a", Finalizers: []string{text}},
		} {
			if !isPlainMetadata(&meta, isDNSSubdomain) {
				continue
			}
			if meta.GenerateName != "" {
				meta.Name = "generated"
			}
			if errs := apivalidation.ValidateObjectMeta(&meta, meta.Namespace != "", apivalidation.NameIsDNSSubdomain, nil); len(errs) > 0 {
				t.Errorf("%+v passes for plain, but %v", meta, errs)
			}
		}
	}
}

func TestPathsReadAsAPIMachinerys(t *testing.T) {
	got := specPath.Child("containers").Index(0).Child("resources", "limits").Key("cpu").Key("").build()
	want := field.NewPath("spec", "containers").Index(0).Child("resources", "limits").Key("cpu").Key("")
	if got.String() != want.String() {
		t.Errorf("got %s, want %s", got, want)
	}
}
