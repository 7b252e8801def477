package yamljson

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-sched/berth/internal/input/manifest/jsoncursor"
)

// kubectl reads YAML 1.1, in which these unquoted words are not strings.
var yamlWords = func() map[string]string {
	words := map[string]string{"": "null", "~": "null"}
	for meaning, spellings := range map[string]string{
		"true":  "y Y yes Yes YES on On ON true True TRUE",
		"false": "n N no No NO off Off OFF false False FALSE",
		"null":  "null Null NULL",
	} {
		for spelling := range strings.FieldsSeq(spellings) {
			words[spelling] = meaning
		}
	}
	return words
}()

var yamlFloat = regexp.MustCompile(`^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$`)

// literalOf returns the JSON for an unquoted scalar that kubectl reads as null, a boolean or a
// number, and false for one that it reads as a string.
func literalOf(scalar []byte) (string, bool) {
	return resolve(scalar, func(f float64) string {
		text, _ := json.Marshal(f) // It fails only on infinities and NaN, which resolve takes for strings.
		return string(text)
	})
}

// keyLiteralOf is like literalOf for a key, where kubectl rounds a float to 32 bits and spells it otherwise.
func keyLiteralOf(scalar []byte) (string, bool) {
	return resolve(scalar, func(f float64) string {
		return strings.NewReplacer("+Inf", ".inf", "-Inf", "-.inf").Replace(strconv.FormatFloat(f, 'g', -1, 32))
	})
}

func resolve(scalar []byte, formatFloat func(float64) string) (string, bool) {
	if len(scalar) <= len("false") {
		if word, ok := yamlWords[string(scalar)]; ok {
			return word, true
		}
	}
	if first := scalar[0]; !jsoncursor.IsNumber(first) && first != '+' && first != '.' {
		return "", false
	}
	digits := string(scalar)
	if scalar[0] != '.' {
		digits = strings.ReplaceAll(digits, "_", "")
	}
	if strings.Trim(digits, "0123456789+-._abcdefABCDEFoOxX") != "" {
		return "", false
	}
	// Base 0 takes 0x1f and 0644 as YAML 1.1 does.
	if n, err := strconv.ParseInt(digits, 0, 64); err == nil {
		return strconv.FormatInt(n, 10), true
	}
	if n, err := strconv.ParseUint(digits, 0, 64); err == nil {
		return strconv.FormatUint(n, 10), true
	}
	if f, err := strconv.ParseFloat(digits, 64); err == nil && (scalar[0] == '.' || yamlFloat.MatchString(digits)) {
		return formatFloat(f), true
	}
	return "", false
}

// appendPlain appends the JSON for an unquoted scalar.
func appendPlain(out, scalar []byte) []byte {
	if literal, ok := literalOf(scalar); ok {
		return append(out, literal...)
	}
	return appendString(out, scalar)
}

func appendString[Text []byte | string](out []byte, text Text) []byte {
	out, _ = jsontext.AppendQuote(out, text) // It fails only on invalid UTF-8, which it replaces.
	return out
}
