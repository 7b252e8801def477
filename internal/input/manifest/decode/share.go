package decode

import (
	"reflect"

	"github.com/berth-sched/berth/internal/input/manifest/limits"
)

// sharedFields are decoded once for all the pods of a dump in which their text is the same, which saves most
// of the time and memory. Defaults are set in place afterwards, so a field belongs here only if its
// defaults depend on nothing outside it: a container's ports, for one, depend on hostNetwork.
var sharedFields = map[string][]string{
	"ObjectMeta":      {"labels", "annotations", "ownerReferences"},
	"PodSpec":         {"affinity", "tolerations", "topologySpreadConstraints", "nodeSelector", "securityContext", "imagePullSecrets"},
	"Container":       {"resources", "env", "envFrom", "command", "args", "livenessProbe", "readinessProbe", "startupProbe", "lifecycle", "securityContext"},
	"VolumeSource":    {"projected"},
	"ContainerStatus": {"resources", "allocatedResources", "user"},
	"PodStatus":       {"resources", "allocatedResources", "hostIPs"},
}

// shares reports whether a field is decoded once for all that have the same text. Manifests share their maps,
// which are costly to make: a chart repeats its labels and its selector in every object, and often within one.
func (d *Decoder) shares(f *fieldLayout) bool {
	if d.fromCluster {
		return d.isPod && f.shared
	}
	return f.typ.Kind() == reflect.Map && !d.KeepNulls
}

type sharedKey struct {
	typ         reflect.Type
	fromCluster bool // which bears on nulls and on defaults
	text        string
}

type sharedValue struct {
	value   reflect.Value
	entries int // what it counts for against the limit
}

// share is [Decoder.value] for a value that may have been decoded before.
func (d *Decoder) share(l *layout, v reflect.Value) {
	start := d.in.At
	raw := d.in.Skip()
	if known, ok := d.shared[sharedKey{l.typ, d.fromCluster, string(raw)}]; ok && d.entries+known.entries <= limits.Entries {
		v.Set(known.value)
		d.entries += known.entries
		return
	}
	d.in.At = start
	problems, entries := len(d.problems), d.entries
	if d.value(l, v); len(d.problems) > problems || problems >= limits.Errors/2 || d.entries > limits.Entries {
		return
	}
	if d.sharedBytes += len(raw) + 100; d.sharedBytes > maxSharedBytes {
		clear(d.shared)
		d.sharedBytes = 0
	}
	// A copy, because v is part of an object that the cache should not keep alive.
	known := reflect.New(l.typ).Elem()
	known.Set(v)
	d.shared[sharedKey{l.typ, d.fromCluster, string(raw)}] = sharedValue{known, d.entries - entries}
}
