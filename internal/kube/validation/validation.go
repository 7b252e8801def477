// Package validation finds what the newest API server would object to in an object, in the
// server's words, and what is past berth's own limits. It covers the fields that placement reads.
package validation

import (
	"cmp"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/karpenter"
	"github.com/berth-sched/berth/internal/kube/podsecurity"
)

// Validate returns what an API server would object to in a new object that has its defaults.
// The namespace may still be empty, and the name if there is a generateName.
func Validate(obj runtime.Object) field.ErrorList {
	errs := validateContent(obj)
	if pod, ok := obj.(*v1.Pod); ok {
		errs = append(errs, validateNewPod(pod)...)
	}
	return errs
}

// ValidateLabels is the part of [Validate] that checks an object's own labels.
func ValidateLabels(labels map[string]string) field.ErrorList {
	var c checker
	c.labels(labels, metadataPath.Child("labels"))
	return c.errs
}

// ValidateContainerResources is the part of [Validate] that checks the requests and limits of a pod's containers.
func ValidateContainerResources(spec *v1.PodSpec) field.ErrorList {
	var c checker
	check := func(containers []v1.Container, path *fieldPath) {
		for i := range containers {
			c.requirements(&containers[i].Resources, checkContainerResourceName, path.Index(i).Child("resources"))
		}
	}
	check(spec.Containers, specPath.Child("containers"))
	check(spec.InitContainers, specPath.Child("initContainers"))
	return c.errs
}

// validateContent holds the rules that creation and update share.
func validateContent(obj runtime.Object) field.ErrorList {
	// The other checks compare quantities, which is safe only within the limits.
	if errs := CheckLimits(obj); len(errs) > 0 {
		return errs
	}
	var c checker
	c.metadata(obj)
	switch o := obj.(type) {
	case *v1.Pod:
		c.podSpec(&o.Spec, specPath)
	case *v1.Namespace:
		c.add(podsecurity.ValidateLabels(o.Labels)...)
	case *v1.Node:
		c.node(o)
	case *karpenter.NodePool:
		c.nodePool(&o.Spec)
	case *v1.Service:
		c.service(&o.Spec)
	case *v1.LimitRange:
		c.limitRange(o)
	case *v1.ResourceQuota:
		c.quota(&o.Spec)
	case *v1.PersistentVolume:
		c.persistentVolume(&o.Spec)
	case *v1.PersistentVolumeClaim:
		c.claimSpec(&o.Spec, specPath)
	case *v1.ReplicationController:
		c.replicationController(&o.Spec)
	case *appsv1.Deployment:
		c.deployment(&o.Spec)
	case *appsv1.ReplicaSet:
		c.replicaSet(&o.Spec)
	case *appsv1.StatefulSet:
		c.statefulSet(&o.Spec)
	case *appsv1.DaemonSet:
		c.daemonSet(&o.Spec)
	case *autoscalingv2.HorizontalPodAutoscaler:
		c.autoscaler(&o.Spec)
	case *batchv1.Job:
		c.job(o)
	case *policyv1.PodDisruptionBudget:
		c.budget(&o.Spec)
	case *schedulingv1.PriorityClass:
		c.priorityClass(o)
	case *nodev1.RuntimeClass:
		c.runtimeClass(o)
	case *storagev1.StorageClass:
		c.storageClass(o)
	case *storagev1.CSINode:
		c.csiNode(&o.Spec)
	case *storagev1.CSIStorageCapacity:
		c.storageCapacity(o)
	case *resourcev1.DeviceClass:
		c.deviceClass(&o.Spec)
	case *resourcev1.ResourceSlice:
		c.resourceSlice(&o.Spec)
	case *resourcev1.DeviceTaintRule:
		c.deviceTaintRule(&o.Spec)
	case *resourcev1.ResourceClaimTemplate:
		c.resourceClaimTemplate(&o.Spec)
	case *resourcev1.ResourceClaim:
		c.deviceClaim(&o.Spec.Devices, specPath.Child("devices"))
	}
	return c.errs
}

func (c *checker) metadata(obj runtime.Object) {
	meta, ok := obj.(metav1.Object)
	if !ok {
		return
	}
	checkName, isName := apivalidation.NameIsDNSSubdomain, isDNSSubdomain
	switch obj.(type) {
	case *v1.Namespace, *v1.Service, *appsv1.StatefulSet:
		checkName, isName = apivalidation.NameIsDNSLabel, isDNSLabel
	case *policyv1.PodDisruptionBudget, *storagev1.CSIDriver:
		checkName = func(name string, _ bool) []string { return content.IsPathSegmentName(name) }
	}
	if isPlainMetadata(meta, isName) {
		return
	}
	named := metav1.ObjectMeta{
		Name: meta.GetName(), GenerateName: meta.GetGenerateName(), Namespace: meta.GetNamespace(),
		Labels: meta.GetLabels(), Annotations: meta.GetAnnotations(),
		OwnerReferences: meta.GetOwnerReferences(), Finalizers: meta.GetFinalizers(),
	}
	if named.GenerateName != "" {
		named.Name = cmp.Or(named.Name, "generated")
	}
	c.add(inOrder(apivalidation.ValidateObjectMeta(&named, named.Namespace != "", checkName, metadataPath.build()))...)
}

