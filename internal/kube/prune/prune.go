// Package prune takes out of an object the fields that the API server of one release would not store.
package prune

import (
	"reflect"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
)

// A Loss is a field that an object has, and that the server would not store.
type Loss struct {
	Field     release.Field
	Treatment release.Treatment
	// Path leads to it in the object, as in spec.containers[0].resizePolicy.
	Path string
}

// A Pruner prunes for one release. It is not safe for concurrent use.
type Pruner struct {
	release release.Release
	kept    []release.Field
	routes  map[reflect.Type][]route
}

// New returns a Pruner.
func New(r release.Release) *Pruner { return &Pruner{release: r, routes: map[reflect.Type][]route{}} }

// Keep has a field be kept, whatever the release would do.
func (p *Pruner) Keep(f release.Field) {
	p.kept = append(p.kept, f)
	clear(p.routes)
}

// Losses returns what Prune would, and changes nothing.
func (p *Pruner) Losses(obj kinds.Object) []Loss { return p.find(obj, nil) }

// Prune returns the object's losses, and takes them out. It changes nothing that the object shares with others.
// old is the stored object or nil. As on a real server, a field that the stored object uses stays.
func (p *Pruner) Prune(obj, old kinds.Object) []Loss {
	losses := p.find(obj, nil)
	if len(losses) > 0 && old != nil {
		for _, used := range p.find(old, nil) {
			losses = slices.DeleteFunc(losses, func(l Loss) bool { return l.Field == used.Field })
		}
	}
	if len(losses) == 0 {
		return nil
	}
	lost := func(f release.Field) bool {
		return slices.ContainsFunc(losses, func(l Loss) bool { return l.Field == f })
	}
	reflect.ValueOf(obj).Elem().Set(reflect.ValueOf(obj.DeepCopyObject()).Elem())
	if lost(imageVolume) {
		dropImageVolumes(kinds.PodSpec(obj))
	}
	p.find(obj, func(f release.Field, value reflect.Value) {
		switch {
		case !lost(f) || p.release.Treats(f) == release.Forbidden:
		case f == procMount:
			value.Set(reflect.ValueOf(new(v1.DefaultProcMount)))
		default:
			value.SetZero()
		}
	})
	if lost(stopSignal) {
		dropEmptyLifecycles(kinds.PodSpec(obj))
	}
	return losses
}

// The fields that are not simply used or not.
const (
	imageVolume    release.Field = "VolumeSource.image"
	stopSignal     release.Field = "Lifecycle.stopSignal"
	procMount      release.Field = "SecurityContext.procMount"
	restartPolicy  release.Field = "Container.restartPolicy"
	maxUnavailable release.Field = "RollingUpdateStatefulSetStrategy.maxUnavailable"
)

// neutral has the values that ask for nothing, of the fields that may have one without the user's doing.
var neutral = map[release.Field]any{procMount: v1.DefaultProcMount, maxUnavailable: intstr.FromInt32(1)}

func dropEmptyLifecycles(spec *v1.PodSpec) {
	for c := range kube.Containers(spec) {
		if c.Lifecycle != nil && *c.Lifecycle == (v1.Lifecycle{}) {
			c.Lifecycle = nil
		}
	}
}

// dropImageVolumes drops each whole, and its mounts too.
func dropImageVolumes(spec *v1.PodSpec) {
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(volume v1.Volume) bool {
		if volume.Image == nil {
			return false
		}
		for c := range kube.Containers(spec) {
			c.VolumeMounts = slices.DeleteFunc(c.VolumeMounts, func(m v1.VolumeMount) bool { return m.Name == volume.Name })
		}
		return true
	})
}
