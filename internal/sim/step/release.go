package step

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A Release is the whole of a Helm release, rendered.
type Release struct {
	Namespace, Name string
	Objects         []*manifest.Object
}

func (r *Release) String() string { return "release " + r.Namespace + "/" + r.Name }

// Deploy does what helm upgrade --install does. It returns why the release fails, beyond what each was told.
func (r *Release) Deploy(cluster Cluster, each Each) error {
	noteLoad(cluster, r.Objects)
	hooks, objects := splitHooks(r.Objects)
	installed := r.installed(cluster)
	// What is kept outlives its release, and hooks do too.
	upgrade := slices.ContainsFunc(installed, func(obj kinds.Object) bool { return !isKept(obj) }) ||
		len(objects) == 0 && anyExists(cluster, r.Objects)
	for _, o := range objects {
		if err := r.checkOwnership(cluster, o); err != nil {
			leaveOut(cluster, objects, "Helm refuses its release")
			return fmt.Errorf("%s: unable to continue with %s: %w", r, choose(upgrade, "update", "install"), err)
		}
	}
	d := deployment{
		cluster: cluster, each: each, objects: objects,
		apply:     func(c Cluster, o *manifest.Object) (string, error) { return r.apply(c, o, true) },
		applyHook: func(c Cluster, o *manifest.Object) (string, error) { return r.apply(c, o, false) },
		prune:     func() error { return r.deleteDropped(cluster, installed) },
	}
	for _, o := range hooks {
		d.addHook(o, choose(o.Object.GetAnnotations()[kube.HelmHookAnnotation] != "", helm, argoCD), upgrade)
	}
	if err := d.run(); err != nil {
		return fmt.Errorf("%s: %w", r, err)
	}
	return nil
}

// installed returns the cluster's objects that Helm made for this release. Controllers copy its marks to theirs.
func (r *Release) installed(cluster Cluster) (objects []kinds.Object) {
	selector := labels.SelectorFromValidatedSet(labels.Set{kube.ManagedByLabel: string(helm)})
	for _, kind := range kinds.All {
		for _, obj := range sorted(cluster.List(kind.Name, "", selector)) {
			if !madeByController(cluster, obj) && isAnnotated(obj, kube.HelmReleaseAnnotation, r.Name) && isAnnotated(obj, releaseNamespaceAnnotation, r.Namespace) {
				objects = append(objects, obj)
			}
		}
	}
	return objects
}

func madeByController(cluster Cluster, obj kinds.Object) bool {
	kind := kinds.Of(obj)
	return len(obj.GetOwnerReferences()) > 0 || kind == kinds.ControllerRevision ||
		obj.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey] != "" || kind == kinds.PersistentVolumeClaim && isStatefulSetClaim(cluster, obj)
}

func isStatefulSetClaim(cluster Cluster, claim kinds.Object) bool {
	for _, obj := range cluster.List(kinds.StatefulSet.Name, claim.GetNamespace(), nil) {
		set := obj.(*appsv1.StatefulSet)
		for _, template := range set.Spec.VolumeClaimTemplates {
			if ordinal, ok := strings.CutPrefix(claim.GetName(), template.Name+"-"+set.Name+"-"); ok && strings.Trim(ordinal, "0123456789") == "" {
				return true
			}
		}
	}
	return false
}

func isKept(obj kinds.Object) bool { return isAnnotated(obj, resourcePolicyAnnotation, "keep") }

// checkOwnership refuses, in Helm's words, an object that exists and is not this release's.
func (r *Release) checkOwnership(cluster Cluster, o *manifest.Object) error {
	live, exists := find(cluster, o)
	if !exists || isInferred(live) || metav1.GetControllerOfNoCopy(o.Object) != nil {
		return nil
	}
	var problems []string
	check := func(what, key, want, found string, ok bool) {
		if found == "" {
			problems = append(problems, fmt.Sprintf("%s validation error: missing key %q: must be set to %q", what, key, want))
		} else if !ok {
			problems = append(problems, fmt.Sprintf("%s validation error: key %q must equal %q: current value is %q", what, key, want, found))
		}
	}
	managedBy := live.GetLabels()[kube.ManagedByLabel]
	check("label", kube.ManagedByLabel, string(helm), managedBy, managedBy == string(helm))
	for _, mark := range [][2]string{{kube.HelmReleaseAnnotation, r.Name}, {releaseNamespaceAnnotation, r.Namespace}} {
		check("annotation", mark[0], mark[1], live.GetAnnotations()[mark[0]], isAnnotated(live, mark[0], mark[1]))
	}
	if len(problems) == 0 {
		return nil
	}
	return fmt.Errorf("%s %q in namespace %q exists and cannot be imported into the current release: invalid ownership metadata; %s",
		o.Kind, live.GetName(), live.GetNamespace(), strings.Join(problems, "; "))
}

// isInferred is true of an object that the simulation made because others name it, so that its owner is not known.
func isInferred(live kinds.Object) bool {
	switch live.(type) {
	case *v1.Namespace, *v1.ServiceAccount, *schedulingv1.PriorityClass, *nodev1.RuntimeClass:
		return live.GetResourceVersion() == "" && len(live.GetAnnotations()) == 0
	}
	return false
}

// apply creates or updates one object. Helm marks all but hooks as the release's.
func (r *Release) apply(cluster Cluster, o *manifest.Object, mark bool) (done string, err error) {
	live, exists := find(cluster, o)
	if exists && !canReplace(o) {
		return Apply(cluster, o)
	}
	addMarks := func(obj kinds.Object) {
		if mark {
			obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{kube.ManagedByLabel: string(helm)}))
			obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{kube.HelmReleaseAnnotation: r.Name, releaseNamespaceAnnotation: r.Namespace}))
		}
	}
	if exists {
		return upgrade(cluster, helm, live, o, func(obj kinds.Object) { addMarks(obj); keepMarks(live, obj) })
	}
	obj, err := asHelmSends(cluster, o)
	if err != nil {
		return "", err
	}
	addMarks(obj)
	obj.SetUID("")
	obj.SetResourceVersion("")
	obj.SetManagedFields(appliedFields(obj))
	return Created, cluster.Create(obj)
}

// deleteDropped deletes what was installed and is no longer in the release.
func (r *Release) deleteDropped(cluster Cluster, installed []kinds.Object) error {
	wanted := map[reference]bool{}
	for _, o := range r.Objects {
		wanted[referenceTo(o.Object)] = true
	}
	s := session{Cluster: cluster}
	for _, obj := range slices.Backward(installed) {
		if wanted[referenceTo(obj)] || isKept(obj) || obj.GetDeletionTimestamp() != nil {
			continue
		}
		if err := inBackground.remove(&s, obj); err != nil {
			return err
		}
		if ref := kube.RefOf(obj); kinds.Of(obj) != kinds.Service {
			cluster.Warn("deleted "+ref.Kind, ref.String(), fmt.Sprintf("%s deletes what it no longer has: %s", r, ref))
		}
	}
	return nil
}
