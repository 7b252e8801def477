package step

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/text/suggest"
)

// targets are the objects that a step is about: some by name, or all of some kinds that match the selectors.
type targets struct {
	named []reference

	kinds     []*kinds.Kind
	namespace string // "" for all
	labels    labels.Selector
	fields    fields.Selector
}

type reference struct {
	kind            *kinds.Kind
	namespace, name string
}

func referenceTo(obj kinds.Object) reference {
	return reference{kinds.Of(obj), obj.GetNamespace(), obj.GetName()}
}

// targetFlags are the ways in which a verb lets its objects be chosen, besides by name.
type targetFlags struct {
	*command
	files                   fileFlags
	selector, fieldSelector string
	all, allNamespaces      bool
	// allByDefault lets a kind stand alone, for all its objects.
	allByDefault bool
}

func (c *command) targetFlags() *targetFlags { return &targetFlags{command: c} }

func (f *targetFlags) withSelector() *targetFlags {
	f.flags.StringVarP(&f.selector, "selector", "l", "", "")
	return f
}

func (f *targetFlags) withAll() *targetFlags {
	f.flags.BoolVar(&f.all, "all", false, "")
	return f
}

func (f *targetFlags) withFiles() *targetFlags {
	f.files.declare(f.command)
	return f
}

func (f *targetFlags) withQueries() *targetFlags {
	f.flags.BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "")
	f.flags.StringVar(&f.fieldSelector, "field-selector", "", "")
	return f
}

func (f *targetFlags) selecting() bool { return f.all || f.selector != "" || f.fieldSelector != "" }

// parse reads "TYPE[,TYPE] NAME...", "TYPE/NAME..." or a TYPE with selectors. A verb that does not
// work on every kind names those that it does.
func (f *targetFlags) parse(args []string, allowed ...*kinds.Kind) (*targets, error) {
	t := &targets{namespace: f.namespace}
	if f.allNamespaces {
		t.namespace = ""
	}
	var err error
	if t.labels, err = labels.Parse(f.selector); err != nil {
		return nil, fmt.Errorf("invalid selector %q: %w", f.selector, err)
	}
	if t.fields, err = fields.ParseSelector(f.fieldSelector); err != nil {
		return nil, err
	}
	switch {
	case f.all && (f.selector != "" || f.fieldSelector != ""):
		err = errors.New("cannot set --all and a selector at the same time")
	case f.files.given() && len(args) > 0:
		err = errors.New("when paths are provided as input, you may not specify resource arguments as well")
	case f.files.given():
		err = f.fromFiles(t, allowed)
	case len(args) == 0:
		err = errors.New("one or more resources must be specified as <resource> <name> or <resource>/<name>")
	default:
		err = f.fromArguments(t, args)
	}
	if err != nil {
		return nil, err
	}
	return t, t.check(allowed)
}

func (f *targetFlags) fromFiles(t *targets, allowed []*kinds.Kind) error {
	// Only the names matter here, so a manifest need not be complete.
	f.exists = func(*kinds.Kind, string, string) bool { return true }
	objects, err := f.files.read(f.command, t.labels)
	for _, o := range objects {
		if len(allowed) == 0 || slices.Contains(allowed, o.Kind) {
			t.named = append(t.named, referenceTo(o.Object))
		}
	}
	return err
}

func (f *targetFlags) fromArguments(t *targets, args []string) error {
	hasSlash := func(arg string) bool { return strings.Contains(arg, "/") }
	if len(args) == 1 && !hasSlash(args[0]) {
		if !f.selecting() && !f.allByDefault {
			return errors.New("resource(s) were provided, but no name was specified")
		}
		var err error
		t.kinds, err = f.lookUp(args[0])
		return err
	}
	switch {
	case f.selecting():
		return errors.New("name cannot be provided when a selector is specified")
	case f.allNamespaces:
		return errors.New("a resource cannot be retrieved by name across all namespaces")
	case !hasSlash(args[0]) && slices.ContainsFunc(args[1:], hasSlash):
		return errors.New("there is no need to specify a resource type as a separate argument when passing arguments in resource/name form")
	case !hasSlash(args[0]):
		return f.name(t, args[0], args[1:]...)
	}
	for _, arg := range args {
		kind, name, _ := strings.Cut(arg, "/")
		if name == "" || hasSlash(name) || strings.Contains(kind, ",") {
			return fmt.Errorf("%q: arguments in resource/name form must have a single resource and name", arg)
		}
		if err := f.name(t, kind, name); err != nil {
			return err
		}
	}
	return nil
}

func (f *targetFlags) name(t *targets, spelling string, names ...string) error {
	found, err := f.lookUp(spelling)
	if slices.Contains(names, "") {
		return errors.New("resource name may not be empty")
	}
	for _, kind := range found {
		for _, name := range names {
			t.named = append(t.named, reference{kind, namespaceFor(kind, f.namespace), name})
		}
	}
	return err
}

