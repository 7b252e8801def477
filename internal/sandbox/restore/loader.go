// Package restore puts objects into a new control plane: a cluster's own objects as they were, and manifests as
// `kubectl apply` would.
package restore

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube/accounts"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A Loader writes to one API server. It uses the dynamic client, since the server's release may differ from berth's types.
type Loader struct {
	objects dynamic.Interface
	core    kubernetes.Interface
	warn    func(string)

	accounts accounts.Inventory
	// factNamespaces are those that the cluster's own objects show to exist.
	factNamespaces sets.Set[string]

	mu sync.Mutex
	// uids maps each restored object's uid to the one that the server has given it.
	uids map[types.UID]types.UID
	// warnings counts the objects to which each warning applies, and keeps the first as an example.
	warnings map[string]*warning
}

type warning struct {
	example string
	count   int
}

// New returns a loader that tells warn what it could not load as it was.
func New(config *rest.Config, warn func(string)) (*Loader, error) {
	objects, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	core, err := kubernetes.NewForConfig(config)
	return &Loader{
		objects: objects, core: core, warn: warn,
		factNamespaces: sets.New[string](), uids: map[types.UID]types.UID{}, warnings: map[string]*warning{},
	}, err
}

// Apply creates or patches manifests, kind by kind, and within a kind in their order.
func (l *Loader) Apply(ctx context.Context, manifests []*manifest.Object) error {
	defer l.flushWarnings()
	if err := l.createPrerequisites(ctx, manifests); err != nil {
		return err
	}
	for _, kind := range kinds.All {
		for _, o := range ofKind(kind, manifests) {
			if err := l.apply(ctx, o); err != nil {
				return failure(o, err)
			}
		}
	}
	return nil
}

func (l *Loader) apply(ctx context.Context, o *manifest.Object) error {
	content := &unstructured.Unstructured{}
	if err := json.Unmarshal(o.JSON, &content.Object); err != nil {
		return err
	}
	content.SetGroupVersionKind(o.Kind.GroupVersionKind())
	content.SetNamespace(o.Object.GetNamespace())
	content.SetResourceVersion("")
	// With this, a later `kubectl apply` knows which fields it may remove.
	var applied bytes.Buffer
	if err := json.Compact(&applied, o.JSON); err != nil {
		return err
	}
	if annotations, _, _ := unstructured.NestedFieldNoCopy(content.Object, "metadata", "annotations"); annotations == nil {
		content.SetAnnotations(map[string]string{})
	}
	if err := unstructured.SetNestedField(content.Object, applied.String(), "metadata", "annotations", v1.LastAppliedConfigAnnotation); err != nil {
		return err
	}

	created := &unstructured.Unstructured{Object: withoutNulls(content.Object).(map[string]any)}
	_, err := l.collection(o).Create(ctx, created, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return patch(ctx, l.collection(o), content.GetName(), types.StrategicMergePatchType, content.Object)
	}
	if apierrors.IsForbidden(err) {
		// A quota, Pod Security, or a missing class or account refuses it. As in `berth plan`, that is reported and the rest goes on.
		l.warn(failure(o, err).Error())
		return nil
	}
	return l.ignoreUnserved(o, err)
}

// withoutNulls drops the null values of maps, as kubectl apply does when it creates an object. The server would store "" or 0.
func withoutNulls(value any) any {
	switch value := value.(type) {
	case map[string]any:
		kept := make(map[string]any, len(value))
		for key, entry := range value {
			if entry != nil {
				kept[key] = withoutNulls(entry)
			}
		}
		return kept
	case []any:
		items := make([]any, len(value))
		for i := range value {
			items[i] = withoutNulls(value[i])
		}
		return items
	}
	return value
}

func (l *Loader) collection(o *manifest.Object) dynamic.ResourceInterface {
	return l.objects.Resource(o.Kind.GroupVersionResource()).Namespace(o.Object.GetNamespace())
}

func patch(ctx context.Context, collection dynamic.ResourceInterface, name string, kind types.PatchType, content map[string]any, subresources ...string) error {
	text, err := json.Marshal(content)
	if err == nil {
		_, err = collection.Patch(ctx, name, kind, text, metav1.PatchOptions{}, subresources...)
	}
	return err
}

// ignoreUnserved turns the error of a kind that is newer than the server into a warning.
func (l *Loader) ignoreUnserved(o *manifest.Object, err error) error {
	if apierrors.IsNotFound(err) && o.Kind.Custom {
		l.addWarning(o, "left out, because a sandbox has neither the CustomResourceDefinition of "+o.Kind.GroupVersionResource().GroupResource().String()+" nor its controller")
		return nil
	}
	if apierrors.IsNotFound(err) {
		l.addWarning(o, "left out, because this Kubernetes release has no "+o.Kind.APIVersion+" "+o.Kind.Name)
		return nil
	}
	return err
}

func ofKind(kind *kinds.Kind, objects []*manifest.Object) []*manifest.Object {
	return slices.DeleteFunc(slices.Clone(objects), func(o *manifest.Object) bool { return o.Kind != kind })
}

// forEach acts on several objects at a time, and stops at the first failure.
func forEach(ctx context.Context, objects []*manifest.Object, act func(context.Context, *manifest.Object) error) error {
	group, acting := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, o := range objects {
		if acting.Err() != nil {
			break
		}
		group.Go(func() error { return failure(o, act(acting, o)) })
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

func failure(o *manifest.Object, err error) error {
	switch {
	case err == nil:
		return nil
	case o.Source.File == "":
		return fmt.Errorf("%s: %w", o, err)
	}
	return fmt.Errorf("%s: %s: %w", o.Source, o, err)
}

func (l *Loader) addWarning(o *manifest.Object, text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.warnings[text] == nil {
		l.warnings[text] = &warning{example: o.String()}
	}
	l.warnings[text].example = min(l.warnings[text].example, o.String())
	l.warnings[text].count++
}

func (l *Loader) flushWarnings() {
	for _, text := range slices.Sorted(maps.Keys(l.warnings)) {
		about := l.warnings[text].example
		if others := l.warnings[text].count - 1; others > 0 {
			about += fmt.Sprintf(" and %d more", others)
		}
		l.warn(about + ": " + text)
	}
	clear(l.warnings)
}
