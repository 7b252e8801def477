package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
)

// An edit replaces what matches a pattern in one of Karpenter's files.
type edit struct {
	file        string
	pattern     *regexp.Regexp
	replacement string
	matches     int
}

// edits touch nothing that chooses, packs or consolidates nodes.
var edits = []edit{
	// The flags for the metrics and health listeners take a port, but no address.
	{"pkg/operator/operator.go", regexp.MustCompile(`":%d"`), `"127.0.0.1:%d"`, 2},
	// A simulated node gives the requests of its first pods as its capacity, where a real one gives that of its type.
	// A pool's limits count capacity, so they would hold only within one batch of pods.
	{"kwok/cloudprovider/cloudprovider.go", regexp.MustCompile(`(Capacity: +)nodeClaim\.[\w.]+`), "${1}instanceType.Capacity", 1},
}

// apply fails if the file is not as expected, so that no other release is ever built with its listeners open.
func (e edit) apply(source string) error {
	path := filepath.Join(source, e.file)
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if found := len(e.pattern.FindAll(text, -1)); found != e.matches {
		return fmt.Errorf("%s has %d matches of %s, not %d", e.file, found, e.pattern, e.matches)
	}
	return os.WriteFile(path, e.pattern.ReplaceAll(text, []byte(e.replacement)), 0o600)
}
