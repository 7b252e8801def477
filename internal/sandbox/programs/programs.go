// Package programs finds, and if need be installs, the programs of a Kubernetes control plane.
package programs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"
)

// DefaultVersion is the Kubernetes release that is used unless another is asked for.
const DefaultVersion = "1.34.3"

// The programs' file names, which also name their processes and logs.
const (
	Etcd              = "etcd"
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
	Kubectl           = "kubectl"
)

// Variables that stand in for the Options that are left empty.
const (
	FolderVariable           = "BERTH_PROGRAMS"
	KubernetesMirrorVariable = "BERTH_KUBERNETES_MIRROR"
	EtcdMirrorVariable       = "BERTH_ETCD_MIRROR"
)

var (
	kubernetesPrograms = []string{APIServer, ControllerManager, Scheduler, Kubectl}
	allPrograms        = append([]string{Etcd}, kubernetesPrograms...)
	releasePattern     = regexp.MustCompile(`^1\.\d+\.\d+$`)
)

// A Folder is the absolute path of a folder that holds the programs.
type Folder string

// Path returns the path of one program.
func (f Folder) Path(program string) string { return filepath.Join(string(f), program) }

// Options say where to look. The zero value finds DefaultVersion.
type Options struct {
	// Version is a Kubernetes release, such as 1.34.3.
	Version string
	// Folder holds programs that the user provides. If it is set, nothing else is tried.
	Folder string
	// Cache is where programs are installed: by default berth/programs in the user's cache folder.
	Cache string
	// Progress is told about installations.
	Progress io.Writer
}

// A source fills an empty folder with the programs of a release.
type source struct {
	name  string
	fetch func(ctx context.Context, version string, into Folder, progress io.Writer) error
}

// Supported returns an error on a system for which no control plane is built.
func Supported() error {
	if runtime.GOOS != "linux" {
		return fmt.Errorf("a sandbox needs Linux, because Kubernetes publishes no control plane for %s; berth's other commands work here", runtime.GOOS)
	}
	return nil
}

// packagedPatches are the newest patch releases that conda-forge has of each minor release.
var packagedPatches = map[string]string{"1.32": "1.32.3", "1.33": "1.33.4", "1.34": DefaultVersion}

// ParseVersion checks the name of a release, drops its optional "v", and completes a minor release that it knows a patch of.
func ParseVersion(text string) (string, error) {
	version := strings.TrimPrefix(cmp.Or(text, DefaultVersion), "v")
	if version = cmp.Or(packagedPatches[version], version); !releasePattern.MatchString(version) {
		return "", fmt.Errorf("%q is not a Kubernetes release with its patch, such as %s", text, DefaultVersion)
	}
	return version, nil
}

// Find returns the folder that the user named, or else the release's folder in the cache, which it first fills from
// conda-forge or the official downloads if it has to.
func Find(ctx context.Context, options Options) (Folder, error) {
	if err := Supported(); err != nil {
		return "", err
	}
	if named := cmp.Or(options.Folder, os.Getenv(FolderVariable)); named != "" {
		return namedFolder(named)
	}
	version, err := ParseVersion(options.Version)
	if err != nil {
		return "", err
	}
	folder, err := cacheFolder(options.Cache, version)
	if err != nil {
		return "", err
	}
	if len(folder.missing(allPrograms)) == 0 {
		return folder, nil
	}
	progress := cmp.Or(options.Progress, io.Discard)
	var failures []error
	for _, from := range append(condaForge(), officialDownloads()) {
		fmt.Fprintf(progress, "Installing Kubernetes %s and etcd from %s, once, into %s\n", version, from.name, folder)
		err := install(ctx, from, version, folder, progress)
		if err == nil {
			return folder, nil
		}
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		failures = append(failures, fmt.Errorf("  %s: %w", from.name, err))
	}
	return "", fmt.Errorf("cannot install Kubernetes %s:\n%w\nPut %s in a folder, and name it in %s",
		version, errors.Join(failures...), strings.Join(allPrograms, ", "), FolderVariable)
}

// namedFolder does not insist on kube-scheduler, which few sandboxes run.
func namedFolder(path string) (Folder, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if missing := Folder(path).missing([]string{Etcd, APIServer, ControllerManager, Kubectl}); len(missing) > 0 {
		return "", fmt.Errorf("%s has no executable %s", path, strings.Join(missing, ", "))
	}
	return Folder(path), nil
}

func cacheFolder(cache, version string) (Folder, error) {
	if cache == "" {
		user, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("no folder to install Kubernetes in: %w", err)
		}
		cache = filepath.Join(user, "berth", "programs")
	}
	path, err := filepath.Abs(filepath.Join(cache, version+"-"+runtime.GOARCH))
	return Folder(path), err
}

func (f Folder) missing(wanted []string) []string {
	var missing []string
	for _, program := range wanted {
		if info, err := os.Stat(f.Path(program)); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
			missing = append(missing, program)
		}
	}
	return missing
}

const stagingPrefix = ".installing-"

// install fills a folder beside the target and renames it, so that the cache never holds part of a release and
// installers that race need no lock.
func install(ctx context.Context, from source, version string, target Folder, progress io.Writer) error {
	cache := filepath.Dir(string(target))
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return err
	}
	removeAbandoned(cache)
	staging, err := os.MkdirTemp(cache, stagingPrefix)
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	if err := from.fetch(ctx, version, Folder(staging), progress); err != nil {
		return err
	}
	if missing := Folder(staging).missing(allPrograms); len(missing) > 0 {
		return fmt.Errorf("it has no %s", strings.Join(missing, ", "))
	}
	if os.Rename(staging, string(target)) == nil || len(target.missing(allPrograms)) == 0 {
		return nil
	}
	// A cache cleaner has taken some of the programs and left their folder.
	if err := os.RemoveAll(string(target)); err != nil {
		return err
	}
	return os.Rename(staging, string(target))
}

// removeAbandoned frees the space of installers that were killed long ago.
func removeAbandoned(cache string) {
	entries, _ := os.ReadDir(cache)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && strings.HasPrefix(entry.Name(), stagingPrefix) && time.Since(info.ModTime()) > 24*time.Hour {
			_ = os.RemoveAll(filepath.Join(cache, entry.Name()))
		}
	}
}
