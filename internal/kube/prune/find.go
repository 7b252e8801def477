package prune

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
)

// A route is a field of a struct that the release does not keep, or that leads to one.
type route struct {
	index     int
	name      string // in JSON; "" for an embedded struct
	field     release.Field
	treatment release.Treatment
	// except is a value that every release keeps, or nil.
	except any
	below  []route
}

func (p *Pruner) routesOf(t reflect.Type) []route {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	routes, known := p.routes[t]
	if known || t.Kind() != reflect.Struct {
		return routes
	}
	for f := range t.Fields() {
		tag, tagged := f.Tag.Lookup("json")
		name, _, _ := strings.Cut(tag, ",")
		if !tagged || name == "status" || name == "metadata" {
			continue
		}
		r := route{index: f.Index[0], name: name, field: release.Field(t.Name() + "." + name), below: p.routesOf(f.Type)}
		if r.except = neutral[r.field]; r.field == "PodSpec.initContainers" {
			r.below = exceptSidecars(r.below)
		}
		if !slices.Contains(p.kept, r.field) {
			r.treatment = p.release.Treats(r.field)
		}
		if r.treatment != release.Kept || len(r.below) > 0 {
			routes = append(routes, r)
		}
	}
	p.routes[t] = routes
	return routes
}

func exceptSidecars(ofContainer []route) []route {
	routes := slices.Clone(ofContainer)
	for i := range routes {
		if routes[i].field == restartPolicy {
			routes[i].except = v1.ContainerRestartPolicyAlways
		}
	}
	return routes
}

// find returns an object's losses, and shows each one's value to visit, unless that is nil.
func (p *Pruner) find(obj kinds.Object, visit func(release.Field, reflect.Value)) []Loss {
	losses := follow(p.routesOf(reflect.TypeOf(obj)), reflect.ValueOf(obj), visit)
	for i := range losses {
		losses[i].Path = strings.TrimPrefix(losses[i].Path, ".")
	}
	return losses
}

// follow writes the paths on its way back, so that an object without losses costs no allocation.
func follow(routes []route, value reflect.Value, visit func(release.Field, reflect.Value)) (losses []Loss) {
	if len(routes) == 0 {
		return nil
	}
	switch value.Kind() {
	case reflect.Pointer:
		if !value.IsNil() {
			return follow(routes, value.Elem(), visit)
		}
	case reflect.Slice:
		for i := range value.Len() {
			for _, l := range follow(routes, value.Index(i), visit) {
				l.Path = fmt.Sprintf("[%d]%s", i, l.Path)
				losses = append(losses, l)
			}
		}
	case reflect.Map:
		return followEntries(routes, value, visit)
	default:
		for i := range routes {
			losses = append(losses, routes[i].take(value.Field(routes[i].index), visit)...)
		}
	}
	return losses
}

// followEntries works on a copy of each entry of a map, since none can be changed in place.
func followEntries(routes []route, entries reflect.Value, visit func(release.Field, reflect.Value)) (losses []Loss) {
	if entries.Len() == 0 {
		return nil
	}
	entry := reflect.New(entries.Type().Elem()).Elem()
	for at := entries.MapRange(); at.Next(); {
		entry.SetIterValue(at)
		found := follow(routes, entry, visit)
		for _, l := range found {
			l.Path = "." + at.Key().String() + l.Path
			losses = append(losses, l)
		}
		if visit != nil && len(found) > 0 {
			entries.SetMapIndex(at.Key(), entry)
		}
	}
	slices.SortFunc(losses, func(a, b Loss) int { return strings.Compare(a.Path, b.Path) })
	return losses
}

func (r *route) take(value reflect.Value, visit func(release.Field, reflect.Value)) (losses []Loss) {
	// What a server does not know it does not look into, but it reads the inside of a field before it drops it.
	if r.treatment != release.Unknown {
		losses = follow(r.below, value, visit)
	}
	if r.treatment != release.Kept && r.isUsed(value) {
		if losses = append(losses, Loss{Field: r.field, Treatment: r.treatment}); visit != nil {
			visit(r.field, value)
		}
	}
	if r.name != "" {
		for i := range losses {
			losses[i].Path = "." + r.name + losses[i].Path
		}
	}
	return losses
}

func (r *route) isUsed(value reflect.Value) bool {
	if (value.Kind() == reflect.Slice || value.Kind() == reflect.Map) && r.treatment != release.Unknown {
		return value.Len() > 0
	}
	return !value.IsZero() && (r.except == nil || value.Elem().Interface() != r.except)
}
