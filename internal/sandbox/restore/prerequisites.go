package restore

import (
	"cmp"
	"context"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube/accounts"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// createPrerequisites creates the namespaces and service accounts that objects use. Neither a snapshot nor a plan has
// to declare them, but without them the API server refuses new pods. An account that the input shows to be missing stays
// so, since a plan refuses its pods too.
func (l *Loader) createPrerequisites(ctx context.Context, objects []*manifest.Object) error {
	l.noteAccounts(objects)
	namespaces, used := sets.New[string](), sets.New[types.NamespacedName]()
	for _, o := range objects {
		namespace := o.Object.GetNamespace()
		if namespace != "" {
			namespaces.Insert(namespace)
		}
		if spec := kinds.PodSpec(o.Object); spec != nil {
			used.Insert(types.NamespacedName{Namespace: namespace, Name: cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount, accounts.Default)})
		}
	}
	for name := range namespaces {
		_, err := l.core.CoreV1().Namespaces().Create(ctx, &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	for name := range adminNamespaces(objects) {
		label := map[string]any{"metadata": map[string]any{"labels": map[string]string{resourcev1.DRAAdminNamespaceLabelKey: "true"}}}
		if err := patch(ctx, l.objects.Resource(kinds.Namespace.GroupVersionResource()), name, types.MergePatchType, label); err != nil {
			return err
		}
	}
	for account := range used {
		if l.accounts.Lacks(account) {
			continue
		}
		_, err := l.core.CoreV1().ServiceAccounts(account.Namespace).Create(ctx, &v1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: account.Name}}, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return nil
}

// noteAccounts learns from objects what a plan's admission would.
func (l *Loader) noteAccounts(objects []*manifest.Object) {
	for _, o := range objects {
		switch {
		case o.Fact && o.Kind == kinds.Namespace:
			l.factNamespaces.Insert(o.Object.GetName())
			l.accounts.Set(o.Object, true)
		case o.Fact:
			l.factNamespaces.Insert(o.Object.GetNamespace())
			l.accounts.Set(o.Object, true)
		case o.Kind == kinds.Namespace && !l.factNamespaces.Has(o.Object.GetName()):
			namespace := o.Object.DeepCopyObject().(kinds.Object)
			l.accounts.MarkNew(namespace)
			l.accounts.Set(namespace, true)
		}
	}
}
