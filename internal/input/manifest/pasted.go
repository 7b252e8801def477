package manifest

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/berth-sched/berth/internal/input/manifest/advice"
)

var startsAnObject = regexp.MustCompile(`(?m)^\W*apiVersion\W*:`)

// blamePastedLines puts the cause in the place of the mistakes that a prompt or a "..." has led to.
// It looks only at a chunk that has mistakes, so it refuses nothing that kubectl takes.
func (p *parser) blamePastedLines() {
	c := p.chunk
	if c.BeforeEllipsis {
		for i, e := range p.entries {
			if len(e.incomplete) > 0 {
				end := p.sourceOfLine(1 + bytes.Count(c.Text, []byte{'\n'}))
				p.entries[i].incomplete = append(e.incomplete, &Error{Source: end, Err: advice.ErrDocumentEnd})
			}
		}
	}
	if !slices.ContainsFunc(p.entries, func(e entry) bool { return len(e.errs) > 0 }) {
		return
	}
	causes := p.shellLines()
	if len(causes) == 0 && c.AfterEllipsis && !startsAnObject.Match(c.Text) {
		causes = Errors{{Source: p.sourceOfLine(1), Err: advice.ErrDocumentEnd}}
	}
	if len(causes) > 0 {
		p.entries = []entry{{errs: causes}}
	}
}

// shellLines passes over the lines that are indented further than the first, which may be a container's script.
func (p *parser) shellLines() (found Errors) {
	number, margin := 0, -1
	for line := range bytes.Lines(p.chunk.Text) {
		number++
		content := bytes.TrimLeft(line, " ")
		if len(bytes.TrimSpace(content)) == 0 || content[0] == '#' {
			continue
		}
		indent := len(line) - len(content)
		if margin < 0 {
			margin = indent
		}
		if err := advice.OnShellLine(content); err != nil && indent <= margin {
			found = append(found, &Error{Source: p.sourceOfLine(number), Err: err})
		}
	}
	return found
}
