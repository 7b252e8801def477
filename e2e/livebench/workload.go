//go:build linux

package main

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/testing/benchload"
)

// fewestNodes gives each pool of nodes room for a set whose replicas need a node each.
const fewestNodes = 200

// workload is the mix that `make bench` places, on its nodes but without the pods that already run there,
// and in the form that an API server accepts.
type workload struct {
	nodes []*v1.Node
	sets  []*appsv1.ReplicaSet
	pods  []*v1.Pod
}

func newWorkload(nodes, pods int) workload {
	mix := benchload.Workloads[slices.IndexFunc(benchload.Workloads, func(w benchload.Workload) bool { return w.Name == "mix" })]
	load := mix.Make(nodes, pods)
	w, replicas := workload{pods: load.Pods}, map[string]*v1.Pod{}
	for _, pod := range load.Pods {
		pod.UID, pod.ResourceVersion = "", ""
		replicas[pod.OwnerReferences[0].Name] = pod
	}
	for _, obj := range load.Cluster {
		obj.SetUID("")
		obj.SetResourceVersion("")
		switch obj := obj.(type) {
		case *v1.Node:
			w.nodes = append(w.nodes, obj)
		case *appsv1.ReplicaSet:
			if pod := replicas[obj.Name]; pod != nil {
				obj.Spec.Template = v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}
				w.sets = append(w.sets, obj)
			}
		}
	}
	return w
}

// uniquePod returns a pod of the mix with labels, selectors, an image and requests that no other has.
func (w workload) uniquePod(i int) *v1.Pod {
	name := fmt.Sprint("novel-", i)
	labels := map[string]string{"app": name}
	spec := w.sets[i%len(w.sets)].Spec.Template.Spec.DeepCopy()
	spec.Containers[0].Image = name
	spec.Containers[0].Resources.Requests[v1.ResourceMemory] = *resource.NewQuantity(64<<20+int64(i), resource.BinarySI)
	for _, constraint := range spec.TopologySpreadConstraints {
		constraint.LabelSelector.MatchLabels = labels
	}
	if a := spec.Affinity; a != nil && a.PodAffinity != nil {
		a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution[0].PodAffinityTerm.LabelSelector.MatchLabels = labels
	} else if a != nil {
		a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].LabelSelector.MatchLabels = labels
	}
	return &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}, Spec: *spec}
}
