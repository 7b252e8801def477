package controlplane

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
)

// A Log is the part of a log file that one run of a process has written.
type Log struct {
	path  string
	start int64
}

// OpenLog opens a log file for a new run to append to. A file that has grown large is first moved to PATH.old.
func OpenLog(path string) (*os.File, Log, error) {
	log := Log{path: path}
	if info, err := os.Stat(path); err == nil && (info.Size() < 16<<20 || os.Rename(path, path+".old") != nil) {
		log.start = info.Size()
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return file, log, err
}

// Failure returns an error that says what happened, quotes the line that says why, and names the file.
func (l Log) Failure(what string) error {
	if line := exitReason(l.tail()); line != "" {
		return fmt.Errorf("%s:\n  %s\nIts log is %s", what, line, l.path)
	}
	return fmt.Errorf("%s, and wrote nothing to %s", what, l.path)
}

func (l Log) tail() string {
	file, err := os.Open(l.path)
	if err != nil {
		return ""
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	from := max(l.start, size-1<<20)
	text, _ := io.ReadAll(io.NewSectionReader(file, from, size-from))
	return string(text)
}

// exitReasons are the forms in which the programs give their reason for ending, the surest first. Ordinary errors come
// last because a healthy API server logs several.
var exitReasons = []*regexp.Regexp{
	regexp.MustCompile(`^(panic: |fatal error: |F\d{4} |Error: |berth: |flag provided but not defined|invalid value )|"level":"(fatal|panic)"|"command failed"`),
	regexp.MustCompile(`^E\d{4} |"level":"error"|level=ERROR`),
	regexp.MustCompile(`\S`),
}

func exitReason(log string) string {
	lines := strings.Split(log, "\n")
	for _, form := range exitReasons {
		for _, line := range slices.Backward(lines) {
			if form.MatchString(line) {
				return fmt.Sprintf("%.600s", strings.TrimSpace(line))
			}
		}
	}
	return ""
}
