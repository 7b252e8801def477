package admission

import (
	"cmp"
	"fmt"
	"iter"
	"reflect"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-sched/berth/internal/kube/accounts"
	"github.com/berth-sched/berth/internal/kube/defaults"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/prune"
	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/kube/validation"
)

var same = equality.Semantic.DeepEqual

// A Chain is an API server's admission plugins, with the objects that they read.
// It is not safe for concurrent use.
type Chain struct {
	// DeletedAccounts are known to be missing even where the input does not show all accounts. The caller fills it,
	// since Remove is also how a creation is undone.
	DeletedAccounts map[types.NamespacedName]bool

	// Pruner has the fields that Receive does not let pass.
	Pruner *prune.Pruner

	release  release.Release
	contents func(namespace string) iter.Seq[runtime.Object]

	priorityClasses map[string]*schedulingv1.PriorityClass
	runtimeClasses  map[string]*nodev1.RuntimeClass
	storageClasses  map[string]*storagev1.StorageClass
	limitRanges     map[string]map[string]*v1.LimitRange // by namespace, then name
	quotas          map[string]*namespaceQuotas          // only for namespaces that have a quota
	accounts        accounts.Inventory
	security        podSecurity
	adminNamespaces map[string]bool
	extendedNames   extendedNames

	// revision changes whenever a Template might come out differently.
	revision uint64
}

// New returns the Chain of a release, which knows of no object. When a namespace gets its first ResourceQuota,
// the Chain calls contents to count what is already there.
func New(r release.Release, contents func(namespace string) iter.Seq[runtime.Object]) *Chain {
	return &Chain{
		DeletedAccounts: map[types.NamespacedName]bool{}, Pruner: prune.New(r),
		release: r, contents: contents, limitRanges: map[string]map[string]*v1.LimitRange{}, revision: 1,
		adminNamespaces: map[string]bool{}, extendedNames: extendedNames{},
	}
}

// Set records that obj was stored. It is idempotent, and keeps obj, which must not change afterwards.
func (c *Chain) Set(obj runtime.Object) {
	switch o := obj.(type) {
	case *v1.Namespace:
		c.accounts.Set(o, true)
		c.enforce(o.Name, o.Labels)
		c.adminNamespaces[o.Name] = o.Labels[resourcev1.DRAAdminNamespaceLabelKey] == "true"
	case *resourcev1.DeviceClass:
		c.setExtendedName(o, true)
	case *v1.ServiceAccount:
		c.accounts.Set(o, true)
	case *schedulingv1.PriorityClass:
		put(&c.priorityClasses, o.Name, o)
		c.revision++
	case *nodev1.RuntimeClass:
		put(&c.runtimeClasses, o.Name, o)
		c.revision++
	case *storagev1.StorageClass:
		put(&c.storageClasses, o.Name, o)
	case *v1.LimitRange:
		ranges := c.limitRanges[o.Namespace]
		put(&ranges, o.Name, o)
		c.limitRanges[o.Namespace] = ranges
		c.revision++
	case *v1.ResourceQuota:
		c.quotasOf(o.Namespace).setQuota(o)
	}
	if o, ok := obj.(kinds.Object); ok && c.quotas[o.GetNamespace()] != nil {
		c.quotas[o.GetNamespace()].add(o)
	}
}

// Remove records that obj is gone, or no longer counts against quotas. It is idempotent.
func (c *Chain) Remove(obj runtime.Object) {
	switch o := obj.(type) {
	case *v1.Namespace:
		c.accounts.Set(o, false)
		c.enforce(o.Name, nil)
		delete(c.adminNamespaces, o.Name)
	case *resourcev1.DeviceClass:
		c.setExtendedName(o, false)
	case *v1.ServiceAccount:
		c.accounts.Set(o, false)
	case *schedulingv1.PriorityClass:
		delete(c.priorityClasses, o.Name)
		c.revision++
	case *nodev1.RuntimeClass:
		delete(c.runtimeClasses, o.Name)
		c.revision++
	case *storagev1.StorageClass:
		delete(c.storageClasses, o.Name)
	case *v1.LimitRange:
		delete(c.limitRanges[o.Namespace], o.Name)
		c.revision++
	case *v1.ResourceQuota:
		if q := c.quotas[o.Namespace]; q != nil && q.removeQuota(o.Name) == 0 {
			delete(c.quotas, o.Namespace)
		}
	}
	if o, ok := obj.(kinds.Object); ok && c.quotas[o.GetNamespace()] != nil {
		c.quotas[o.GetNamespace()].remove(keyOf(o))
	}
}

// Create admits a new object, changing it in place. The caller has given it its name and uid.
func (c *Chain) Create(object runtime.Object) error {
	obj, ok := object.(kinds.Object)
	if !ok || kinds.Of(obj) == nil {
		return apierrors.NewBadRequest(fmt.Sprintf("%T is not a kind that berth plays", object))
	}
	if obj.GetName() == "" && obj.GetGenerateName() == "" {
		return invalid(obj, field.ErrorList{field.Required(field.NewPath("metadata", "name"), "name or generateName is required")})
	}
	if pod, ok := obj.(*v1.Pod); ok {
		admitted, err := c.Template(pod).Admit(pod.ObjectMeta)
		if err == nil {
			*pod = *admitted
		}
		return err
	}
	if err := invalid(obj, validation.CheckLimits(obj)); err != nil {
		return err
	}
	// Only a Node keeps the status that it is created with.
	if status := statusOf(obj); status.IsValid() && kinds.Of(obj) != kinds.Node {
		status.SetZero()
	}
	if kinds.Of(obj).IsWorkload() || kinds.Of(obj) == kinds.PodDisruptionBudget {
		obj.SetGeneration(1)
	}
	defaults.Set(obj)
	switch o := obj.(type) {
	case *v1.Namespace, *v1.ServiceAccount:
		c.accounts.MarkNew(obj)
	case *batchv1.Job:
		defaults.SetJobSelector(o)
	case *v1.PersistentVolumeClaim:
		if _, named := o.Annotations[v1.BetaStorageClassAnnotation]; !named && c.DefaultStorageClass() != "" {
			o.Spec.StorageClassName = cmp.Or(o.Spec.StorageClassName, new(c.DefaultStorageClass()))
		}
	}
	if err := invalid(obj, validation.Validate(obj)); err != nil {
		return err
	}
	if err := c.checkAdminAccess(obj); err != nil {
		return err
	}
	return c.runValidatingPlugins(obj)
}

