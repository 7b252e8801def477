package step

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/input/manifest"
)

type fileFlags struct {
	paths     []string
	kustomize string
	recursive bool

	skipped  []manifest.Skipped  // set by read
	cronJobs []*manifest.CronJob // likewise
}

func (f *fileFlags) declare(c *command) {
	c.flags.StringArrayVarP(&f.paths, "filename", "f", nil, "")
	c.flags.StringVarP(&f.kustomize, "kustomize", "k", "", "")
	c.flags.BoolVarP(&f.recursive, "recursive", "R", false, "")
}

func (f *fileFlags) given() bool { return len(f.paths) > 0 || f.kustomize != "" }

func (f *fileFlags) read(c *command, selector labels.Selector) ([]*manifest.Object, error) {
	if slices.Contains(f.paths, "-") {
		return nil, errors.New("a step cannot read standard input: name a file")
	}
	input, err := manifest.Read(c.ctx, manifest.Options{
		Files: f.paths, Kustomize: f.kustomize, Recursive: f.recursive, Namespace: c.namespace, Exists: c.exists,
	})
	if err != nil {
		return nil, err
	}
	c.warnings = append(c.warnings, input.Warnings...)
	f.skipped, f.cronJobs, c.manifests = input.Skipped, input.CronJobs, slices.Clone(input.Objects)
	return slices.DeleteFunc(input.Objects, func(o *manifest.Object) bool { return !selector.Matches(labels.Set(o.Object.GetLabels())) }), nil
}

// readWhole is for the verbs that send a manifest as it is, and merge it into nothing.
func (f *fileFlags) readWhole(c *command, verb string, args []string, selector labels.Selector) ([]*manifest.Object, error) {
	if len(args) > 0 {
		return nil, fmt.Errorf("unexpected args: %q", args)
	}
	if !f.given() {
		return nil, errors.New("must specify one of -f and -k")
	}
	c.exists = nil
	objects, err := f.read(c, selector)
	if err == nil && len(objects)+len(f.skipped) == 0 {
		return nil, fmt.Errorf("no objects passed to %s", verb)
	}
	c.brings(f, objects)
	return objects, err
}

// brings notes what a step's files add to the cluster, for the steps after it.
func (c *command) brings(f *fileFlags, objects []*manifest.Object) {
	c.skipped, c.cronJobs = f.skipped, f.cronJobs
	for _, o := range objects {
		c.applies = append(c.applies, referenceTo(o.Object))
	}
}
