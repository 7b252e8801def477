package validation

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/karpenter"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

var same = equality.Semantic.DeepEqual

// ValidateUpdate returns what an API server would object to in a change to an object.
// Both have their defaults, and are of one kind.
func ValidateUpdate(old, updated runtime.Object) field.ErrorList {
	if errs := CheckLimits(updated); len(errs) > 0 {
		return errs
	}
	c := checker{errs: newErrors(old, updated)}
	before, after := old.(metav1.Object), updated.(metav1.Object)
	c.immutable(after.GetName(), before.GetName(), metadataPath.Child("name"))
	c.immutable(after.GetNamespace(), before.GetNamespace(), metadataPath.Child("namespace"))
	if kind := kinds.Of(updated); kind.IsWorkload() && kind != kinds.ReplicationController {
		c.immutable(kinds.SpecOf(updated).Selector, kinds.SpecOf(old).Selector, specPath.Child("selector"))
	}
	switch o := updated.(type) {
	case *v1.Pod:
		c.podUpdate(&old.(*v1.Pod).Spec, &o.Spec)
	case *v1.Node:
		c.nodeUpdate(&old.(*v1.Node).Spec, &o.Spec)
	case *karpenter.NodePool:
		c.nodePoolUpdate(&old.(*karpenter.NodePool).Spec, &o.Spec)
	case *v1.Service:
		c.serviceUpdate(&old.(*v1.Service).Spec, &o.Spec)
	case *v1.ResourceQuota:
		if !sets.New(o.Spec.Scopes...).Equal(sets.New(old.(*v1.ResourceQuota).Spec.Scopes...)) {
			c.invalid(specPath.Child("scopes"), o.Spec.Scopes, "field is immutable")
		}
	case *v1.PersistentVolume:
		c.volumeUpdate(&old.(*v1.PersistentVolume).Spec, &o.Spec)
	case *v1.PersistentVolumeClaim:
		c.claimUpdate(old.(*v1.PersistentVolumeClaim), o)
	case *appsv1.StatefulSet:
		c.statefulSetUpdate(&old.(*appsv1.StatefulSet).Spec, &o.Spec)
	case *batchv1.Job:
		c.jobUpdate(old.(*batchv1.Job), &o.Spec)
	case *schedulingv1.PriorityClass:
		was := old.(*schedulingv1.PriorityClass)
		if o.Value != was.Value {
			c.forbidden(root.Child("value"), "may not be changed in an update.")
		}
		c.immutable(o.PreemptionPolicy, was.PreemptionPolicy, root.Child("preemptionPolicy"))
	case *nodev1.RuntimeClass:
		c.immutable(o.Handler, old.(*nodev1.RuntimeClass).Handler, root.Child("handler"))
	case *storagev1.StorageClass:
		c.storageClassUpdate(old.(*storagev1.StorageClass), o)
	case *storagev1.CSINode:
		c.csiNodeUpdate(old.(*storagev1.CSINode).Spec.Drivers, o.Spec.Drivers)
	case *storagev1.CSIDriver:
		c.immutable(o.Spec.AttachRequired, old.(*storagev1.CSIDriver).Spec.AttachRequired, specPath.Child("attachRequired"))
	case *storagev1.CSIStorageCapacity:
		was := old.(*storagev1.CSIStorageCapacity)
		c.immutable(o.NodeTopology, was.NodeTopology, root.Child("nodeTopology"))
		c.immutable(o.StorageClassName, was.StorageClassName, root.Child("storageClassName"))
	case *resourcev1.ResourceSlice:
		was := &old.(*resourcev1.ResourceSlice).Spec
		c.immutable(o.Spec.Driver, was.Driver, specPath.Child("driver"))
		c.immutable(o.Spec.Pool.Name, was.Pool.Name, specPath.Child("pool", "name"))
		c.immutable(o.Spec.NodeName, was.NodeName, specPath.Child("nodeName"))
	case *resourcev1.ResourceClaimTemplate:
		c.unchanged(o.Spec, old.(*resourcev1.ResourceClaimTemplate).Spec, specPath)
	case *resourcev1.ResourceClaim:
		c.unchanged(o.Spec, old.(*resourcev1.ResourceClaim).Spec, specPath)
	}
	return c.errs
}

// newErrors leaves out what was already wrong. The server does likewise for rules that are newer than the
// object, and it must be possible to label an object from a dump that has been trimmed.
func newErrors(old, updated runtime.Object) field.ErrorList {
	errs := validateContent(updated)
	if len(errs) == 0 {
		return nil
	}
	known := sets.New[string]()
	for _, err := range validateContent(old) {
		known.Insert(err.Error())
	}
	return slices.DeleteFunc(errs, func(err *field.Error) bool { return known.Has(err.Error()) })
}

func (c *checker) nodeUpdate(old, updated *v1.NodeSpec) {
	if old.PodCIDR != "" && old.PodCIDR != updated.PodCIDR {
		c.forbidden(specPath.Child("podCIDRs"), `node updates may not change podCIDR except from "" to valid`)
	}
	if old.ProviderID != "" && old.ProviderID != updated.ProviderID {
		c.invalid(specPath.Child("providerID"), updated.ProviderID, "field cannot be modified once set")
	}
}

