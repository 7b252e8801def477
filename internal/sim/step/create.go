package step

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/validation"
)

func createVerb(c *command) func([]string) (action, error) {
	var files fileFlags
	files.declare(c)
	selector := c.flags.StringP("selector", "l", "", "")
	return func(args []string) (action, error) {
		chosen, err := labels.Parse(*selector)
		if err != nil {
			return nil, fmt.Errorf("invalid selector %q: %w", *selector, err)
		}
		objects, err := files.readWhole(c, "create", args, chosen)
		saveConfig := c.savesConfig()
		return func(s *session) {
			for _, o := range objects {
				s.createFrom(o, Created, saveConfig)
			}
		}, err
	}
}

// generate returns the action that creates objects which a command's flags describe, once they have proved valid.
func (c *command) generate(objects ...kinds.Object) (action, error) {
	manifests, saveConfig := make([]*manifest.Object, len(objects)), c.savesConfig()
	for i, obj := range objects {
		errs := validation.CheckLimits(obj)
		if len(errs) == 0 {
			errs = validation.Validate(defaulted(obj))
		}
		if len(errs) > 0 {
			return nil, errs.ToAggregate()
		}
		manifests[i] = &manifest.Object{Object: obj, Kind: kinds.Of(obj)}
		c.applies = append(c.applies, referenceTo(obj))
	}
	return func(s *session) {
		for _, o := range manifests {
			s.createFrom(o, Created, saveConfig)
		}
	}, nil
}

// newObject returns an empty object in the command's namespace.
func newObject[T kinds.Object](c *command, name string) T {
	var none T
	kind := kinds.Of(none)
	obj := kind.New()
	obj.SetName(name)
	obj.SetNamespace(namespaceFor(kind, c.namespace))
	return obj.(T)
}

// nameAndCommand reads NAME [-- COMMAND...].
func (c *command) nameAndCommand(args []string) (name string, command []string, err error) {
	names := c.flags.ArgsLenAtDash()
	if names < 0 {
		names = len(args)
	}
	if names != 1 {
		return "", nil, fmt.Errorf("exactly one NAME is required, got %d", names)
	}
	return args[0], args[1:], nil
}

// named reads the arguments of a verb that creates one object, and takes only its name. fill completes it from the flags.
func named[T kinds.Object](c *command, fill func(T) error) func([]string) (action, error) {
	return func(args []string) (action, error) {
		if len(args) != 1 {
			return nil, fmt.Errorf("exactly one NAME is required, got %d", len(args))
		}
		obj := newObject[T](c, args[0])
		if err := fill(obj); err != nil {
			return nil, err
		}
		return c.generate(obj)
	}
}

// createEmptyVerb is for the kinds whose objects need nothing but a name.
func createEmptyVerb[T kinds.Object](c *command) func([]string) (action, error) {
	return named(c, func(T) error { return nil })
}

// createFrom creates a manifest's object, and reports that with the word done.
func (s *session) createFrom(o *manifest.Object, done string, saveConfig bool) {
	obj, err := toSend(o, saveConfig)
	if err != nil {
		s.refuse(err)
		return
	}
	s.report(obj, done, s.Create(obj))
}

// toSend returns a manifest's object as create and replace send it. They record it for a later apply only
// with --save-config, or if it has such a record already.
func toSend(o *manifest.Object, saveConfig bool) (kinds.Object, error) {
	obj := o.Object.DeepCopyObject().(kinds.Object)
	obj.SetUID("")
	obj.SetResourceVersion("")
	if !saveConfig && obj.GetAnnotations()[v1.LastAppliedConfigAnnotation] == "" {
		return obj, nil
	}
	written, err := asWritten(o)
	recordApplied(obj, string(written))
	return obj, err
}