func namespaceFor(kind *kinds.Kind, namespace string) string {
	if kind.Namespaced {
		return namespace
	}
	return ""
}

// categoryAll is what kubectl means by "all".
var categoryAll = []*kinds.Kind{
	kinds.Pod, kinds.ReplicationController, kinds.Service, kinds.DaemonSet, kinds.Deployment, kinds.ReplicaSet, kinds.StatefulSet,
	kinds.HorizontalPodAutoscaler, kinds.Job,
}

var withPodSpec = []*kinds.Kind{
	kinds.Deployment, kinds.StatefulSet, kinds.DaemonSet, kinds.ReplicaSet, kinds.ReplicationController, kinds.Job, kinds.Pod,
}

// unsimulated are everyday kinds that a plan does not hold, so that naming one is no mistake.
var unsimulated = strings.Fields(`cm configmap secret sa serviceaccount ing ingress ingresses ep endpoint endpointslice ev event
	netpol networkpolicy networkpolicies role rolebinding clusterrole clusterrolebinding cj cronjob`)

func (c *command) lookUp(spellings string) (found []*kinds.Kind, err error) {
	for spelling := range strings.SplitSeq(spellings, ",") {
		word, _, _ := strings.Cut(strings.ToLower(spelling), ".")
		switch kind := kinds.Lookup(spelling); {
		case kind != nil:
			found = append(found, kind)
		case spelling == "all":
			found = append(found, categoryAll...)
		case slices.Contains(unsimulated, word) || slices.Contains(unsimulated, strings.TrimSuffix(word, "s")):
			c.warn("a plan holds no %s, so the step does nothing to them", spelling)
		default:
			var known []string
			for _, kind := range kinds.All {
				known = append(known, kind.Resource, strings.ToLower(kind.Name))
			}
			return nil, fmt.Errorf("a plan doesn't have a resource type %q%s", spelling, suggest.InParentheses(word, known))
		}
	}
	return found, nil
}

func (t *targets) check(allowed []*kinds.Kind) error {
	for _, kind := range t.allKinds() {
		if len(allowed) > 0 && !slices.Contains(allowed, kind) {
			var names []string
			for _, kind := range allowed {
				names = append(names, kind.Resource)
			}
			return fmt.Errorf("this step works on %s, not on %s", strings.Join(names, ", "), kind.Resource)
		}
		for _, requirement := range t.fields.Requirements() {
			if !fieldsOf(kind.New()).Has(requirement.Field) {
				return fmt.Errorf("field label not supported: %s", requirement.Field)
			}
		}
	}
	return nil
}

func (t *targets) allKinds() []*kinds.Kind {
	all := slices.Clone(t.kinds)
	for _, r := range t.named {
		if !slices.Contains(all, r.kind) {
			all = append(all, r.kind)
		}
	}
	return all
}

// fieldsOf has what a field selector may ask about.
func fieldsOf(obj kinds.Object) fields.Set {
	set := fields.Set{"metadata.name": obj.GetName(), "metadata.namespace": obj.GetNamespace()}
	switch o := obj.(type) {
	case *v1.Pod:
		set["spec.nodeName"], set["spec.schedulerName"] = o.Spec.NodeName, o.Spec.SchedulerName
		set["spec.restartPolicy"], set["spec.hostNetwork"] = string(o.Spec.RestartPolicy), fmt.Sprint(o.Spec.HostNetwork)
		set["status.phase"], set["status.nominatedNodeName"] = string(o.Status.Phase), o.Status.NominatedNodeName
	case *v1.Node:
		set["spec.unschedulable"] = fmt.Sprint(o.Spec.Unschedulable)
	}
	return set
}

// find returns the objects in kubectl's order, and an error for each name that has none.
func (t *targets) find(cluster Cluster) (found []kinds.Object, missing []error) {
	for _, r := range t.named {
		if obj, ok := cluster.Get(r.kind.Name, r.namespace, r.name); !ok {
			missing = append(missing, apierrors.NewNotFound(r.kind.GroupVersionResource().GroupResource(), r.name))
		} else {
			found = append(found, obj.(kinds.Object))
		}
	}
	for _, kind := range t.kinds {
		start := len(found)
		for _, item := range cluster.List(kind.Name, namespaceFor(kind, t.namespace), t.labels) {
			if obj := item.(kinds.Object); t.fields.Empty() || t.fields.Matches(fieldsOf(obj)) {
				found = append(found, obj)
			}
		}
		slices.SortFunc(found[start:], byName)
	}
	return found, missing
}

func byName[T kinds.Object](a, b T) int {
	return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

// each visits the objects that exist, and refuses the names of those that do not.
func (s *session) each(t *targets, visit func(kinds.Object)) (visited int) {
	found, missing := t.find(s)
	s.Refusals = append(s.Refusals, missing...)
	for _, obj := range found {
		if now, ok := s.current(obj); ok {
			visit(now)
		}
	}
	if len(t.kinds) > 0 && len(found) == 0 {
		s.warn("No resources found")
	}
	return len(found)
}
