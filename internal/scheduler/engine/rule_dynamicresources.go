package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-sched/berth/internal/kube/release"
)

// DynamicResources allocates devices upstream. The engine does not, and only finds the pods that would need it to.
const DynamicResources = "DynamicResources"

var dynamicResourcesRule = rule{
	name:        DynamicResources,
	points:      PreEnqueue | PreFilter | Filter | PostFilter | Score | Reserve | PreBind | PodGroupPostFilter,
	onlyWith:    []release.Behaviour{release.DynamicResources},
	defaults:    func(p *Profile) { p.DeviceBindingTimeout = 10 * time.Minute },
	podFields:   []*podField{&requestsField},
	watches:     []*watch{watching(setDeviceClass)},
	unsupported: needsDeviceClass,
}

func setDeviceClass(e *Engine, obj *resourcev1.DeviceClass, exists bool) {
	store(e.deviceClasses, obj.Name, orNil(obj, exists))
	e.outdateAttempts(&e.triggers.cluster)
}

var claimsRemark = []string{"no new claims to deallocate"}

// remarkOnClaims adds what the plugin says of a pod that has no resource claims and fits nowhere.
func (a *attempt) remarkOnClaims(f *failure) {
	switch at := slices.Index(a.profile.postFilters, DynamicResources); {
	case at < 0 || !a.engine.release.Has(release.ClaimsRemark):
	case at == 0:
		f.remarksBefore = claimsRemark
	default:
		f.remarksAfter = claimsRemark
	}
}

// needsDeviceClass says why a pod is unsupported if a DeviceClass provides one of its resources.
func needsDeviceClass(a *attempt) string {
	e, s := a.engine, a.shape
	if !e.release.Has(release.DeviceClassResources) {
		return ""
	}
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
