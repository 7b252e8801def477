package advice

import (
	"bytes"
	"errors"
	"regexp"
)

const leftOut = "stands for lines that were left out; put them back, or remove it"

// Lines that come with a manifest which is copied from a terminal or an article.
var (
	ErrPrompt  = errors.New("this is a shell's prompt, pasted with the manifest; remove this line")
	ErrCommand = errors.New("this is part of a shell command, pasted with the manifest; remove this line")
	ErrElision = errors.New(`this "..." ` + leftOut)
	// ErrDocumentEnd is for a "..." with no indentation, which is valid YAML.
	ErrDocumentEnd = errors.New(`YAML ends the object at this "..."; if it stands for lines that were left out, put them back, or remove it`)
)

const ellipsis = `[\[(<]?(\.{3,}|…)[\])>]?`

var (
	elisionLine   = regexp.MustCompile(`^\s*(- +)?` + ellipsis + `,?\s*(#.*)?\s*$`)
	endsInElision = regexp.MustCompile(`(^|\s)` + ellipsis + `$`)

	promptLine = regexp.MustCompile(`^(\(\S+\) )?(` +
		`([\w.~/-]+ ){0,2}[$❯➜]|` + // $, controlplane $, controlplane ~ ➜
		`\[?[\w.-]+@[\w.-]+(:\S*| \S+)? ?[$#%]|` + // user@host:~$, [user@host ~]#, user@host ~ %
		`[\w.-]+:[~/]\S*[$#]|[a-z]*sh-[\d.]+[$#]` + // host:~$, bash-5.1$
		`)(\s|$)|^(PS )?[A-Z]:\\[^>]*>`)
	commandLine = regexp.MustCompile(`^((sudo )?(kubectl|k|oc|helm|kustomize|cat) +[\w<>./-]|EOF\s*$)`)
)

// OnShellLine returns ErrPrompt, ErrCommand or nil for a line without its indentation.
func OnShellLine(line []byte) error {
	switch {
	case promptLine.Match(line):
		return ErrPrompt
	case commandLine.Match(line):
		return ErrCommand
	}
	return nil
}

// IsElision reports whether a line holds only a "...".
func IsElision(line []byte) bool { return elisionLine.Match(bytes.TrimRight(line, "\r\n")) }
