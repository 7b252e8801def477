// Command karpenter builds the judge of node pools: the real Karpenter, with its provider of simulated nodes.
//
//	go run . FOLDER
//
// It leaves the program at FOLDER/karpenter and its CustomResourceDefinitions in FOLDER/crds. The tests that use them
// are in e2e/karpenter. This is a module of its own because Karpenter needs an older client-go than berth.
//
// Do not start it with go tool: unchanged, it listens on every interface.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const module = "sigs.k8s.io/karpenter"

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: go run . FOLDER")
		os.Exit(2)
	}
	if err := build(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func build(folder string) error {
	original, err := download()
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "berth-karpenter-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	// Go refuses an overlay for a file in its module cache, so the edits are made in a copy.
	edited := filepath.Join(scratch, "source")
	if err := os.CopyFS(edited, os.DirFS(original)); err != nil {
		return err
	}
	for _, e := range edits {
		if err := e.apply(edited); err != nil {
			return err
		}
	}
	modfile := filepath.Join(scratch, "go.mod")
	if err := errors.Join(copyFile("go.mod", modfile), copyFile("go.sum", filepath.Join(scratch, "go.sum"))); err != nil {
		return err
	}
	if _, err := goCommand("mod", "edit", "-replace", module+"="+edited, modfile); err != nil {
		return err
	}
	// With -trimpath the name of the copy does not reach the build cache, so a second build compiles nothing.
	program := filepath.Join(folder, "karpenter")
	if _, err := goCommand("build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-modfile", modfile, "-o", program, module+"/kwok"); err != nil {
		return err
	}
	crds := filepath.Join(folder, "crds")
	return errors.Join(
		os.RemoveAll(crds),
		os.CopyFS(crds, os.DirFS(filepath.Join(original, "pkg", "apis", "crds"))),
		os.CopyFS(crds, os.DirFS(filepath.Join(original, "kwok", "apis", "crds"))),
	)
}

// download returns the folder of Karpenter's source in the module cache.
func download() (string, error) {
	output, err := goCommand("mod", "download", "-json", module)
	if err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	var answer struct{ Dir string }
	err = json.Unmarshal(output, &answer)
	return answer.Dir, err
}

func goCommand(args ...string) ([]byte, error) {
	command := exec.Command("go", args...)
	command.Stderr = os.Stderr
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%v: %w", command, err)
	}
	return output, err
}

func copyFile(from, to string) error {
	text, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, text, 0o600)
}