// Update is the part of [Chain.Update] that reads no other object. It gives updated its defaults, restores
// the fields that a client cannot write, and validates the change.
func Update(oldObject, updatedObject runtime.Object) error {
	// A dump from an older release, or one that was trimmed by hand, may lack defaults that updated is about to get.
	old, updated := oldObject.DeepCopyObject().(kinds.Object), updatedObject.(kinds.Object)
	defaults.Set(old)
	if err := invalid(updated, validation.CheckLimits(updated)); err != nil {
		return err
	}
	defaults.Set(updated)
	if status := statusOf(updated); status.IsValid() {
		status.Set(statusOf(oldObject.(kinds.Object)))
	}
	updated.SetUID(old.GetUID())
	updated.SetCreationTimestamp(old.GetCreationTimestamp())
	updated.SetDeletionTimestamp(old.GetDeletionTimestamp())
	updated.SetDeletionGracePeriodSeconds(old.GetDeletionGracePeriodSeconds())
	updated.SetGeneration(old.GetGeneration())
	if pod, ok := updated.(*v1.Pod); ok {
		readmitPod(old.(*v1.Pod), pod)
	}
	if err := invalid(updated, validation.ValidateUpdate(old, updated)); err != nil {
		return err
	}
	if spec := specOf(old); old.GetGeneration() > 0 && spec.IsValid() && !same(spec.Interface(), specOf(updated).Interface()) {
		updated.SetGeneration(old.GetGeneration() + 1)
	}
	return nil
}

// Update admits a change: it is the function Update, and then the plugins that read other objects.
func (c *Chain) Update(old, updated runtime.Object) error {
	if err := Update(old, updated); err != nil {
		return err
	}
	switch o := updated.(type) {
	case *v1.Pod:
		return forbidden(kinds.Pod, o.Name, c.checkUpdatedPodSecurity(old.(*v1.Pod), o))
	case *v1.PersistentVolumeClaim:
		if denied := c.checkResize(old.(*v1.PersistentVolumeClaim), o); denied != nil {
			return forbidden(kinds.PersistentVolumeClaim, o.Name, denied)
		}
	case *v1.Namespace, *v1.ServiceAccount:
		accounts.KeepMark(old.(kinds.Object), o.(kinds.Object))
	}
	return c.runValidatingPlugins(updated.(kinds.Object))
}

// Readmit checks a copy of a pod that has been through admission, and changes nothing. It leaves out the
// pod's classes: the pod already has what they give, and a dump may lack them.
func (c *Chain) Readmit(pod *v1.Pod) error {
	if denied := c.checkServiceAccount(pod); denied != nil {
		return forbidden(kinds.Pod, cmp.Or(pod.GenerateName, pod.Name), denied)
	}
	if len(c.limitRanges[pod.Namespace]) > 0 {
		// A LimitRange that is newer than the first pod gives this one its defaults.
		pod = pod.DeepCopy()
		c.applyLimitRanges(&prototype{pod: pod})
		if err := invalid(pod, validation.ValidateContainerResources(&pod.Spec)); err != nil {
			return err
		}
	}
	denied := cmp.Or(c.checkPodLimits(pod), c.checkPodSecurity(pod))
	if q := c.quotas[pod.Namespace]; denied == nil && q != nil {
		denied = q.check(pod)
	}
	return forbidden(kinds.Pod, cmp.Or(pod.Name, pod.GenerateName), denied)
}

// runValidatingPlugins runs the plugins that may refuse a valid object other than a pod.
func (c *Chain) runValidatingPlugins(obj kinds.Object) error {
	var denied *denial
	switch o := obj.(type) {
	case *schedulingv1.PriorityClass:
		if other := c.defaultPriorityClass(); o.GlobalDefault && other != nil && other.Name != o.Name {
			denied = deniedByClass(kinds.PriorityClass, other.Name, "PriorityClass %s is already marked as default. Only one default can exist", other.Name)
		}
	case *v1.PersistentVolumeClaim:
		denied = c.checkClaimLimits(o)
	}
	if q := c.quotas[obj.GetNamespace()]; denied == nil && q != nil {
		denied = q.check(obj)
	}
	return forbidden(kinds.Of(obj), obj.GetName(), denied)
}

// DefaultStorageClass names the class that a claim gets if it names none, or "". Of several, the newest wins.
func (c *Chain) DefaultStorageClass() string {
	var newest *storagev1.StorageClass
	for _, name := range keys(c.storageClasses) {
		class := c.storageClasses[name]
		marked := class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
			class.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true"
		if marked && (newest == nil || class.CreationTimestamp.After(newest.CreationTimestamp.Time)) {
			newest = class
		}
	}
	if newest == nil {
		return ""
	}
	return newest.Name
}

func specOf(obj kinds.Object) reflect.Value { return reflect.ValueOf(obj).Elem().FieldByName("Spec") }
func statusOf(obj kinds.Object) reflect.Value {
	return reflect.ValueOf(obj).Elem().FieldByName("Status")
}
