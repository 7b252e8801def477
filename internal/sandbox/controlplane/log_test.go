package controlplane

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func TestFailureQuotesTheLineThatMatters(t *testing.T) {
	// In each log, > marks the line.
	for name, log := range map[string]string{
		"a bad flag before the usage": ">flag provided but not defined: -x\nUsage:\n  etcd [flags]",
		"etcd's last words":           `{"level":"error","msg":"a"}` + "\n>" + `{"level":"fatal","msg":"b"}` + "\n" + `{"level":"info"}`,
		"a failed command":            `>E0102 10:00:00 1 run.go:72] "command failed" err="bind"` + "\nE0102 10:00:01 1 late.go:1] noise",
		"a panic before its stack":    "E0102 noise\n>panic: nil map\n\ngoroutine 1 [running]:",
		"the last error":              "E0102 first\n>E0102 second\nI0102 info",
		"the last line":               "one\n>two\n\n",
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "x.log")
			var last Log
			for _, run := range []string{"panic: in an earlier run\n", strings.ReplaceAll(log, ">", "")} {
				file, opened, err := OpenLog(path)
				if err != nil {
					t.Fatal(err)
				}
				fmt.Fprint(file, run)
				file.Close()
				last = opened
			}
			_, marked, _ := strings.Cut(log, ">")
			line, _, _ := strings.Cut(marked, "\n")
			if got, want := last.Failure("x stopped").Error(), "x stopped:\n  "+line+"\nIts log is "+path; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
