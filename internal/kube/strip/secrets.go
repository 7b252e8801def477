package strip

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// Secrets returns a copy of an object that has no text but what kept.go lists.
func Secrets(obj kinds.Object) kinds.Object { return secrets(obj, keep) }

// secrets has a rule of their own for the disruption hints, on which the marks differ.
func secrets(obj kinds.Object, hints rule) kinds.Object {
	objectType, keepsHint := reflect.TypeOf(obj).Elem(), false
	stripped := editAsJSON(obj, func(tree object) {
		data := tree["data"]
		stripMembers(tree, objectType)
		if revision, ok := obj.(*appsv1.ControllerRevision); ok && holdsPodTemplate(revision) {
			tree["data"] = stripRevisionData(data)
		}
		keepsHint = stripHints(tree, hints)
	})
	if record, ok := obj.GetAnnotations()[v1.LastAppliedConfigAnnotation]; ok {
		// The merge needs its keys, to know which fields a new manifest removes.
		var manifest object
		if utiljson.Unmarshal([]byte(record), &manifest) == nil {
			stripMembers(manifest, objectType)
			keepsHint = stripHints(manifest, hints) || keepsHint
			stripped.GetAnnotations()[v1.LastAppliedConfigAnnotation] = string(marshal(manifest)) + "\n"
		} else {
			delete(stripped.GetAnnotations(), v1.LastAppliedConfigAnnotation)
		}
	}
	if applied, found := lastApplied(obj); found {
		stripped.SetManagedFields(applied.ManagedFields(kinds.Of(obj)))
	}
	switch {
	case keepsHint:
		mark(stripped, secretsMark, markV4)
	case kinds.Of(obj) == kinds.DeviceClass:
		mark(stripped, secretsMark, markV3)
	default:
		mark(stripped, secretsMark, markV2)
	}
	return stripped
}

type object = map[string]any

// editAsJSON returns an edited copy. Stripping works on JSON, so that the same rules reach the templates inside a
// ControllerRevision and inside kubectl's last-applied annotation.
func editAsJSON(obj kinds.Object, edit func(object)) kinds.Object {
	tree, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	edited := kinds.Of(obj).New()
	if err == nil {
		edit(tree)
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(tree, edited)
	}
	if err != nil {
		panic(fmt.Sprintf("an API object does not survive conversion: %v", err))
	}
	return edited
}

// holdsPodTemplate is false of an operator's revision, which holds whatever the operator likes.
func holdsPodTemplate(revision *appsv1.ControllerRevision) bool {
	owner := metav1.GetControllerOfNoCopy(revision)
	if owner == nil || owner.Kind != kinds.StatefulSet.Name && owner.Kind != kinds.DaemonSet.Name {
		return false
	}
	// Only a custom resource's group has a dot.
	return !strings.Contains(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group, ".")
}

// stripRevisionData keeps the shape in which the controllers write a template: a patch that replaces it.
func stripRevisionData(data any) any {
	patch, _ := data.(object)
	spec, _ := patch["spec"].(object)
	template, ok := spec["template"].(object)
	if !ok {
		return digestRawJSON(data)
	}
	stripMembers(template, reflect.TypeFor[v1.PodTemplateSpec]())
	template["$patch"] = "replace"
	return object{"spec": object{"template": template}}
}

// A rule strips the text of one field: a string, a list of strings or a map of them. It returns nil to drop the field.
type rule func(text any) any

func keep(text any) any { return text }

// digestAs replaces a string by its digest, and so each value of a map. A list gets one digest, which hides its length
// and is harder to guess than its words. The values in plain remain.
func digestAs(f form, plain ...string) rule {
	remains := func(value any) bool {
		text, ok := value.(string)
		return value == nil || ok && (text == "" || f.matches(text) || slices.Contains(plain, text))
	}
	return func(text any) any {
		switch text := text.(type) {
		case object:
			for key, value := range text {
				if !remains(value) {
					text[key] = f.write(value)
				}
			}
		case []any:
			if len(text) > 1 || len(text) == 1 && !remains(text[0]) {
				return []any{f.write(text)}
			}
		default:
			if !remains(text) {
				return f.write(text)
			}
		}
		return text
	}
}

var digestText = digestAs(plainForm)

// digestRawJSON replaces JSON of no known type, keys and all, by an object that holds its digest.
func digestRawJSON(value any) any {
	const key = "stripped"
	if o, ok := value.(object); value == nil || ok && len(o) == 1 && isDigest(o[key]) {
		return value
	}
	return object{key: digest(value)}
}

// stripMembers strips the JSON of a struct in place. What the struct has no field for is dropped.
func stripMembers(o object, t reflect.Type) {
	fields := fieldsOf(t)
	for name, value := range o {
		field, known := fields[name]
		if known && value != nil {
			value = field.strip(value)
			o[name], known = value, value != nil
		}
		if !known {
			delete(o, name)
		}
	}
}

// A field is a member of a struct that is not dropped.
type field struct {
	goType reflect.Type
	text   rule
}

var (
	rawJSONType     = reflect.TypeFor[runtime.RawExtension]()
	intOrStringType = reflect.TypeFor[intstr.IntOrString]()
	quantityType    = reflect.TypeFor[resource.Quantity]()
	timeType        = reflect.TypeFor[metav1.Time]()
)

// strip returns nil for a value that does not have the field's type, as may happen in JSON that no server has checked.
func (f field) strip(value any) any {
	t := f.goType
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return field{t.Elem(), f.text}.strip(value)
	case t == rawJSONType:
		return digestRawJSON(value)
	case t == quantityType, t == timeType:
		if json.Unmarshal(marshal(value), reflect.New(t).Interface()) != nil {
			return nil
		}
		return value
	case kind == reflect.Map, kind == reflect.Slice:
		return f.stripEntries(value)
	}
	switch value := value.(type) {
	case object:
		if t.Kind() == reflect.Struct {
			stripMembers(value, t)
			return value
		}
	case string:
		if t.Kind() == reflect.String || t == intOrStringType {
			return f.text(value)
		}
	case bool, int64, float64:
		if t.Kind() != reflect.String {
			return value
		}
	}
	return nil
}

func (f field) stripEntries(value any) any {
	entry := field{f.goType.Elem(), f.text}
	isText := entry.goType.Kind() == reflect.String
	if isText {
		entry.text = keep // The rule is for the whole.
	}
	switch entries := value.(type) {
	case object:
		for key, value := range entries {
			entries[key] = entry.strip(value)
		}
	case []any:
		for i, value := range entries {
			entries[i] = entry.strip(value)
		}
	default:
		return nil
	}
	if _, isMap := value.(object); isMap != (f.goType.Kind() == reflect.Map) {
		return nil
	}
	if isText {
		return f.text(value)
	}
	return value
}

var fieldsByType sync.Map

// fieldsOf returns the fields of a struct that are not dropped, by their names in JSON.
func fieldsOf(t reflect.Type) map[string]field {
	if fields, ok := fieldsByType.Load(t); ok {
		return fields.(map[string]field)
	}
	fields, row := map[string]field{}, kept()[t]
	for member := range t.Fields() {
		name, _, _ := strings.Cut(member.Tag.Get("json"), ",")
		text, listed := row.rules[name]
		switch {
		case name == "" && member.Anonymous:
			maps.Copy(fields, fieldsOf(member.Type))
		case !listed && !row.dropsTheRest:
			fields[name] = field{member.Type, digestText}
		case text != nil:
			fields[name] = field{member.Type, text}
		}
	}
	fieldsByType.Store(t, fields)
	return fields
}
