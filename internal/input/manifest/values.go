package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// canonicalNumber respells a JSON number as kubectl does on its way to the server: 1e3 and 1000.0 become 1000.
func canonicalNumber(raw []byte) []byte {
	if !isNumber(raw[0]) || !bytes.ContainsAny(raw, ".eE") {
		return raw
	}
	if f, err := strconv.ParseFloat(string(raw), 64); err == nil {
		if text, err := json.Marshal(f); err == nil {
			return text
		}
	}
	return raw
}

func isNumber(first byte) bool { return first == '-' || '0' <= first && first <= '9' }

func parseInteger(raw []byte, into reflect.Value) error {
	if !isNumber(raw[0]) {
		return mismatch("a whole number", raw)
	}
	text := canonicalNumber(raw)
	n, err := strconv.ParseInt(string(text), 10, into.Type().Bits())
	switch {
	case err == nil:
		into.SetInt(n)
		return nil
	case bytes.Contains(text, []byte(".")):
		return mismatch("a whole number", raw)
	}
	return fmt.Errorf("%s is past this field's limit of %d", shorten(string(raw), 40), math.MaxInt64>>(64-into.Type().Bits()))
}

func parseQuantity(raw []byte, into reflect.Value) error {
	if raw[0] != '"' && !isNumber(raw[0]) {
		return mismatch("a quantity", raw)
	}
	text := strings.TrimSpace(strings.Trim(string(canonicalNumber(raw)), `"`))
	if isAstronomical(text) {
		return fmt.Errorf("%s is past the limit on quantities: %d digits, and an exponent of %[2]d", shorten(text, 40), maxExponent)
	}
	quantity, err := resource.ParseQuantity(text)
	if err != nil {
		return fmt.Errorf("%q is not a quantity%s", text, adviceOnQuantity(text))
	}
	*into.Addr().Interface().(*resource.Quantity) = quantity
	return nil
}

func isAstronomical(quantity string) bool {
	if i := strings.IndexAny(quantity, "eE"); i >= 0 {
		// Atoi gives 0 for what is no number, and the largest int for what is too large a one.
		if exponent, _ := strconv.Atoi(quantity[i+1:]); exponent > maxExponent || exponent < -maxExponent {
			return true
		}
	}
	return len(quantity) > maxExponent
}

var everydayQuantity = regexp.MustCompile(`(?i)^([0-9]+(?:[.,][0-9]+)?) *(?:([kmgtpe])(i?)(b?)|(mcpu|millicores?)|cpus?|cores?|b|bytes)?$`)

func adviceOnQuantity(text string) string {
	match := everydayQuantity.FindStringSubmatch(text)
	if match == nil {
		if advice := adviceOnPlaceholder(text); advice != "" {
			return advice
		}
		return "; write it like 500m, 2 or 4Gi"
	}
	number, prefix := strings.Replace(match[1], ",", ".", 1), strings.ToUpper(match[2])
	switch {
	case match[5] != "" || match[2]+match[3]+match[4] == "m":
		return fmt.Sprintf("; did you mean %sm?", number)
	case prefix == "":
		return fmt.Sprintf("; did you mean %s?", number)
	case match[3] != "":
		return fmt.Sprintf("; did you mean %s%si?", number, prefix)
	}
	return fmt.Sprintf("; did you mean %s%si or %[1]s%[3]s?", number, prefix, strings.Replace(prefix, "K", "k", 1))
}

func parseTime(raw []byte, into reflect.Value) error {
	c := cursor{text: raw}
	t, err := time.Parse(time.RFC3339, c.optionalString())
	if err != nil {
		return mismatch("a time such as 2026-01-31T12:00:00Z", raw)
	}
	into.Addr().Interface().(*metav1.Time).Time = t.Local()
	return nil
}

// parseRaw gives embedded JSON the form that controllers write, compact and with sorted keys, because
// they compare a ControllerRevision's data byte for byte.
func parseRaw(raw []byte, into reflect.Value) error {
	var value any
	if err := utiljson.Unmarshal(raw, &value); err != nil {
		return err
	}
	canonical, err := json.Marshal(value)
	into.Addr().Interface().(*runtime.RawExtension).Raw = canonical
	return err
}

func parseWithMethod(raw []byte, into reflect.Value) error {
	target := into.Addr().Interface().(json.Unmarshaler)
	err := target.UnmarshalJSON(canonicalNumber(raw))
	if _, ok := target.(*intstr.IntOrString); ok && err != nil {
		return mismatch("a whole number or a string", raw)
	}
	return err
}

// mismatch says that a value is of the wrong type, and how such a value usually comes about.
func mismatch(want string, raw []byte) error {
	text := shorten(string(raw), 60)
	found, advice := "the number "+text, ""
	switch raw[0] {
	case '{':
		found = "a mapping"
		if want == "a list" {
			advice = `; start each entry with "- "`
		}
	case '[':
		found = "a list"
		if want == "a mapping" {
			advice = `; write its entries without "- "`
		}
	case '"':
		found, advice = "the string "+text, adviceOnPlaceholder(text)
		inner := strings.Trim(text, `"`)
		_, notNumber := strconv.Atoi(inner)
		switch {
		case want == "a whole number" && notNumber == nil, want == "true or false" && (inner == "true" || inner == "false"):
			advice = "; remove the quotes"
		case want == "a mapping" && advice == "" && strings.ContainsAny(inner, "=:"):
			advice = `; write each entry as "key: value", with a space`
		}
	case 't', 'f':
		found = text
		if want == "a string" {
			advice = "; put it in quotes (YAML reads yes, no, y, n, on and off as true or false too)"
		}
	default:
		if want == "a string" {
			advice = "; put it in quotes"
		}
	}
	return fmt.Errorf("expected %s, found %s%s", want, found, advice)
}
