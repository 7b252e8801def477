// Package advice holds the words that several stages of reading use for the same mistake.
package advice

import "strings"

// RepeatedKey is the warning for a key that a mapping has twice.
const RepeatedKey = "this key is repeated; as with kubectl, the last one counts"

// Template describes a Helm template that was passed as a manifest.
const Template = "an unrendered {{ }} template; render it first, as in: helm template CHART | berth plan -f -"

// OnPlaceholder returns a clause to follow a message about a value that holds a template, a variable or a "...", or "".
func OnPlaceholder(value string) string {
	switch {
	case strings.Contains(value, "{{"):
		return "; this is " + Template
	case strings.Contains(value, "${"):
		return "; this variable was never substituted"
	case endsInElision.MatchString(value):
		return `; the "..." ` + leftOut
	}
	return ""
}
