package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-sched/berth/internal/text/printable"
	"github.com/berth-sched/berth/internal/text/suggest"
)

// An Error is one mistake in the input.
type Error struct {
	Source  Source
	Object  string // if the mistake is inside one
	Field   string
	Message string
}

func (e *Error) Error() string {
	var parts []string
	for _, part := range []string{e.Source.String(), e.Object, e.Field, e.Message} {
		if part != "" {
			parts = append(parts, printable.Line(shorten(part, 600)))
		}
	}
	return strings.Join(parts, ": ")
}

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

// Errors gives each of an API server's complaints the line of its field, and a suggestion where
// one is near. It returns nil for an empty list.
func (o *Object) Errors(list field.ErrorList) error {
	if len(list) == 0 {
		return nil
	}
	return o.locate(list)
}

func (o *Object) locate(list field.ErrorList) Errors {
	var errs Errors
	for _, err := range list[:min(len(list), maxErrors)] {
		value := fmt.Sprint(err.BadValue)
		errs = append(errs, &Error{
			Source:  o.Source.at(o.JSON, offsetOf(o.JSON, err.Field, value)),
			Object:  o.String(),
			Field:   err.Field,
			Message: err.ErrorBody() + adviceOn(err, value),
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
	c, offset := cursor{text: text}, 0
	for _, step := range pathStep.FindAllString(path, -1) {
		at, found := c.enter(strings.Trim(step, "[]"))
		if !found {
			return offset
		}
		offset = at
	}
	if c.peek() == '{' && badValue != "" {
		start := c.at
		needle, _ := json.Marshal(badValue) // Strings always marshal.
		if i := bytes.Index(c.skip(), needle); i >= 0 {
			return start + i
		}
	}
	return offset
}

// enter moves to the value of the named member or numbered element, and returns where that entry starts.
func (c *cursor) enter(step string) (offset int, found bool) {
	switch c.peek() {
	case '{':
		for c.open(); c.more(); c.skip() {
			if start := c.at; string(c.key()) == step {
				return start, true
			}
		}
	case '[':
		c.open()
		for i := 0; c.more(); i++ {
			if strconv.Itoa(i) == step {
				return c.at, true
			}
			c.skip()
		}
	}
	return 0, false
}

func adviceOn(err *field.Error, value string) string {
	if advice := adviceOnPlaceholder(value); advice != "" || err.Type != field.ErrorTypeNotSupported {
		return advice
	}
	var supported []string
	for _, match := range quoted.FindAllStringSubmatch(err.Detail, -1) {
		supported = append(supported, match[1])
	}
	return didYouMean(value, supported)
}

const adviceOnTemplate = "an unrendered {{ }} template; render it first, as in: helm template CHART | berth plan -f -"

func adviceOnPlaceholder(value string) string {
	switch {
	case strings.Contains(value, "{{"):
		return "; this is " + adviceOnTemplate
	case strings.Contains(value, "${"):
		return "; this variable was never substituted"
	}
	return ""
}

func didYouMean(word string, candidates []string) string {
	if near, found := suggest.Nearest(word, candidates); found && near != word {
		return fmt.Sprintf("; did you mean %q?", near)
	}
	return ""
}

func shorten(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit/2]+"..."+s[len(s)-limit/2:], "")
}
