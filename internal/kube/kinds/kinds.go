// Package kinds is the one table of the Kubernetes kinds that bear on placement.
package kinds

import (
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Object is a pointer to a typed API object, such as *v1.Pod.
type Object interface {
	metav1.Object
	runtime.Object
}

// A Kind is a row of the table. There is one *Kind for each kind, so they compare with ==.
type Kind struct {
	Name       string   // Deployment
	APIVersion string   // apps/v1
	Resource   string   // deployments
	ShortNames []string // deploy
	Namespaced bool
	HasStatus  bool

	goType reflect.Type
	spec   func(runtime.Object) WorkloadSpec // nil unless it is a workload
}

const (
	namespaced  = true
	clusterWide = false
)

// The table. Each kind comes after those it depends on, and owners before what they own.
var (
	Namespace             = define[v1.Namespace]("v1", "namespaces", clusterWide, "ns")
	PriorityClass         = define[schedulingv1.PriorityClass]("scheduling.k8s.io/v1", "priorityclasses", clusterWide, "pc")
	RuntimeClass          = define[nodev1.RuntimeClass]("node.k8s.io/v1", "runtimeclasses", clusterWide)
	StorageClass          = define[storagev1.StorageClass]("storage.k8s.io/v1", "storageclasses", clusterWide, "sc")
	DeviceClass           = define[resourcev1.DeviceClass]("resource.k8s.io/v1", "deviceclasses", clusterWide)
	CSIDriver             = define[storagev1.CSIDriver]("storage.k8s.io/v1", "csidrivers", clusterWide)
	Node                  = define[v1.Node]("v1", "nodes", clusterWide, "no")
	CSINode               = define[storagev1.CSINode]("storage.k8s.io/v1", "csinodes", clusterWide)
	CSIStorageCapacity    = define[storagev1.CSIStorageCapacity]("storage.k8s.io/v1", "csistoragecapacities", namespaced)
	LimitRange            = define[v1.LimitRange]("v1", "limitranges", namespaced, "limits")
	ResourceQuota         = define[v1.ResourceQuota]("v1", "resourcequotas", namespaced, "quota")
	PersistentVolume      = define[v1.PersistentVolume]("v1", "persistentvolumes", clusterWide, "pv")
	PersistentVolumeClaim = define[v1.PersistentVolumeClaim]("v1", "persistentvolumeclaims", namespaced, "pvc")
	VolumeAttachment      = define[storagev1.VolumeAttachment]("storage.k8s.io/v1", "volumeattachments", clusterWide)
	Service               = define[v1.Service]("v1", "services", namespaced, "svc")
	PodDisruptionBudget   = define[policyv1.PodDisruptionBudget]("policy/v1", "poddisruptionbudgets", namespaced, "pdb")
	Deployment            = defineWorkload(deploymentSpec, "apps/v1", "deployments", "deploy")
	StatefulSet           = defineWorkload(statefulSetSpec, "apps/v1", "statefulsets", "sts")
	DaemonSet             = defineWorkload(daemonSetSpec, "apps/v1", "daemonsets", "ds")
	Job                   = defineWorkload(jobSpec, "batch/v1", "jobs")
	ReplicationController = defineWorkload(replicationControllerSpec, "v1", "replicationcontrollers", "rc")
	ReplicaSet            = defineWorkload(replicaSetSpec, "apps/v1", "replicasets", "rs")
	ControllerRevision    = define[appsv1.ControllerRevision]("apps/v1", "controllerrevisions", namespaced)
	Pod                   = define[v1.Pod]("v1", "pods", namespaced, "po")
)

// All lists the kinds in the order of the table.
var All []*Kind

var byType, byName = map[reflect.Type]*Kind{}, map[string]*Kind{}

func define[T any](apiVersion, resource string, namespaced bool, shortNames ...string) *Kind {
	t := reflect.TypeFor[T]()
	_, hasStatus := t.FieldByName("Status")
	k := &Kind{
		Name: t.Name(), APIVersion: apiVersion, Resource: resource, ShortNames: shortNames,
		Namespaced: namespaced, HasStatus: hasStatus, goType: t,
	}
	All = append(All, k)
	byType[reflect.PointerTo(t)], byName[k.Name] = k, k
	return k
}

// Of returns the kind of a typed object, whether or not its TypeMeta is filled in, or nil.
func Of(obj runtime.Object) *Kind { return byType[reflect.TypeOf(obj)] }

// Named returns the kind with exactly this name, as a manifest or an owner reference spells it, or nil.
func Named(name string) *Kind { return byName[name] }

// Lookup returns the kind that kubectl would take a word for, or nil: deploy, deployment,
// Deployments, deployment.apps and deployments.v1.apps are all the same.
func Lookup(spelling string) *Kind {
	word, qualifier, _ := strings.Cut(strings.ToLower(spelling), ".")
	for _, k := range All {
		if word != k.Resource && word != strings.ToLower(k.Name) && !slices.Contains(k.ShortNames, word) {
			continue
		}
		gvk := k.GroupVersionKind()
		if qualifier == "" || qualifier == gvk.Group || qualifier == gvk.Version+"."+gvk.Group {
			return k
		}
	}
	return nil
}

// New returns an empty object of this kind, with its apiVersion and kind filled in.
func (k *Kind) New() Object {
	obj := reflect.New(k.goType).Interface().(Object)
	meta := obj.GetObjectKind().(*metav1.TypeMeta)
	meta.APIVersion, meta.Kind = k.APIVersion, k.Name
	return obj
}

func (k *Kind) String() string { return k.Name }

// GroupVersionKind names the kind as API machinery does.
func (k *Kind) GroupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(k.APIVersion, k.Name)
}

// GroupVersionResource names the kind's collection on an API server.
func (k *Kind) GroupVersionResource() schema.GroupVersionResource {
	return k.GroupVersionKind().GroupVersion().WithResource(k.Resource)
}
