package cli

import (
	"bytes"
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/cli-runtime/pkg/genericiooptions"
)

var twoStuckWorkloads = []string{"-f", "../../examples", "--then", "scale deploy/cache --replicas=4", "--then", "scale deploy/web --replicas=40"}

func TestEveryPhaseShowsProgress(t *testing.T) {
	defer func(usual time.Duration) { pauseInLogs = usual }(pauseInLogs)
	pauseInLogs = 0
	for _, test := range []struct{ args, lines []string }{
		{[]string{"plan"}, []string{"placing pods", "step 1 of 2", "step 2 of 2"}},
		{[]string{"plan", "--fail-on", "new"}, []string{"playing the cluster as it was"}},
		{[]string{"plan", "--save", filepath.Join(t.TempDir(), "saved.json")}, []string{"saving: 10 objects"}},
		{[]string{"plan", "-o", "html"}, []string{"page, view 3 of 3: problem 2 of 2"}},
		{[]string{"explain"}, []string{"explaining problem 2 of 2"}},
		{[]string{"survive", "--by", "kubernetes.io/hostname"}, []string{"taking away domain 4 of 4"}},
	} {
		_, _, stderr := runBerth(t, slices.Concat(test.args, twoStuckWorkloads)...)
		for _, line := range test.lines {
			if !slices.Contains(strings.Split(stderr, "\n"), line) {
				t.Errorf("%q does not say %q:\n%s", test.args, line, stderr)
			}
		}
	}
}

// An impatientReader interrupts a command as soon as it has printed anything.
type impatientReader struct {
	read      bytes.Buffer
	interrupt context.CancelFunc
}

func (r *impatientReader) Write(text []byte) (int, error) {
	r.interrupt()
	return r.read.Write(text)
}

func TestExplainPrintsOneProblemBeforeItWorksOnTheNext(t *testing.T) {
	args := append([]string{"explain"}, twoStuckWorkloads...)
	_, whole, _ := runBerth(t, args...)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	out := &impatientReader{interrupt: interrupt}
	status := Run(ctx, args, genericiooptions.IOStreams{Out: out, ErrOut: io.Discard})
	first := out.read.String()
	if status == statusYes || !strings.HasPrefix(whole, first) || strings.Count(first, "Fixes") != 1 || strings.Count(whole, "Fixes") != 2 {
		t.Errorf("an interrupted explain has the status %d and prints\n%s\nand a whole one\n%s", status, first, whole)
	}
}
