package step

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/defaults"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/strip"
	"github.com/berth-sched/berth/internal/kube/validation"
)

// canReplace reports whether a manifest can stand for the whole of its object. A partial one cannot, and
// most of a stored pod or node was written by Kubernetes itself.
func canReplace(o *manifest.Object) bool {
	return o.Kind != kinds.Pod && o.Kind != kinds.Node && len(validation.Validate(defaulted(o.Object))) == 0
}

// upgrade updates an object as a tool does that removes what its last manifest had and the new one lacks. The
// last manifest is not in the cluster's objects, so all is taken to come from it that is not known to be another's.
// mark adds the labels and annotations that the tool would.
func upgrade(cluster Cluster, t tool, live kinds.Object, o *manifest.Object, mark func(kinds.Object)) (done string, err error) {
	updated := o.Object.DeepCopyObject().(kinds.Object)
	// Helm 3 drops nulls in an upgrade. A template that is the same without them went through that.
	if t == helm && (!o.Kind.IsWorkload() || !sameTemplate(live, updated)) {
		if updated, err = asHelmSends(cluster, o); err != nil {
			return "", err
		}
	}
	mark(updated)
	owners := fieldOwnersOf(live, t)
	applied := appliedFields(updated)
	if updated, err = owners.keepOthersFields(live, updated); err != nil {
		return "", fmt.Errorf("applying %s/%s: %w", qualified(o.Kind), live.GetName(), err)
	}
	keepMetadata(live, updated)
	keepAssignedFields(live, updated)
	if o.Kind.IsWorkload() {
		keepTemplateFields(kinds.PodTemplate(live), kinds.PodTemplate(updated))
		keepReplicas(cluster, t, owners, live, updated)
		keepRollingUpdate(cluster, owners, live, updated)
	}
	if removed := removedFields(live, updated); len(removed) > 0 {
		cluster.Warn("removed fields", o.String(), fmt.Sprintf(
			"%s manages %s, so what the manifest lacks is removed; it would stay if somebody else added it: %s", t, o, strings.Join(removed, ", ")))
	}
	if owners.serverSide {
		updated.SetManagedFields(append(owners.othersEntries, applied...))
	}
	return outcome(update(cluster, live, updated))
}

// asHelmSends returns a manifest's object with its nulls, which Helm leaves to the server to read as empty values.
func asHelmSends(cluster Cluster, o *manifest.Object) (kinds.Object, error) {
	if !bytes.Contains(o.JSON, []byte("null")) {
		return o.Object.DeepCopyObject().(kinds.Object), nil
	}
	sent, err := manifest.Decode(o.Kind, o.JSON)
	if err != nil {
		return nil, err
	}
	sent.GetObjectKind().SetGroupVersionKind(o.Kind.GroupVersionKind())
	sent.SetNamespace(o.Object.GetNamespace())
	if !equality.Semantic.DeepEqual(kinds.PodSpec(sent), kinds.PodSpec(o.Object)) {
		cluster.Warn("nulls", o.String(), fmt.Sprintf(
			"Helm 4 stores a null in a map as \"\" or 0, where kubectl and an upgrade by Helm 3 drop it: %s has one in its pod spec", o))
	}
	return sent, nil
}

func defaulted(obj kinds.Object) kinds.Object {
	obj = obj.DeepCopyObject().(kinds.Object)
	defaults.Set(obj)
	return obj
}

// asStored returns updated in a form that can be compared with live.
func asStored(live, updated kinds.Object) kinds.Object { return strip.Like(defaulted(updated), live) }

func sameTemplate(live, updated kinds.Object) bool {
	updated = updated.DeepCopyObject().(kinds.Object)
	keepTemplateFields(kinds.PodTemplate(live), kinds.PodTemplate(updated))
	return equality.Semantic.DeepEqual(kinds.PodTemplate(defaulted(live)), kinds.PodTemplate(asStored(live, updated)))
}

// manifestAnnotations bear on a plan, and only a manifest sets them. Any other annotation may be a controller's.
var manifestAnnotations = []string{
	resourcePolicyAnnotation, "storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class",
}

