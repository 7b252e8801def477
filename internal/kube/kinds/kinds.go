// Package kinds is the one table of the Kubernetes kinds that bear on placement. A kind that has a row is
// read from files and clusters, stored, saved, restored in a sandbox and known to steps.
package kinds

import (
	"reflect"
	"strings"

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
	APIVersion string // apps/v1
	Resource   string // deployments
	ShortName  string // deploy
	Namespaced bool
	// Recent marks a kind that clusters still in use lack, or serve as a beta. To lack it is not worth a
	// warning, and a dump that has none of it may merely leave it out.
	Recent bool
	// Autoscaler marks a kind that many clusters have none of, and that older snapshots and most dumps leave out. A plan
	// goes on without it, and only a source that says that it listed the kind shows that there is none.
	Autoscaler bool
	// Custom marks a kind that is served only where its CustomResourceDefinition is installed, in that release's form.
	Custom bool

	// UnknownWithout completes "the plan cannot know ...", for a cluster that will not list the kind. If it is empty,
	// there is no plan without the kind.
	UnknownWithout string
	// SchedulingWithout says how the live scheduler goes on if the cluster will not list the kind. If it is empty
	// and a scheduling rule reads the kind, the scheduler waits for it.
	SchedulingWithout string

	// These follow from the Go type.
	Name      string // Deployment
	HasStatus bool
	goType    reflect.Type

	spec func(runtime.Object) WorkloadSpec // nil unless it is a workload
}

// All lists the kinds in the order of the table.
var All []*Kind

var byType, byName = map[reflect.Type]*Kind{}, map[string]*Kind{}

func define[T any](row Kind) *Kind {
	k, t := &row, reflect.TypeFor[T]()
	k.Name, k.goType = t.Name(), t
	_, k.HasStatus = t.FieldByName("Status")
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
		if word != k.Resource && word != strings.ToLower(k.Name) && (word == "" || word != k.ShortName) {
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

// APIPath is where an API server serves the kind's group and version: /api/v1 or /apis/apps/v1.
func (k *Kind) APIPath() string {
	if k.GroupVersionKind().Group == "" {
		return "/api/" + k.APIVersion
	}
	return "/apis/" + k.APIVersion
}
