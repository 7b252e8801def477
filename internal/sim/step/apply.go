package step

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube/defaults"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/strip"
	"github.com/berth-sched/berth/internal/kube/validation"
	"github.com/berth-sched/berth/internal/sim/admission"
)

// What Apply did, in kubectl's words.
const (
	Created    = "created"
	Configured = "configured"
	Unchanged  = "unchanged"
)

func applyVerb(c *command) func([]string) (action, error) {
	var files fileFlags
	files.declare(c)
	var prune pruneFlags
	prune.declare(c)
	selector := c.flags.StringP("selector", "l", "", "")
	force := c.flags.Bool("force", false, "")
	serverSide := c.flags.Bool("server-side", false, "")
	c.ignoreSwitches("force-conflicts", "wait", "openapi-patch")
	c.ignoreValues("timeout")
	return func(args []string) (action, error) {
		if len(args) > 0 {
			return nil, fmt.Errorf("unexpected args: %q", args)
		}
		if !files.given() {
			return nil, errors.New("must specify one of -f and -k")
		}
		if *serverSide {
			c.warn("--server-side is played as a client-side apply: field managers are not tracked")
		}
		chosen, err := labels.Parse(*selector)
		if err != nil {
			return nil, fmt.Errorf("invalid selector %q: %w", *selector, err)
		}
		pruned, err := prune.kinds(*selector != "", *force, *serverSide)
		if err != nil {
			return nil, err
		}
		objects, err := files.read(c, chosen)
		if err == nil && prune.on && len(objects)+len(files.skipped) == 0 {
			return nil, errors.New("no objects passed to apply")
		}
		c.brings(&files, objects)
		var namespaces []string
		for _, o := range objects {
			namespaces = append(namespaces, o.Object.GetNamespace())
		}
		if len(files.skipped) > 0 {
			namespaces = append(namespaces, c.namespace)
		}
		return func(s *session) {
			err := deploy(s, objects, s.inFileOrder(*force), func() error {
				s.prune(pruned, chosen, objects, namespaces)
				return nil
			})
			if err != nil {
				s.refuse(err)
			}
		}, err
	}
}

// inFileOrder applies objects in the order of their files, as kubectl does.
func (s *session) inFileOrder(force bool) Each {
	return func(objects []*manifest.Object, apply ApplyFunc) bool {
		refusals := len(s.Refusals)
		for _, o := range objects {
			done, err := apply(s, o)
			if force && apierrors.IsInvalid(err) {
				done, err = Configured, s.recreate(o, err)
			}
			s.report(o.Object, done, err)
		}
		return len(s.Refusals) == refusals
	}
}

// recreate is how --force gets past a field that cannot be changed.
func (s *session) recreate(o *manifest.Object, refusal error) error {
	live, exists := s.Get(o.Kind.Name, o.Object.GetNamespace(), o.Object.GetName())
	if !exists {
		return refusal
	}
	if err := s.Delete(live, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}); err != nil {
		return err
	}
	if t := new(timer); len(s.awaitDeletion([]kinds.Object{live.(kinds.Object)}, t)) > 0 {
		return stillThere(live.(kinds.Object), t)
	}
	_, err := Apply(s, o)
	return err
}

// Apply does what kubectl apply does with one object. If it exists, the fields that the manifest has are set,
// those that the last manifest had and this one lacks are removed, and all others, such as a replica count
// that no manifest mentions, stay as they are. An object that Helm, Argo CD or Flux manages is updated as by that tool.
func Apply(cluster Cluster, o *manifest.Object) (done string, err error) {
	written, err := asWritten(o)
	if err != nil {
		return "", err
	}
	live, exists := find(cluster, o)
	if !exists {
		obj := defaults.Copy(o.Object)
		obj.SetUID("")
		obj.SetResourceVersion("")
		recordApplied(obj, string(written))
		return Created, cluster.Create(obj)
	}
	t := toolOf(live)
	if !t.recordedLastApplied(live) && canReplace(o) {
		return upgrade(cluster, t, live, o, func(obj kinds.Object) { keepMarks(live, obj) })
	}
	merged, err := merge(live, written)
	if err != nil {
		return "", fmt.Errorf("applying %s/%s: %w", qualified(o.Kind), live.GetName(), err)
	}
	if t != kubectl {
		keepMarks(live, merged)
	} else {
		noteUnrecordedFields(cluster, live, o)
	}
	return outcome(update(cluster, live, merged))
}

