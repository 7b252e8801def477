package simtest

import (
	"fmt"
	"slices"
	"strings"
)

// Nodes writes nodes of 4 cpu that are named after their zone: a1, a2 and so on.
func Nodes(zone string, count int) string {
	var documents []string
	for i := range count {
		documents = append(documents, fmt.Sprintf(`apiVersion: v1
kind: Node
metadata: {name: %[1]s%[2]d, labels: {kubernetes.io/hostname: %[1]s%[2]d, topology.kubernetes.io/zone: %[1]s}}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}`, zone, i+1))
	}
	return strings.Join(documents, "\n---\n")
}

// Workload writes a workload whose one container requests some cpu. The extra fields of its
// spec and of its pods' spec are in flow style.
func Workload(kind, name, cpu, spec, podSpec string) string {
	apiVersion, selector := "apps/v1", fmt.Sprintf("selector: {matchLabels: {app: %s}}", name)
	switch kind {
	case "Job":
		apiVersion, selector = "batch/v1", "restartPolicy: Never"
		podSpec, selector = Fields(selector, podSpec), ""
	case "ReplicationController":
		apiVersion, selector = "v1", ""
	}
	template := fmt.Sprintf("template: {metadata: {labels: {app: %s}}, spec: {%s}}", name, Fields(containers(cpu), podSpec))
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: {%s}", apiVersion, kind, name, Fields(selector, template, spec))
}

// Pod writes a bare pod, as Workload does a workload.
func Pod(name, cpu, spec string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: %[1]s, labels: {app: %[1]s}}\nspec: {%s}", name, Fields(containers(cpu), spec))
}

func containers(cpu string) string {
	return fmt.Sprintf(`containers: [{name: main, image: nginx, resources: {requests: {cpu: "%s"}}}]`, cpu)
}

// Fields joins the fields of a flow-style map, leaving out empty ones.
func Fields(fields ...string) string {
	return strings.Join(slices.DeleteFunc(fields, func(field string) bool { return field == "" }), ", ")
}

// Budget writes a PodDisruptionBudget for the pods of the workload of this name.
func Budget(app, demand string) string {
	return fmt.Sprintf("apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: %[1]s}\nspec: {selector: {matchLabels: {app: %[1]s}}, %s}", app, demand)
}

// Quota writes a ResourceQuota.
func Quota(hard string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: quota}\nspec: {hard: {%s}}", hard)
}

// StorageClass writes a default class, named disk, with this binding mode.
func StorageClass(mode string) string {
	return `apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: disk, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: disk.example.com
volumeBindingMode: ` + mode
}

// A field of a StatefulSet's spec, a PriorityClass, and more cpu than any of Nodes has.
const (
	ClaimTemplate = `volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]`
	UrgentClass   = "apiVersion: scheduling.k8s.io/v1\nkind: PriorityClass\nmetadata: {name: urgent}\nvalue: 1000"
	TooBig        = "9"
)
