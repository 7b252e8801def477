package decode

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

	"github.com/berth-sched/berth/internal/input/manifest/advice"
	"github.com/berth-sched/berth/internal/input/manifest/jsoncursor"
	"github.com/berth-sched/berth/internal/input/manifest/limits"
	"github.com/berth-sched/berth/internal/text/printable"
)

// canonicalNumber respells a JSON number as kubectl does on its way to the server: 1e3 and 1000.0 become 1000.
func canonicalNumber(raw []byte) []byte {
	if !jsoncursor.IsNumber(raw[0]) || !bytes.ContainsAny(raw, ".eE") {
		return raw
	}
	if f, err := strconv.ParseFloat(string(raw), 64); err == nil {
		if text, err := json.Marshal(f); err == nil {
			return text
		}
	}
	return raw
}

func parseInteger(raw []byte, into reflect.Value) error {
	if !jsoncursor.IsNumber(raw[0]) {
		return Mismatch("a whole number", raw)
	}
	text := canonicalNumber(raw)
	n, err := strconv.ParseInt(string(text), 10, into.Type().Bits())
	switch {
	case err == nil:
		into.SetInt(n)
		return nil
	case bytes.Contains(text, []byte(".")):
		return Mismatch("a whole number", raw)
	}
	return fmt.Errorf("%s is past this field's limit of %d", printable.Shorten(string(raw), 40), math.MaxInt64>>(64-into.Type().Bits()))
}

func parseQuantity(raw []byte, into reflect.Value) error {
	if raw[0] != '"' && !jsoncursor.IsNumber(raw[0]) {
		return Mismatch("a quantity", raw)
	}
	text := strings.TrimSpace(strings.Trim(string(canonicalNumber(raw)), `"`))
	if isPastLimit(text) {
		return fmt.Errorf("%s is past %w", printable.Shorten(text, 40), limits.ErrQuantity)
	}
	quantity, err := resource.ParseQuantity(text)
	if err != nil {
		return fmt.Errorf("%q is not a quantity%s", text, adviceOnQuantity(text))
	}
	*into.Addr().Interface().(*resource.Quantity) = quantity
	return nil
}

func isPastLimit(quantity string) bool {
	if i := strings.IndexAny(quantity, "eE"); i >= 0 {
		// Atoi gives 0 if this is not a number, and the largest int if it overflows.
		if exponent, _ := strconv.Atoi(quantity[i+1:]); exponent > limits.Exponent || exponent < -limits.Exponent {
			return true
		}
	}
	return len(quantity) > limits.Exponent
}

var informalQuantity = regexp.MustCompile(`(?i)^([0-9]+(?:[.,][0-9]+)?) *(?:([kmgtpe])(i?)(b?)|(mcpu|millicores?)|cpus?|cores?|b|bytes)?$`)

func adviceOnQuantity(text string) string {
	match := informalQuantity.FindStringSubmatch(text)
	if match == nil {
		if hint := advice.OnPlaceholder(text); hint != "" {
			return hint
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
	c := jsoncursor.Cursor{Text: raw}
	t, err := time.Parse(time.RFC3339, c.OptionalString())
	if err != nil {
		return Mismatch("a time such as 2026-01-31T12:00:00Z", raw)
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
		return Mismatch("a whole number or a string", raw)
	}
	return err
}

// Mismatch says that a value is of the wrong type, and how such a value usually comes about.
func Mismatch(want string, raw []byte) error {
	text := printable.Shorten(string(raw), 60)
	found, hint := "the number "+text, ""
	switch raw[0] {
	case '{':
		found = "a mapping"
		if want == "a list" {
			hint = `; start each entry with "- "`
		}
	case '[':
		found = "a list"
		if want == "a mapping" {
			hint = `; write its entries without "- "`
		}
	case '"':
		found, hint = "the string "+text, advice.OnPlaceholder(string(raw[1:len(raw)-1]))
		inner := strings.Trim(text, `"`)
		_, notNumber := strconv.Atoi(inner)
		switch {
		case want == "a whole number" && notNumber == nil, want == "true or false" && (inner == "true" || inner == "false"):
			hint = "; remove the quotes"
		case want == "a mapping" && hint == "" && strings.ContainsAny(inner, "=:"):
			hint = `; write each entry as "key: value", with a space`
		}
	case 't', 'f':
		found = text
		if want == "a string" {
			hint = "; put it in quotes (YAML reads yes, no, y, n, on and off as true or false too)"
		}
	default:
		if want == "a string" {
			hint = "; put it in quotes"
		}
	}
	return fmt.Errorf("expected %s, found %s%s", want, found, hint)
}
