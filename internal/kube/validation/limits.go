package validation

import (
	"fmt"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/karpenter"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// MaxReplicas is the most pods that one workload may ask for. An API server has no such limit.
const MaxReplicas = 2_000_000

// The scheduler counts in 64 bits: cpu in thousandths, and everything else in whole units.
const (
	maxCounted = math.MaxInt64
	// What a pod asks for is added to what a node already holds.
	maxRequested = 1 << 60
	// Scores multiply a node's size by 100.
	maxScored = 1 << 56
)

// CheckLimits refuses what an API server accepts but berth cannot count: more than MaxReplicas, or a
// quantity that would overflow. Validate includes it. Objects from a cluster need only this check.
func CheckLimits(obj runtime.Object) field.ErrorList {
	var c checker
	switch o := obj.(type) {
	case *v1.Pod:
		c.podLimits(&o.Spec, specPath)
	case *v1.Node:
		c.nodeLimits(o.Status.Capacity, statusPath.Child("capacity"))
		c.nodeLimits(o.Status.Allocatable, statusPath.Child("allocatable"))
	case *karpenter.NodePool:
		c.quantityLimits(o.Spec.Limits, maxCounted, specPath.Child("limits"))
	case *v1.LimitRange:
		for i := range o.Spec.Limits {
			for _, list := range limitLists(&o.Spec.Limits[i]) {
				c.quantityLimits(list.resources, maxCounted, specPath.Child("limits").Index(i).Child(list.name))
			}
		}
	case *v1.ResourceQuota:
		c.quantityLimits(o.Spec.Hard, maxCounted, specPath.Child("hard"))
	case *v1.PersistentVolume:
		c.quantityLimits(o.Spec.Capacity, maxCounted, specPath.Child("capacity"))
	case *v1.PersistentVolumeClaim:
		c.claimLimits(&o.Spec, specPath)
	case *nodev1.RuntimeClass:
		if o.Overhead != nil {
			c.quantityLimits(o.Overhead.PodFixed, maxRequested, root.Child("overhead", "podFixed"))
		}
	case *storagev1.CSIStorageCapacity:
		c.sizeLimit(o.Capacity, root.Child("capacity"))
		c.sizeLimit(o.MaximumVolumeSize, root.Child("maximumVolumeSize"))
	case *autoscalingv2.HorizontalPodAutoscaler:
		c.replicaLimit(o.Spec.MinReplicas, "minReplicas")
	case *batchv1.Job:
		c.replicaLimit(o.Spec.Parallelism, "parallelism")
	case *appsv1.StatefulSet:
		for i := range o.Spec.VolumeClaimTemplates {
			c.claimLimits(&o.Spec.VolumeClaimTemplates[i].Spec, specPath.Child("volumeClaimTemplates").Index(i).Child("spec"))
		}
	}
	if replicas := kinds.SpecOf(obj).Replicas; replicas != nil {
		c.replicaLimit(*replicas, "replicas")
	}
	if template := kinds.PodTemplate(obj); template != nil {
		c.podLimits(&template.Spec, templatePath.Child("spec"))
	}
	return c.errs
}

func (c *checker) replicaLimit(count *int32, name string) {
	if count != nil && *count > MaxReplicas {
		c.invalid(specPath.Child(name), *count, fmt.Sprintf("is past berth's limit of %d pods for one workload", MaxReplicas))
	}
}

// units is approximate on purpose: an exact comparison would write out every digit of 1e999999999.
func units(name v1.ResourceName, quantity resource.Quantity) float64 {
	size := math.Abs(quantity.AsApproximateFloat64())
	switch {
	case math.IsNaN(size):
		return math.Inf(1)
	case name == v1.ResourceCPU:
		return size * 1000
	}
	return size
}

func (c *checker) tooLarge(name v1.ResourceName, limit int64, path *fieldPath) {
	most := resource.NewQuantity(limit, resource.BinarySI)
	if name == v1.ResourceCPU {
		most = resource.NewQuantity(limit/1000, resource.DecimalSI)
	}
	c.invalid(path, field.OmitValueType{}, "is past berth's limit of "+most.String())
}

func (c *checker) quantityLimits(list v1.ResourceList, limit int64, path *fieldPath) {
	var over []v1.ResourceName
	for name, quantity := range list {
		if units(name, quantity) > float64(limit) {
			over = append(over, name)
		}
	}
	slices.Sort(over)
	for _, name := range over {
		c.tooLarge(name, limit, path.Key(string(name)))
	}
}

func (c *checker) sizeLimit(size *resource.Quantity, path *fieldPath) {
	if size != nil && units(v1.ResourceStorage, *size) > maxCounted {
		c.tooLarge(v1.ResourceStorage, maxCounted, path)
	}
}

func (c *checker) nodeLimits(list v1.ResourceList, path *fieldPath) {
	before := len(c.errs)
	c.quantityLimits(list, maxCounted, path)
	for _, name := range [...]v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory} {
		if len(c.errs) == before && units(name, list[name]) > maxScored {
			c.tooLarge(name, maxScored, path.Key(string(name)))
		}
	}
}

func (c *checker) claimLimits(spec *v1.PersistentVolumeClaimSpec, path *fieldPath) {
	c.quantityLimits(spec.Resources.Requests, maxCounted, path.Child("resources", "requests"))
}

func (c *checker) podLimits(spec *v1.PodSpec, path *fieldPath) {
	// If all resources together are within the limit, so is each, and no field paths need to be built.
	total := 0.0
	add := func(list v1.ResourceList) {
		for name, quantity := range list {
			total += units(name, quantity)
		}
	}
	add(spec.Overhead)
	if spec.Resources != nil {
		add(spec.Resources.Requests)
		add(spec.Resources.Limits)
	}
	for container := range kube.Containers(spec) {
		add(container.Resources.Requests)
		add(container.Resources.Limits)
	}
	if total > maxRequested {
		c.podSumLimits(spec, path)
	}
	for i := range spec.Volumes {
		if source := spec.Volumes[i].Ephemeral; source != nil && source.VolumeClaimTemplate != nil {
			c.claimLimits(&source.VolumeClaimTemplate.Spec, path.Child("volumes").Index(i).Child("ephemeral", "volumeClaimTemplate", "spec"))
		}
	}
}

// podSumLimits names each quantity that takes the pod's sum for a resource past the limit.
func (c *checker) podSumLimits(spec *v1.PodSpec, path *fieldPath) {
	requests, limits := map[v1.ResourceName]float64{}, map[v1.ResourceName]float64{}
	add := func(sums map[v1.ResourceName]float64, list v1.ResourceList, path *fieldPath) {
		for _, name := range keys(list) {
			if sums[name] += units(name, list[name]); sums[name] > maxRequested {
				c.tooLarge(name, maxRequested, path.Key(string(name)))
				sums[name] = 0
			}
		}
	}
	for at, container := range containersAt(spec, path) {
		add(requests, container.Resources.Requests, at.Child("resources", "requests"))
		add(limits, container.Resources.Limits, at.Child("resources", "limits"))
	}
	add(requests, spec.Overhead, path.Child("overhead"))
	if spec.Resources != nil {
		c.quantityLimits(spec.Resources.Requests, maxRequested, path.Child("resources", "requests"))
		c.quantityLimits(spec.Resources.Limits, maxRequested, path.Child("resources", "limits"))
	}
}