func outcome(changed bool, err error) (string, error) {
	return choose(changed || err != nil, Configured, Unchanged), err
}

// update stores what a patch has made of live, unless the server would find nothing new in it.
func update(cluster Cluster, live, patched kinds.Object) (changed bool, err error) {
	if errs := validation.CheckLimits(patched); len(errs) > 0 {
		return false, errs.ToAggregate()
	}
	defaults.Set(patched)
	patched = strip.Like(patched, live)

	// The cluster may keep a status of its own beside the object, so compare what a client writes.
	before := live.DeepCopyObject().(kinds.Object)
	defaults.Set(before)
	after := patched.DeepCopyObject().(kinds.Object)
	after.GetObjectKind().SetGroupVersionKind(before.GetObjectKind().GroupVersionKind())
	if admission.Update(before, after) == nil && equality.Semantic.DeepEqual(before, after) {
		return false, nil
	}
	return true, cluster.Update(patched)
}

// asWritten returns the manifest's JSON, without any record of an earlier apply that was copied into it.
func asWritten(o *manifest.Object) ([]byte, error) {
	written := o.JSON
	if written != nil && !bytes.Contains(written, []byte(v1.LastAppliedConfigAnnotation)) {
		return written, nil
	}
	if written == nil {
		var err error
		if written, err = json.Marshal(o.Object); err != nil {
			return nil, err
		}
	}
	fields, err := applicable(written)
	if err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}

// applicable decodes a manifest, and leaves out what names the object or is the server's to write.
func applicable(written []byte) (map[string]any, error) {
	var fields map[string]any
	if err := json.Unmarshal(written, &fields); err != nil {
		return nil, err
	}
	metadata, ok := fields["metadata"].(map[string]any)
	if !ok {
		return map[string]any{}, nil
	}
	delete(fields, "status")
	for _, name := range []string{"namespace", "uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		delete(metadata, name)
	}
	unstructured.RemoveNestedField(metadata, "annotations", v1.LastAppliedConfigAnnotation)
	// Without the map, removing a manifest's last annotation would remove all the object's annotations.
	if metadata["annotations"] == nil {
		metadata["annotations"] = map[string]any{}
	}
	return fields, nil
}

func recordApplied(obj kinds.Object, written string) {
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{v1.LastAppliedConfigAnnotation: written}))
}

func merge(live kinds.Object, written []byte) (kinds.Object, error) {
	record := live.GetAnnotations()[v1.LastAppliedConfigAnnotation]
	last, err := applicable([]byte(cmp.Or(record, "{}")))
	if err != nil {
		return nil, fmt.Errorf("its %s annotation: %w", v1.LastAppliedConfigAnnotation, err)
	}
	wanted, err := applicable(written)
	if err != nil {
		return nil, err
	}
	if !reflect.DeepEqual(last, wanted) {
		record = string(written)
	}
	lastJSON, errLast := json.Marshal(last)
	wantedJSON, errWanted := json.Marshal(wanted)
	schema, errSchema := strategicpatch.NewPatchMetaFromStruct(live)
	if err := errors.Join(errLast, errWanted, errSchema); err != nil {
		return nil, err
	}
	merged, err := transform(live, func(current []byte) ([]byte, error) {
		patch, err := strategicpatch.CreateThreeWayMergePatch(lastJSON, wantedJSON, current, schema, true)
		if err != nil {
			return nil, err
		}
		return strategicpatch.StrategicMergePatchUsingLookupPatchMeta(current, patch, schema)
	})
	if err == nil {
		recordApplied(merged, record)
	}
	return merged, err
}
