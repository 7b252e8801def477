// Package report lays out the answers: as text for people, and as JSON and YAML for programs.
// Package page does so for a browser, and package digest has what the two have in common.
package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"

	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/internal/report/layout"
)

// A Format is a value of -o.
type Format string

// The formats.
const (
	Text Format = ""
	Wide Format = "wide"
	JSON Format = "json"
	YAML Format = "yaml"
	HTML Format = "html"
	// Markdown is a comment for a pull request.
	Markdown Format = "markdown"
)

// version is that of every JSON and YAML document. Fields are only ever added.
const version = 1

// Encode writes a document as JSON or as YAML.
func Encode(w io.Writer, format Format, document any) error {
	switch format {
	case JSON:
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(document)
	case YAML:
		text, err := yaml.Marshal(document)
		if err == nil {
			_, err = w.Write(text)
		}
		return err
	}
	return fmt.Errorf("%q is not a format for programs", format)
}

// writeDocument writes a result that is small enough to be held whole.
func writeDocument(w io.Writer, format Format, text func(*layout.Printer), document any) error {
	out := bufio.NewWriter(w)
	if format == Text {
		text(layout.NewPrinter(out, layout.StyleFor(w)))
	} else if err := Encode(out, format, document); err != nil {
		return err
	}
	return out.Flush()
}
