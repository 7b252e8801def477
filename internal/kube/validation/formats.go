package validation

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
)

// apimachinery checks names with regular expressions, which costs more than decoding the object that has them.
// So the functions here recognise what is valid, and apimachinery is asked only to word what is wrong with the rest.
var (
	checkLabelKey     = unless(isLabelKey, content.IsLabelKey)
	checkLabelValue   = unless(isLabelValue, content.IsLabelValue)
	checkDNSLabel     = unless(isDNSLabel, utilvalidation.IsDNS1123Label)
	checkDNSSubdomain = unless(isDNSSubdomain, utilvalidation.IsDNS1123Subdomain)
	checkPortName     = unless(isPortName, utilvalidation.IsValidPortName)
	checkPercent      = unless(isPercent, utilvalidation.IsValidPercent)
)

func unless(valid func(string) bool, problems func(string) []string) func(string) []string {
	return func(value string) []string {
		if valid(value) {
			return nil
		}
		return problems(value)
	}
}

// An alphabet is a set of bytes.
type alphabet [256]bool

const (
	digits    = "0123456789"
	lowercase = "abcdefghijklmnopqrstuvwxyz"
	uppercase = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

var (
	alphanumerics = alphabetOf(digits + lowercase + uppercase)
	dnsAlphabet   = alphabetOf(digits + lowercase + "-")
	labelAlphabet = alphabetOf(digits + lowercase + uppercase + "-_.")
)

func alphabetOf(members string) *alphabet {
	var a alphabet
	for i := range len(members) {
		a[members[i]] = true
	}
	return &a
}

// spells reports whether a word is of this alphabet, and starts and ends with a letter or a digit.
func (a *alphabet) spells(word string) bool {
	for i := range len(word) {
		if !a[word[i]] {
			return false
		}
	}
	return word != "" && alphanumerics[word[0]] && alphanumerics[word[len(word)-1]]
}

func isDNSLabel(name string) bool {
	return len(name) <= content.DNS1123LabelMaxLength && dnsAlphabet.spells(name)
}

func isDNSSubdomain(name string) bool {
	for part := range strings.SplitSeq(name, ".") {
		if !dnsAlphabet.spells(part) {
			return false
		}
	}
	return len(name) <= content.DNS1123SubdomainMaxLength
}

func isLabelValue(value string) bool {
	return value == "" || len(value) <= content.LabelValueMaxLength && labelAlphabet.spells(value)
}

func isLabelKey(key string) bool {
	if prefix, name, found := strings.Cut(key, "/"); found {
		return isDNSSubdomain(prefix) && name != "" && isLabelValue(name)
	}
	return key != "" && isLabelValue(key)
}

func isPortName(name string) bool {
	const longest = 15
	return len(name) <= longest && dnsAlphabet.spells(name) && strings.ContainsAny(name, lowercase) && !strings.Contains(name, "--")
}

func isPercent(value string) bool {
	return len(value) > 1 && strings.TrimLeft(value, digits) == "%"
}

func areLabels(labels map[string]string) bool {
	for key, value := range labels {
		if !isLabelKey(key) || !isLabelValue(value) {
			return false
		}
	}
	return true
}

func areAnnotations(annotations map[string]string) bool {
	for key := range annotations {
		if !isLabelKey(strings.ToLower(key)) {
			return false
		}
	}
	return apivalidation.ValidateAnnotationsSize(annotations) == nil
}
