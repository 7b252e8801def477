// Command dist builds the release archives and their checksums. Run it from the repository's root.
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	command = "./cmd/berth"
	tags    = "kustomize_disable_go_plugin_support" // as in the Makefile
)

func main() {
	version := flag.String("version", "devel", "the version that berth reports")
	out := flag.String("out", "dist", "the folder for the archives")
	platforms := flag.String("platforms", "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64", "what to build for")
	flag.Parse()
	log.SetFlags(0)
	if err := release(*version, *out, strings.Split(*platforms, ",")); err != nil {
		log.Fatal(err)
	}
}

func release(version, out string, platforms []string) error {
	common, err := commonFiles()
	if err := errors.Join(err, os.MkdirAll(out, 0o777)); err != nil {
		return err
	}
	var checksums bytes.Buffer
	for _, platform := range platforms {
		system, architecture, _ := strings.Cut(platform, "/")
		files, err := platformFiles(version, system, architecture)
		if err != nil {
			return err
		}
		pack, extension := packTar, ".tar.gz"
		if system == "windows" {
			pack, extension = packZip, ".zip"
		}
		folder := fmt.Sprintf("berth_%s_%s_%s", version, system, architecture)
		var archive bytes.Buffer
		if err := pack(&archive, folder, slices.Concat(files, common)); err != nil {
			return err
		}
		path := filepath.Join(out, folder+extension)
		if err := os.WriteFile(path, archive.Bytes(), 0o666); err != nil {
			return err
		}
		fmt.Fprintf(&checksums, "%x  %s\n", sha256.Sum256(archive.Bytes()), filepath.Base(path))
		log.Print(path)
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), checksums.Bytes(), 0o666)
}

func commonFiles() (files []file, err error) {
	for _, name := range []string{"LICENSE", "README.md", "examples/cluster.yaml", "examples/shop.yaml"} {
		text, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		files = append(files, file{name: name, content: text})
	}
	for _, shell := range [][2]string{{"bash", "berth.bash"}, {"zsh", "_berth"}, {"fish", "berth.fish"}, {"powershell", "berth.ps1"}} {
		script, err := goCommand(nil, "run", command, "completion", shell[0])
		if err != nil {
			return nil, err
		}
		files = append(files, file{name: "completions/" + shell[1], content: script})
	}
	return files, nil
}

func platformFiles(version, system, architecture string) ([]file, error) {
	scratch, err := os.MkdirTemp("", "berth-dist-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	environment := []string{"CGO_ENABLED=0", "GOOS=" + system, "GOARCH=" + architecture}
	path := filepath.Join(scratch, "berth")
	linking := "-s -w -X github.com/berth-sched/berth/internal/kube/release.version=" + version
	if _, err := goCommand(environment, "build", "-tags", tags, "-trimpath", "-ldflags", linking, "-o", path, command); err != nil {
		return nil, err
	}
	program, err := os.ReadFile(path)
	notices, noticeErr := licences(environment)
	files := []file{{name: "THIRD_PARTY_LICENSES", content: notices}}
	if system == "windows" {
		files = append(files, file{name: "berth.exe", content: program}, file{name: "kubectl-berth.exe", content: program})
	} else {
		files = append(files, file{name: "berth", content: program, executable: true},
			file{name: "kubectl-berth", linkTo: "berth"}, file{name: "kubectl_complete-berth", linkTo: "berth"})
	}
	return files, errors.Join(err, noticeErr)
}

// licences collects those of the modules that are linked in, which ask to travel with a binary.
func licences(environment []string) ([]byte, error) {
	listing, err := goCommand(environment, "list", "-tags", tags, "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}", command)
	if err != nil {
		return nil, err
	}
	var all bytes.Buffer
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(listing)))) {
		module, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			name := strings.ToUpper(entry.Name())
			if entry.IsDir() || !strings.HasPrefix(name, "LICEN") && !strings.HasPrefix(name, "NOTICE") && !strings.HasPrefix(name, "COPYING") {
				continue
			}
			text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			fmt.Fprintf(&all, "== %s: %s\n\n%s\n", module, entry.Name(), text)
		}
	}
	return all.Bytes(), nil
}

func goCommand(environment []string, args ...string) ([]byte, error) {
	cmd := exec.Command("go", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), environment...), os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%v: %w", cmd, err)
	}
	return output, nil
}