// isPlainMetadata reports whether metadata is valid, and has nothing that only apimachinery can judge.
func isPlainMetadata(meta metav1.Object, isName func(string) bool) bool {
	name, prefix := meta.GetName(), meta.GetGenerateName()
	named := isName(name) && prefix == "" || name == "" && isName(strings.TrimSuffix(prefix, "-"))
	return named && (meta.GetNamespace() == "" || isDNSLabel(meta.GetNamespace())) &&
		areLabels(meta.GetLabels()) && areAnnotations(meta.GetAnnotations()) && len(meta.GetFinalizers()) == 0 &&
		len(apivalidation.ValidateOwnerReferences(meta.GetOwnerReferences(), nil)) == 0
}

var taintEffects = []v1.TaintEffect{v1.TaintEffectNoSchedule, v1.TaintEffectPreferNoSchedule, v1.TaintEffectNoExecute}

func (c *checker) taints(taints []v1.Taint, list *fieldPath) {
	seen := sets.New[v1.Taint]()
	for i, taint := range taints {
		path := list.Index(i)
		c.format(taint.Key, checkLabelKey, path.Child("key"))
		c.format(taint.Value, checkLabelValue, path.Child("value"))
		requiredOneOf(c, taint.Effect, path.Child("effect"), taintEffects...)
		identity := v1.Taint{Key: taint.Key, Effect: taint.Effect}
		if seen.Has(identity) {
			duplicate := field.Duplicate(path.build(), taint.ToString())
			duplicate.Detail = "taints must be unique by key and effect pair"
			c.add(duplicate)
		}
		seen.Insert(identity)
	}
}

func (c *checker) node(node *v1.Node) {
	// The server reports these under metadata.taints, where nobody would find them.
	c.taints(node.Spec.Taints, specPath.Child("taints"))
	for _, name := range keys(node.Status.Capacity) {
		c.quantity(name, node.Status.Capacity[name], statusPath.Child("capacity", string(name)))
	}
	for _, name := range keys(node.Status.Allocatable) {
		c.quantity(name, node.Status.Allocatable[name], statusPath.Child("allocatable", string(name)))
	}
}

func (c *checker) service(spec *v1.ServiceSpec) {
	c.labels(spec.Selector, specPath.Child("selector"))
	oneOf(c, spec.Type, specPath.Child("type"),
		v1.ServiceTypeClusterIP, v1.ServiceTypeExternalName, v1.ServiceTypeLoadBalancer, v1.ServiceTypeNodePort)
}

func (c *checker) budget(spec *policyv1.PodDisruptionBudgetSpec) {
	if spec.MinAvailable != nil && spec.MaxUnavailable != nil {
		c.invalid(specPath, field.OmitValueType{}, "minAvailable and maxUnavailable cannot be both set")
	}
	c.countUpTo100Percent(spec.MinAvailable, specPath.Child("minAvailable"))
	c.countUpTo100Percent(spec.MaxUnavailable, specPath.Child("maxUnavailable"))
	c.selector(spec.Selector, specPath.Child("selector"))
	optionalOneOf(c, spec.UnhealthyPodEvictionPolicy, specPath.Child("unhealthyPodEvictionPolicy"), policyv1.AlwaysAllow, policyv1.IfHealthyBudget)
}

func (c *checker) priorityClass(class *schedulingv1.PriorityClass) {
	const highestUserPriority = 1_000_000_000
	if strings.HasPrefix(class.Name, "system-") {
		if value, known := kube.SystemPriority(class.Name); !known || value != class.Value || class.GlobalDefault {
			c.forbidden(metadataPath.Child("name"), "priority class names with 'system-' prefix are reserved for system use only")
		}
	} else if class.Value > highestUserPriority {
		c.forbidden(root.Child("value"), fmt.Sprintf("maximum allowed value of a user defined priority is %d", highestUserPriority))
	}
	optionalOneOf(c, class.PreemptionPolicy, root.Child("preemptionPolicy"), v1.PreemptLowerPriority, v1.PreemptNever)
}

func (c *checker) runtimeClass(class *nodev1.RuntimeClass) {
	c.format(class.Handler, checkDNSLabel, root.Child("handler"))
	if class.Overhead != nil {
		c.overhead(class.Overhead.PodFixed, root.Child("overhead"))
	}
	if class.Scheduling == nil {
		return
	}
	path := root.Child("scheduling")
	c.labels(class.Scheduling.NodeSelector, path.Child("nodeSelector"))
	c.tolerations(class.Scheduling.Tolerations, path.Child("tolerations"))
	seen := sets.New[v1.Toleration]()
	for i, toleration := range class.Scheduling.Tolerations {
		toleration.TolerationSeconds = nil
		if seen.Has(toleration) {
			c.add(field.Duplicate(path.Child("tolerations").Index(i).build(), toleration))
		}
		seen.Insert(toleration)
	}
}
