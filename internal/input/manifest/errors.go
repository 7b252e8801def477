package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-sched/berth/internal/input/manifest/advice"
	"github.com/berth-sched/berth/internal/input/manifest/jsoncursor"
	"github.com/berth-sched/berth/internal/input/manifest/limits"
	"github.com/berth-sched/berth/internal/text/printable"
	"github.com/berth-sched/berth/internal/text/suggest"
)

// An Error is one mistake in the input.
type Error struct {
	Source Source
	Object string // if the mistake is inside one
	Field  string
	Err    error
}

func (e *Error) Error() string {
	var parts []string
	for _, part := range []string{e.Source.String(), e.Object, e.Field, e.Err.Error()} {
		if part != "" {
			parts = append(parts, printable.Line(printable.Shorten(part, 600)))
		}
	}
	return strings.Join(parts, ": ")
}

func (e *Error) Unwrap() error { return e.Err }

// Errors is every mistake that was found, in input order.
type Errors []*Error

func (errs Errors) Error() string {
	if len(errs) == 1 {
		return errs[0].Error()
	}
	var b strings.Builder
	fmt.Fprintf(&b, "%d mistakes in the input:", len(errs))
	for _, err := range errs {
		b.WriteString("\n  " + err.Error())
	}
	return b.String()
}

// A validationError is an API server's complaint, with advice. It leaves the field's name to the Error.
type validationError struct {
	cause *field.Error
	hint  string
}

func (e validationError) Error() string { return e.cause.ErrorBody() + e.hint }

// locate gives each of an API server's complaints the line of its field, and a suggestion where one is near.
func (o *Object) locate(list field.ErrorList) Errors {
	var errs Errors
	for _, err := range list[:min(len(list), limits.Errors)] {
		value := fmt.Sprint(err.BadValue)
		errs = append(errs, &Error{
			Source: o.Source.at(o.JSON, offsetOf(o.JSON, err.Field, value)),
			Object: o.String(),
			Field:  err.Field,
			Err:    validationError{err, adviceOn(err, value)},
		})
	}
	return errs
}

// at returns the place of an offset in a text that starts at s.
func (s Source) at(text []byte, offset int) Source {
	if s.Line > 0 {
		s.Line += bytes.Count(text[:offset], []byte{'\n'})
	}
	return s
}

var (
	pathStep = regexp.MustCompile(`\[[^\]]*\]|[^.\[]+`)
	quoted   = regexp.MustCompile(`"([^"]+)"`)
)

// offsetOf finds a field in JSON text or, if it is not there, its nearest parent that is. Complaints
// about a label name only the map, so it goes on to the bad value where that is inside.
func offsetOf(text []byte, path, badValue string) int {
	if len(text) == 0 {
		return 0
	}
	c, offset := jsoncursor.Cursor{Text: text}, 0
	for _, step := range pathStep.FindAllString(path, -1) {
		at, found := c.Enter(strings.Trim(step, "[]"))
		if !found {
			return offset
		}
		offset = at
	}
	if c.Peek() == '{' && badValue != "" {
		start := c.At
		needle, _ := json.Marshal(badValue) // Strings always marshal.
		if i := bytes.Index(c.Skip(), needle); i >= 0 {
			return start + i
		}
	}
	return offset
}

func adviceOn(err *field.Error, value string) string {
	if hint := advice.OnPlaceholder(value); hint != "" || err.Type != field.ErrorTypeNotSupported {
		return hint
	}
	var supported []string
	for _, match := range quoted.FindAllStringSubmatch(err.Detail, -1) {
		supported = append(supported, match[1])
	}
	return suggest.AfterSemicolon(value, supported)
}
