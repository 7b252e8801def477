package decode

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/berth-sched/berth/internal/input/manifest/advice"
	"github.com/berth-sched/berth/internal/text/suggest"
)

// A strayField is a field that its parent does not have.
type strayField struct {
	name  string
	first byte // of its value's JSON
}

// A place is the path from a struct to one below it.
type place []string

// usualParents are the fields that most manifests have, and under which most of their lines stand.
var usualParents = []string{"metadata", "spec", "template", "containers", "resources", "volumeMounts"}

// What a step to a usual parent, and to any other, adds to a place's rarity; and the rarity past which a place is no guess.
const usualStep, rareStep, maxRarity = 1, 3, 9

// rarity is lower for a likelier place.
func (p place) rarity() (rarity int) {
	for _, step := range p {
		if slices.Contains(usualParents, step) {
			rarity += usualStep
		} else {
			rarity += rareStep
		}
	}
	return rarity
}

// adviceOnField guesses what was meant by the unknown field at the end of path: a field of another spelling, or this
// field under another parent. previous is the known field before it, and first is the first byte of its value.
func adviceOnField(path []pathEntry, previous string, first byte) string {
	here, above := path[len(path)-1], path[:len(path)-1]
	stray, parent := strayField{string(here.name), first}, here.parent
	if hint := advice.OnPlaceholder(stray.name); hint != "" {
		return hint
	}
	respelt := suggest.AfterSemicolon(stray.name, parent.names)
	if slices.ContainsFunc(parent.names, func(known string) bool { return strings.EqualFold(known, stray.name) }) {
		return respelt
	}

	// A line that is indented too little was most likely meant for the field just above it.
	places := parent.placesOf(stray, nil)
	if i := slices.IndexFunc(places, func(p place) bool { return p[0] == previous }); i >= 0 && places[i].rarity() < places[0].rarity()+rareStep {
		return belongsUnder(above, places[i]) + ", so indent it further"
	}
	for i, ancestor := range slices.Backward(above) {
		switch {
		case ancestor.parent == nil || !ancestor.parent.takes(stray):
		case i == 0:
			return "; it belongs at the top level, with no indentation"
		default:
			return belongsUnder(above[:i], nil) + ", so indent it less"
		}
	}
	if respelt != "" {
		return respelt
	}
	if len(places) > 0 {
		return belongsUnder(above, places[0]) + ", so indent it further"
	}

	// It may have landed under the wrong neighbour, as a pod's field does under the template's metadata.
	for i, ancestor := range slices.Backward(above) {
		if ancestor.parent == nil {
			continue
		}
		if places := ancestor.parent.placesOf(stray, nil); len(places) > 0 && places[0].rarity() == usualStep*len(places[0]) {
			return belongsUnder(above[:i], places[0])
		}
	}
	return ""
}

func belongsUnder(above []pathEntry, below place) string {
	return "; it belongs under " + strings.Trim(formatPath(above)+"."+strings.Join(below, "."), ".")
}

// placesOf lists the places below a struct that take a field, the likeliest first. path has led to the struct.
func (l *layout) placesOf(stray strayField, path place) (places []place) {
	for _, step := range l.names {
		inner, below := l.fields[step].innerStruct(), append(slices.Clip(path), step)
		if inner == nil || step == "status" || below.rarity() > maxRarity {
			continue
		}
		if inner.takes(stray) {
			places = append(places, below)
		}
		places = append(places, inner.placesOf(stray, below)...)
	}
	slices.SortStableFunc(places, func(a, b place) int { return cmp.Compare(a.rarity(), b.rarity()) })
	return places
}

// takes reports whether a struct has a field of this name for this sort of value. A volume has an image
// as a container does, but there it is a mapping.
func (l *layout) takes(stray strayField) bool {
	field := l.fields[stray.name]
	if field == nil {
		return false
	}
	value := field.layout
	for value.parse == nil && value.typ.Kind() == reflect.Pointer {
		value = value.elem
	}
	kind := value.typ.Kind()
	nested := kind == reflect.Struct || kind == reflect.Map || kind == reflect.Slice
	// A list for a mapping, or the other way round, is a slip of its own that says nothing of the place.
	return value.parse != nil || stray.first == 'n' || nested == (stray.first == '{' || stray.first == '[')
}