// keepMetadata leaves updated only its own labels, annotations and owners. The rest is the server's.
func keepMetadata(live, updated kinds.Object) {
	// A volume's labels name its zone, and come from its provisioner.
	labels := withKept(updated.GetLabels(), live.GetLabels(), func(string) bool { return kinds.Of(live) == kinds.PersistentVolume })
	delete(updated.GetAnnotations(), v1.LastAppliedConfigAnnotation)
	annotations := withKept(updated.GetAnnotations(), live.GetAnnotations(), func(key string) bool { return !slices.Contains(manifestAnnotations, key) })
	meta := metadataOf(live).DeepCopy()
	if owners := updated.GetOwnerReferences(); len(owners) > 0 {
		meta.OwnerReferences = owners
	}
	meta.Labels, meta.Annotations = labels, annotations
	*metadataOf(updated) = *meta
}

func metadataOf(obj kinds.Object) *metav1.ObjectMeta {
	return obj.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta)
}

// keepAssignedFields keeps what the API server, a controller or a kubectl command fills in.
func keepAssignedFields(live, updated kinds.Object) {
	switch live := live.DeepCopyObject().(type) {
	case *v1.Namespace:
		updated.(*v1.Namespace).Spec = live.Spec
	case *v1.Service:
		keepServiceAddresses(&live.Spec, &updated.(*v1.Service).Spec)
	case *v1.PersistentVolumeClaim:
		spec := &updated.(*v1.PersistentVolumeClaim).Spec
		spec.VolumeName = cmp.Or(spec.VolumeName, live.Spec.VolumeName)
		spec.StorageClassName = cmp.Or(spec.StorageClassName, live.Spec.StorageClassName)
		spec.DataSource = cmp.Or(spec.DataSource, live.Spec.DataSource)
		spec.DataSourceRef = cmp.Or(spec.DataSourceRef, live.Spec.DataSourceRef)
	case *v1.PersistentVolume:
		spec := &updated.(*v1.PersistentVolume).Spec
		if ref, bound := spec.ClaimRef, live.Spec.ClaimRef; ref == nil || bound != nil && ref.Namespace == bound.Namespace && ref.Name == bound.Name {
			spec.ClaimRef = bound
		}
		spec.NodeAffinity = cmp.Or(spec.NodeAffinity, live.Spec.NodeAffinity)
	case *appsv1.Deployment:
		spec := &updated.(*appsv1.Deployment).Spec
		spec.Paused = spec.Paused || live.Spec.Paused
	case *batchv1.Job:
		job, generated := updated.(*batchv1.Job), kube.GeneratedJobLabels(live)
		job.Spec.Selector = cmp.Or(job.Spec.Selector, live.Spec.Selector)
		job.Spec.Template.Labels = withKept(job.Spec.Template.Labels, live.Spec.Template.Labels, generated.Has)
		job.Labels = withKept(job.Labels, live.Labels, generated.Has)
	}
}

func keepServiceAddresses(live, updated *v1.ServiceSpec) {
	if updated.Type == v1.ServiceTypeExternalName {
		return
	}
	if updated.ClusterIP = cmp.Or(updated.ClusterIP, live.ClusterIP); len(updated.ClusterIPs) == 0 && updated.ClusterIP == live.ClusterIP {
		updated.ClusterIPs = live.ClusterIPs
	}
	if len(updated.IPFamilies) == 0 {
		updated.IPFamilies = live.IPFamilies
	}
	updated.IPFamilyPolicy = cmp.Or(updated.IPFamilyPolicy, live.IPFamilyPolicy)
	if updated.Type != v1.ServiceTypeNodePort && updated.Type != v1.ServiceTypeLoadBalancer {
		return
	}
	if updated.ExternalTrafficPolicy == live.ExternalTrafficPolicy && updated.Type == live.Type {
		updated.HealthCheckNodePort = cmp.Or(updated.HealthCheckNodePort, live.HealthCheckNodePort)
	}
	for i, port := range updated.Ports {
		if j := slices.IndexFunc(live.Ports, func(was v1.ServicePort) bool { return was.Name == port.Name }); j >= 0 {
			updated.Ports[i].NodePort = cmp.Or(port.NodePort, live.Ports[j].NodePort)
		}
	}
}

