// Package docblock finds the examples in a Markdown page, so that tests can run them.
package docblock

import (
	"regexp"
	"strings"
)

// An Example is an sh block and, if a text block follows it at once, what it prints.
type Example struct {
	Commands    string
	Output      string
	ShowsOutput bool
}

var example = regexp.MustCompile("(?s)```sh\n(.*?)```\n(\n```text\n(.*?)```\n)?")

// Rewrite calls run for each example in order, and returns the page with the outputs that run returned.
func Rewrite(page string, run func(Example) (output string)) string {
	return example.ReplaceAllStringFunc(page, func(text string) string {
		match := example.FindStringSubmatch(text)
		output := run(Example{Commands: match[1], Output: match[3], ShowsOutput: match[2] != ""})
		if match[2] == "" {
			return text
		}
		return strings.TrimSuffix(text, match[2]) + "\n```text\n" + output + "```\n"
	})
}
