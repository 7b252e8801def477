package karpenter_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A recording is how one case ended under Karpenter.
type recording struct {
	// input is the digest of the case's files.
	input   string
	outcome outcome
}

const (
	recordingHeading = "input %s\n"
	recordingLine    = "%s %d running, %d Pending\n"
)

func recordingPath(seed uint64) string {
	return filepath.Join("testdata", fmt.Sprintf("seed-%02d.txt", seed))
}

func (r recording) write(t *testing.T, seed uint64) {
	t.Helper()
	text := fmt.Appendf(nil, recordingHeading, r.input)
	for _, workload := range slices.Sorted(maps.Keys(r.outcome)) {
		text = fmt.Appendf(text, recordingLine, workload, r.outcome[workload].Running, r.outcome[workload].Pending)
	}
	check(t, os.WriteFile(recordingPath(seed), text, 0o644))
}

func readRecording(t *testing.T, seed uint64) recording {
	t.Helper()
	text, err := os.ReadFile(recordingPath(seed))
	check(t, err)
	r, lines := recording{outcome: outcome{}}, slices.Collect(strings.Lines(string(text)))
	_, err = fmt.Sscanf(string(text), recordingHeading, &r.input)
	check(t, err)
	for _, line := range lines[1:] {
		var (
			workload string
			p        pods
		)
		_, err := fmt.Sscanf(line, recordingLine, &workload, &p.Running, &p.Pending)
		check(t, err)
		r.outcome[workload] = p
	}
	return r
}