// restartAnnotations are what other programs put in a template to restart its pods.
var restartAnnotations = []string{"cattle.io/timestamp", "keel.sh/update-time", "reloader.stakater.com/last-reloaded-from"}

func keepTemplateFields(live, updated *v1.PodTemplateSpec) {
	if live == nil || updated == nil {
		return
	}
	updated.Annotations = withKept(updated.Annotations, live.Annotations, func(key string) bool {
		return strings.HasSuffix(key, "/restartedAt") || slices.Contains(restartAnnotations, key)
	})
	// The server copies serviceAccountName to its older name, which no manifest removes, and back from there.
	if updated.Spec.ServiceAccountName == "" {
		updated.Spec.DeprecatedServiceAccount = cmp.Or(updated.Spec.DeprecatedServiceAccount, live.Spec.ServiceAccountName)
	}
}

// keepReplicas keeps a count that the manifest leaves to others, unless the last manifest is known to have set it.
func keepReplicas(cluster Cluster, t tool, owners fieldOwners, live, updated kinds.Object) {
	replicas := kinds.SpecOf(updated).Replicas
	if replicas == nil || *replicas != nil || owners.applied.has("f:spec", "f:replicas") {
		return
	}
	count := **kinds.SpecOf(defaulted(live)).Replicas
	*replicas = &count
	if ref := kube.RefOf(live); count != 1 && !owners.serverSide {
		cluster.Warn("omitted replicas", ref.String(), fmt.Sprintf(
			"%s keeps its %d replicas, since the manifest has no count; if the last one had, %s sets 1", ref, count, t))
	}
}

// keepRollingUpdate plays a trap of server-side apply: it leaves the default rollingUpdate, which Recreate forbids.
func keepRollingUpdate(cluster Cluster, owners fieldOwners, live, updated kinds.Object) {
	was, ok := live.(*appsv1.Deployment)
	if !ok || was.Spec.Strategy.RollingUpdate == nil {
		return
	}
	switch strategy := &updated.(*appsv1.Deployment).Spec.Strategy; {
	case strategy.Type != appsv1.RecreateDeploymentStrategyType:
	case !owners.serverSide:
		cluster.Warn("recreate", kube.RefOf(live).String(), fmt.Sprintf(
			"%s changes to Recreate; a server-side apply, as Helm 4's or Flux's, refuses that unless the last manifest had rollingUpdate", kube.RefOf(live)))
	case !owners.applied.has("f:spec", "f:strategy", "f:rollingUpdate"):
		strategy.RollingUpdate = was.Spec.Strategy.RollingUpdate.DeepCopy()
	}
}

// removedFields names what the spec of live has and that of updated lacks, and the same for a namespace's labels.
func removedFields(live, updated kinds.Object) []string {
	before, errBefore := runtime.DefaultUnstructuredConverter.ToUnstructured(defaulted(live))
	after, errAfter := runtime.DefaultUnstructuredConverter.ToUnstructured(asStored(live, updated))
	switch {
	case errBefore != nil || errAfter != nil:
		return nil
	case kinds.Of(live) == kinds.Namespace:
		return missingFrom(after["metadata"], before["metadata"], "metadata")
	}
	return missingFrom(after["spec"], before["spec"], "spec")
}

func missingFrom(after, before any, path string) (missing []string) {
	if after == nil && before != nil {
		return []string{path}
	}
	switch before := before.(type) {
	case jsonObject:
		after, _ := after.(jsonObject)
		for _, name := range slices.Sorted(maps.Keys(before)) {
			missing = append(missing, missingFrom(after[name], before[name], path+"."+name)...)
		}
	case []any:
		// A list without names is written whole, by whoever writes any of it.
		after, _ := after.([]any)
		named := map[string]any{}
		for _, entry := range after {
			named[nameOf(entry)] = entry
		}
		for _, entry := range before {
			if name := nameOf(entry); name != "" {
				missing = append(missing, missingFrom(named[name], entry, path+"["+name+"]")...)
			}
		}
	}
	return missing
}

func nameOf(entry any) string {
	fields, _ := entry.(jsonObject)
	name, _ := fields["name"].(string)
	return name
}
