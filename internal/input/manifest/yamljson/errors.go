package yamljson

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/berth-sched/berth/internal/input/manifest/advice"
	"github.com/berth-sched/berth/internal/input/manifest/limits"
)

// ErrUnknownAnchor is an alias without an anchor, which may be in an earlier part of the same list.
var ErrUnknownAnchor = errors.New("this alias has no anchor before it in its document")

// A LineError is a mistake or a warning in a text whose first line is 1.
type LineError struct {
	Line int
	Err  error
}

func (e LineError) Error() string { return e.Err.Error() }
func (e LineError) Unwrap() error { return e.Err }

var (
	parserPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	templateLine = regexp.MustCompile(`^[^#"']*\{\{`)
)

// explainSyntax finds the line of a syntax error, and its usual cause. The parser often names the
// line at which the enclosing block starts, so this looks for the fewest lines that give the same error.
func explainSyntax(prelude, text []byte, err error) error {
	reason := parserPrefix.ReplaceAllString(err.Error(), "")
	ends := []int{0}
	for line := range bytes.Lines(text) {
		ends = append(ends, ends[len(ends)-1]+len(line))
	}
	line := 1 + sort.Search(len(ends)-2, func(i int) bool {
		_, prefixErr := parse(slices.Concat(prelude, text[:ends[i+1]]))
		return prefixErr != nil && prefixErr.Error() == err.Error()
	})
	lineAt := func(n int) []byte { return text[ends[max(n-1, 0)]:ends[n]] }
	culprit := lineAt(line)
	indentation := culprit[:len(culprit)-len(bytes.TrimLeft(culprit, " \t-"))]
	above := line - 1
	for above > 0 && len(bytes.TrimSpace(lineAt(above))) == 0 {
		above--
	}

	switch {
	case strings.Contains(reason, "max depth"):
		return LineError{line, limits.ErrNesting}
	case strings.HasPrefix(reason, "unknown anchor"):
		return LineError{line, ErrUnknownAnchor}
	case templateLine.Match(culprit):
		return LineError{line, errors.New("this is " + advice.Template)}
	case templateLine.Match(lineAt(line - 1)):
		return LineError{line - 1, errors.New("this is " + advice.Template)}
	case advice.IsElision(culprit):
		return LineError{line, advice.ErrElision}
	case advice.IsElision(lineAt(above)):
		return LineError{above, advice.ErrElision}
	case bytes.ContainsRune(indentation, '\t'):
		reason = "a tab in the indentation; YAML takes only spaces"
	case bytes.HasPrefix(culprit, []byte("<<<<<<<")) || bytes.HasPrefix(lineAt(line-1), []byte("<<<<<<<")):
		reason = "a merge conflict that was never resolved"
	case bytes.HasPrefix(culprit, []byte("```")):
		reason = "a Markdown fence; remove this line"
	case bytes.ContainsRune(culprit, '\u00a0') || bytes.ContainsRune(lineAt(line-1), '\u00a0'):
		reason = "a no-break space on this line or the one above, as pasting from a web page leaves; YAML needs a plain space"
	case strings.Contains(reason, "UTF-8"):
		reason = "the text is not UTF-8; save the file in that encoding"
	case strings.Contains(reason, "end of stream"):
		reason = "a quote that is never closed"
	case strings.HasPrefix(reason, "mapping values are not allowed"):
		reason += `; is this line indented too far, a ":" missing above it, or a value with ": " not in quotes?`
	case strings.HasPrefix(reason, "did not find expected key"), strings.Contains(reason, "'-' indicator"), strings.Contains(reason, "document start"):
		reason += "; does this line's indentation match that of its neighbours?"
	}
	return LineError{line, errors.New("not valid YAML: " + reason)}
}