// serviceUpdate keeps a Service headless, or not. One that a plan has created has no address, where a real one would.
func (c *checker) serviceUpdate(old, updated *v1.ServiceSpec) {
	if old.Type == v1.ServiceTypeExternalName || updated.Type == v1.ServiceTypeExternalName || updated.ClusterIP == "" {
		return
	}
	if (old.ClusterIP == v1.ClusterIPNone) != (updated.ClusterIP == v1.ClusterIPNone) {
		c.invalid(specPath.Child("clusterIPs").Index(0), []string{updated.ClusterIP}, "may not change once set")
	}
}

func (c *checker) statefulSetUpdate(old, updated *appsv1.StatefulSetSpec) {
	c.immutable(updated.ServiceName, old.ServiceName, specPath.Child("serviceName"))
	c.immutable(updated.PodManagementPolicy, old.PodManagementPolicy, specPath.Child("podManagementPolicy"))
	c.unchanged(updated.VolumeClaimTemplates, old.VolumeClaimTemplates, specPath.Child("volumeClaimTemplates"))
}

// unchanged is like immutable, but does not print the value, which may be long.
func (c *checker) unchanged(updated, old any, path *fieldPath) {
	if !same(updated, old) {
		c.invalid(path, field.OmitValueType{}, "field is immutable")
	}
}

func (c *checker) jobUpdate(job *batchv1.Job, updated *batchv1.JobSpec) {
	old := &job.Spec
	c.immutable(updated.CompletionMode, old.CompletionMode, specPath.Child("completionMode"))
	c.immutable(updated.BackoffLimitPerIndex, old.BackoffLimitPerIndex, specPath.Child("backoffLimitPerIndex"))
	c.unchanged(updated.PodFailurePolicy, old.PodFailurePolicy, specPath.Child("podFailurePolicy"))
	switch path := specPath.Child("completions"); {
	case !isIndexed(updated):
		c.immutable(updated.Completions, old.Completions, path)
	case !same(updated.Completions, old.Completions) && !same(updated.Completions, updated.Parallelism):
		c.invalid(path, updated.Completions, "can only be modified in tandem with spec.parallelism")
	}
	for _, key := range keys(kube.GeneratedJobLabels(job)) {
		if value, had := old.Template.Labels[key]; had {
			c.require(updated.Template.Labels[key] != "", templatePath.Child("metadata", "labels").Key(key), "must be '"+value+"'")
		}
	}
	allowed := old.Template.DeepCopy()
	// A Job that is suspended, with no pod running, may still change where its pods go and what they ask for.
	if old.Suspend != nil && *old.Suspend && job.Status.Active == 0 {
		spec := &updated.Template.Spec
		allowed.Labels, allowed.Annotations = updated.Template.Labels, updated.Template.Annotations
		allowed.Spec.NodeSelector, allowed.Spec.Tolerations, allowed.Spec.SchedulingGates = spec.NodeSelector, spec.Tolerations, spec.SchedulingGates
		copyNodeAffinity(&allowed.Spec, spec)
		pairContainers(&allowed.Spec, spec, func(to, from *v1.Container) { to.Resources = from.Resources })
	}
	c.unchanged(&updated.Template, allowed, templatePath)
}

func pairContainers(to, from *v1.PodSpec, update func(to, from *v1.Container)) {
	for i := range min(len(to.Containers), len(from.Containers)) {
		update(&to.Containers[i], &from.Containers[i])
	}
	for i := range min(len(to.InitContainers), len(from.InitContainers)) {
		update(&to.InitContainers[i], &from.InitContainers[i])
	}
}

// copyNodeAffinity copies the node affinity from one spec to another, which keeps its pod affinities.
func copyNodeAffinity(to, from *v1.PodSpec) {
	var affinity v1.Affinity
	if to.Affinity != nil {
		affinity = *to.Affinity
	}
	affinity.NodeAffinity = nil
	if from.Affinity != nil {
		affinity.NodeAffinity = from.Affinity.NodeAffinity
	}
	to.Affinity = &affinity
	if from.Affinity == nil && affinity == (v1.Affinity{}) {
		to.Affinity = nil
	}
}

