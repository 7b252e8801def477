package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/sim/step"
)

// A releaseFlag is one --release: [NAMESPACE/]NAME=PATH.
type releaseFlag struct{ namespace, name, path string }

// parseReleases finds the mistakes in the flags before any input is read. files are those of -f.
func parseReleases(values, files []string) ([]releaseFlag, error) {
	var flags []releaseFlag
	stdinTaken := slices.Contains(files, "-")
	for _, value := range values {
		flag, err := parseRelease(value)
		if err == nil && flag.path == "-" && stdinTaken {
			err = errors.New("standard input can be read only once")
		}
		if err != nil {
			return nil, fmt.Errorf("--release %q: %w", value, err)
		}
		flags, stdinTaken = append(flags, flag), stdinTaken || flag.path == "-"
	}
	return flags, nil
}

func parseRelease(value string) (flag releaseFlag, err error) {
	const longestName = 53 // Helm's limit
	if flag.name, flag.path, _ = strings.Cut(value, "="); flag.path == "" {
		return flag, errors.New("write it as [NAMESPACE/]NAME=FILE, such as shop/web=rendered.yaml")
	}
	if namespace, name, qualified := strings.Cut(flag.name, "/"); qualified {
		if problems := validation.IsDNS1123Label(namespace); len(problems) > 0 {
			return flag, fmt.Errorf("invalid namespace %q: %s", namespace, problems[0])
		}
		flag.namespace, flag.name = namespace, name
	}
	if len(flag.name) > longestName || len(validation.IsDNS1123Subdomain(flag.name)) > 0 {
		return flag, fmt.Errorf("%q is not a release's name, which has up to %d lower-case letters, digits, dashes and dots", flag.name, longestName)
	}
	if _, err := os.Stat(filepath.Join(flag.path, "Chart.yaml")); err == nil {
		return flag, errors.New("this is a chart; render it first, with helm template")
	}
	return flag, nil
}

// readReleases reads each release, and adds what it holds to the input.
func readReleases(ctx context.Context, streams genericiooptions.IOStreams, flags []releaseFlag, namespace string, input *manifest.Input) ([]*step.Release, error) {
	var releases []*step.Release
	for _, flag := range flags {
		release := &step.Release{Namespace: cmp.Or(flag.namespace, namespace, metav1.NamespaceDefault), Name: flag.name}
		if slices.ContainsFunc(releases, func(r *step.Release) bool { return r.Namespace == release.Namespace && r.Name == release.Name }) {
			return nil, fmt.Errorf("--release: %s is given twice; put the whole of it in one file or folder", release)
		}
		// A file that is left out would count as dropped from the release, so a folder is read to its depth.
		read, err := readInput(ctx, streams, manifest.Options{Files: []string{flag.path}, Recursive: true, Namespace: release.Namespace}, nil)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(read.Objects, func(o *manifest.Object) bool { return o.Fact }); i >= 0 {
			return nil, fmt.Errorf("%s: %s: it has a uid, so it comes from a cluster; give dumps to -f, and manifests to --release", read.Objects[i].Source, read.Objects[i])
		}
		release.Objects = read.Objects
		input.Objects, input.Skipped = append(input.Objects, read.Objects...), append(input.Skipped, read.Skipped...)
		input.CronJobs = append(input.CronJobs, read.CronJobs...)
		releases = append(releases, release)
	}
	return releases, nil
}
