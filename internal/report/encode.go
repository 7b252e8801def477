// Package report writes what berth has found, for people and for programs.
package report

import (
	"encoding/json"
	"fmt"
	"io"

	"sigs.k8s.io/yaml"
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