func (c *checker) podUpdate(old, updated *v1.PodSpec) {
	if len(old.Containers) != len(updated.Containers) || len(old.InitContainers) != len(updated.InitContainers) {
		c.forbidden(specPath.Child("containers"), "pod updates may not add or remove containers")
		return
	}
	if was, now := old.ActiveDeadlineSeconds, updated.ActiveDeadlineSeconds; was != nil && (now == nil || *now > *was) {
		c.invalid(specPath.Child("activeDeadlineSeconds"), now, "must be less than or equal to previous value")
	}
	for _, toleration := range old.Tolerations {
		if !slices.ContainsFunc(updated.Tolerations, func(t v1.Toleration) bool { return t.MatchToleration(&toleration) }) {
			c.forbidden(specPath.Child("tolerations"), "existing toleration can not be modified except its tolerationSeconds")
			break
		}
	}
	for i, gate := range updated.SchedulingGates {
		if !slices.Contains(old.SchedulingGates, gate) {
			c.forbidden(specPath.Child("schedulingGates").Index(i).Child("name"), "only deletion is allowed, but found new scheduling gate '"+gate.Name+"'")
		}
	}
	allowed := old.DeepCopy()
	allowed.ActiveDeadlineSeconds, allowed.Tolerations, allowed.SchedulingGates = updated.ActiveDeadlineSeconds, updated.Tolerations, updated.SchedulingGates
	pairContainers(allowed, updated, func(to, from *v1.Container) { to.Image = from.Image })
	if len(old.SchedulingGates) > 0 {
		c.onlyNarrowed(old, updated)
		allowed.NodeSelector = updated.NodeSelector
		copyNodeAffinity(allowed, updated)
	}
	if !same(allowed, updated) {
		c.forbidden(specPath, "pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`,"+
			"`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations),"+
			"`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)")
	}
}

// onlyNarrowed checks that a change to a gated pod allows no node that was ruled out before.
func (c *checker) onlyNarrowed(old, updated *v1.PodSpec) {
	merged := map[string]string{}
	maps.Copy(merged, updated.NodeSelector)
	maps.Copy(merged, old.NodeSelector)
	if !maps.Equal(merged, updated.NodeSelector) {
		c.invalid(specPath.Child("nodeSelector"), updated.NodeSelector, "only additions to spec.nodeSelector are allowed (no mutations or deletions)")
	}
	was, now := requiredNodeTerms(old), requiredNodeTerms(updated)
	path := specPath.Child("affinity", "nodeAffinity", requiredTerms, "nodeSelectorTerms")
	if len(was) > 0 && len(was) != len(now) {
		c.invalid(path, now, "no additions/deletions to non-empty NodeSelectorTerms list are allowed")
		return
	}
	startsWith := func(list, prefix []v1.NodeSelectorRequirement) bool {
		return len(list) >= len(prefix) && same(list[:len(prefix)], prefix)
	}
	for i, term := range was {
		// An empty term matches no node, so adding to it would widen the choice.
		widened := len(term.MatchExpressions)+len(term.MatchFields) == 0 && !same(term, now[i])
		if widened || !startsWith(now[i].MatchExpressions, term.MatchExpressions) || !startsWith(now[i].MatchFields, term.MatchFields) {
			c.invalid(path.Index(i), now[i], "only additions are allowed (no mutations or deletions)")
		}
	}
}

func requiredNodeTerms(spec *v1.PodSpec) []v1.NodeSelectorTerm {
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	}
	return nil
}

func (c *checker) volumeUpdate(old, updated *v1.PersistentVolumeSpec) {
	if !same(old.PersistentVolumeSource, updated.PersistentVolumeSource) {
		c.forbidden(specPath.Child("persistentvolumesource"), "spec.persistentvolumesource is immutable after creation")
	}
	c.immutable(updated.VolumeMode, old.VolumeMode, specPath.Child("volumeMode"))
	if old.NodeAffinity != nil {
		c.unchanged(updated.NodeAffinity, old.NodeAffinity, specPath.Child("nodeAffinity"))
	}
}

func (c *checker) claimUpdate(old, updated *v1.PersistentVolumeClaim) {
	allowed := old.Spec
	allowed.VolumeName = cmp.Or(allowed.VolumeName, updated.Spec.VolumeName)
	allowed.StorageClassName = cmp.Or(allowed.StorageClassName, updated.Spec.StorageClassName)
	if old.Status.Phase == v1.ClaimBound {
		allowed.Resources.Requests, allowed.VolumeAttributesClassName = updated.Spec.Resources.Requests, updated.Spec.VolumeAttributesClassName
	}
	if !same(allowed, updated.Spec) {
		c.forbidden(specPath, "spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims")
	}
	size := updated.Spec.Resources.Requests.Storage()
	if size.Cmp(*old.Spec.Resources.Requests.Storage()) < 0 && size.Cmp(*old.Status.Capacity.Storage()) <= 0 {
		c.forbidden(specPath.Child("resources", "requests", "storage"), "field can not be less than status.capacity")
	}
}

func (c *checker) storageClassUpdate(old, updated *storagev1.StorageClass) {
	c.immutable(updated.Parameters, old.Parameters, root.Child("parameters"))
	c.immutable(updated.Provisioner, old.Provisioner, root.Child("provisioner"))
	c.immutable(updated.ReclaimPolicy, old.ReclaimPolicy, root.Child("reclaimPolicy"))
	c.immutable(updated.VolumeBindingMode, old.VolumeBindingMode, root.Child("volumeBindingMode"))
}

// csiNodeUpdate lets drivers come and go, and change only how many volumes they can attach.
func (c *checker) csiNodeUpdate(old, updated []storagev1.CSINodeDriver) {
	for _, was := range old {
		for i, driver := range updated {
			if was.Allocatable = driver.Allocatable; was.Name == driver.Name {
				c.unchanged(driver, was, specPath.Child("drivers").Index(i))
			}
		}
	}
}
