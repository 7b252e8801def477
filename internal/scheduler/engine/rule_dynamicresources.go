package engine

import (
	"fmt"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
)

// DynamicResources allocates devices upstream. The engine does not, and only finds the pods that would need it to.
const DynamicResources = "DynamicResources"

var dynamicResourcesRule = rule{
	name:        DynamicResources,
	points:      PreEnqueue | PreFilter | Filter | PostFilter | Score | Reserve | PreBind | PodGroupPostFilter,
	podFields:   []*podField{&requestsField},
	watches:     []*watch{watching(setDeviceClass)},
	unsupported: needsDeviceClass,
}

func setDeviceClass(e *Engine, obj *resourcev1.DeviceClass, exists bool) {
	store(e.deviceClasses, obj.Name, orNil(obj, exists))
	e.outdateAttempts(&e.triggers.cluster)
}

// needsDeviceClass says why a pod is unsupported if a DeviceClass provides one of its resources.
func needsDeviceClass(a *attempt) string {
	e, s := a.engine, a.shape
	var resource, class string
	note := func(r, c string) {
		if resource == "" || r < resource || r == resource && c < class {
			resource, class = r, c
		}
	}
	for id := firstScalar; int(id) < len(s.requests.asked); id++ {
		if s.requests.asked[id] == 0 {
			continue
		}
		name := string(e.resources.names[id])
		if implicit, ok := strings.CutPrefix(name, resourcev1.ResourceDeviceClassPrefix); ok {
			note(name, implicit)
		}
		for _, c := range e.deviceClasses {
			if provided := c.Spec.ExtendedResourceName; provided != nil && *provided == name {
				note(name, c.Name)
			}
		}
	}
	if resource == "" {
		return ""
	}
	return fmt.Sprintf("the pod requests %s, which the DeviceClass %q provides, and berth does not allocate devices", resource, class)
}
