package simtest

import (
	"fmt"
	"strings"
)

// DeviceClass is a class, named gpu, of every device.
const DeviceClass = "{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {}}"

// DeviceSlice writes a node's pool, whose devices gpu-0, gpu-1 and so on each have some more fields.
func DeviceSlice(node string, count int, fields string) string {
	var devices []string
	for i := range count {
		devices = append(devices, "{"+Fields(fmt.Sprint("name: gpu-", i), fields)+"}")
	}
	return fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: %[1]s},
  spec: {driver: gpu.example.com, nodeName: %[1]s, pool: {name: %[1]s, generation: 1, resourceSliceCount: 1}, devices: [%s]}}`, node, strings.Join(devices, ", "))
}

// DeviceTemplate writes a ResourceClaimTemplate, named gpu, whose one request has some more fields.
func DeviceTemplate(fields string) string {
	return fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: gpu},
  spec: {spec: {devices: {requests: [{name: gpu, exactly: {%s}}]}}}}`, Fields("deviceClassName: gpu", fields))
}

// AllocatedClaim writes a cluster's own claim that has a node's gpu-0, for pods whose uids are their names.
// The fields are those that the request and its result both have.
func AllocatedClaim(name, node, fields string, pods ...string) string {
	var users []string
	for _, pod := range pods {
		users = append(users, fmt.Sprintf("{resource: pods, name: %[1]s, uid: %[1]s}", pod))
	}
	return fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: %[1]s, uid: %[1]s, finalizers: [resource.kubernetes.io/delete-protection]},
  spec: {devices: {requests: [{name: gpu, exactly: {%[3]s}}]}},
  status: {reservedFor: [%[5]s], allocation: {devices: {results: [{%[4]s}]},
    nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [%[2]s]}]}]}}}}`,
		name, node, Fields("deviceClassName: gpu", fields), Fields("request: gpu, driver: gpu.example.com, device: gpu-0, pool: "+node, fields), strings.Join(users, ", "))
}
