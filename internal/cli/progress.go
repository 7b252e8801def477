package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

// A progress tells standard error of long work: on one line that it rewrites on a terminal, and now and then in a log.
type progress struct {
	out      io.Writer
	terminal bool
	next     time.Time
	shown    bool
	silenced bool
}

var pauseInLogs = 10 * time.Second

func startProgress(out io.Writer) *progress {
	file, isFile := out.(*os.File)
	p := &progress{out: out, terminal: isFile && term.IsTerminal(int(file.Fd()))}
	p.next = time.Now().Add(p.pause(time.Second))
	return p
}

func (p *progress) pause(onTerminal time.Duration) time.Duration {
	if p.terminal {
		return onTerminal
	}
	return pauseInLogs
}

func (p *progress) due() bool { return !p.silenced && time.Until(p.next) <= 0 }

func (p *progress) update(format string, args ...any) {
	if !p.due() {
		return
	}
	p.next, p.shown = time.Now().Add(p.pause(100*time.Millisecond)), true
	if p.terminal {
		fmt.Fprintf(p.out, "\r"+format+"\x1b[K", args...)
	} else {
		fmt.Fprintf(p.out, format+"\n", args...)
	}
}

func (p *progress) stop() {
	if p.terminal && p.shown {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
	p.shown = false
}

// makeWayFor is stop for work that goes on. A pipe's reader may write to the terminal at any later time, so that ends the progress there.
func (p *progress) makeWayFor(output io.Writer) {
	p.stop()
	if file, isFile := output.(*os.File); isFile && p.terminal {
		info, err := file.Stat()
		p.silenced = err == nil && info.Mode()&os.ModeNamedPipe != 0
	}
}
