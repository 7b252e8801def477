package randomcluster

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A VariantSubject is also shown pods that differ from another in one field only.
// They need not be valid, so they are of no use for a comparison with kube-scheduler.
type VariantSubject interface {
	Subject
	// DecideVariant follows Decide for the original. The variant is not in the cluster, and is reused after the call.
	DecideVariant(original, variant *corev1.Pod, field string)
}

// variants changes each field of a pod in turn, to a value that it has in some other generated pod.
// It finds the fields by reflection, so a rule's generator need not list them.
type variants struct {
	random  *rand.Rand
	subject VariantSubject
	// values holds what has been seen in each field, by a path without indexes.
	values map[string][]reflect.Value
}

// newVariants takes the generator by value and gives it other random numbers, so that the run is the same for any subject.
func newVariants(g generator, subject VariantSubject) *variants {
	g.Rand, g.density = rand.New(rand.NewPCG(g.Seed, 2)), 1
	v := &variants{random: g.Rand, subject: subject, values: map[string][]reflect.Value{}}
	for range 12 {
		pod := pick(&g, g.templates...).pod.DeepCopy()
		pod.Spec = g.podSpec(pod)
		walk(reflect.ValueOf(pod).Elem(), "pod", v.remember)
	}
	return v
}

func (v *variants) remember(field reflect.Value, path string) {
	if !field.IsZero() {
		v.values[path] = append(v.values[path], field)
	}
}

func (v *variants) sometimesTry(original *corev1.Pod) {
	if v.random.IntN(12) > 0 {
		return
	}
	walk(reflect.ValueOf(original.DeepCopy()).Elem(), "pod", v.remember)
	variant := original.DeepCopy()
	walk(reflect.ValueOf(variant).Elem(), "pod", func(field reflect.Value, path string) {
		for _, other := range v.alternatives(field, path) {
			if before := field.Interface(); !reflect.DeepEqual(before, other.Interface()) {
				field.Set(other)
				v.subject.DecideVariant(original, variant, path)
				field.Set(reflect.ValueOf(before))
			}
		}
	})
}

// alternatives returns the zero value and one that has been seen. For a map it adds
// two that differ from it in one entry: one in the key, and one in the value.
func (v *variants) alternatives(field reflect.Value, path string) []reflect.Value {
	seen := v.values[path]
	if len(seen) == 0 {
		return nil
	}
	other := seen[v.random.IntN(len(seen))]
	alternatives := []reflect.Value{other, reflect.Zero(field.Type())}
	if field.Kind() != reflect.Map || field.Len() == 0 || other.Len() == 0 {
		return alternatives
	}
	key, otherKey := v.someKey(field), v.someKey(other)
	rekeyed, revalued := cloneMap(field), cloneMap(field)
	rekeyed.SetMapIndex(key, reflect.Value{})
	rekeyed.SetMapIndex(otherKey, field.MapIndex(key))
	revalued.SetMapIndex(key, other.MapIndex(otherKey))
	return append(alternatives, rekeyed, revalued)
}

func (v *variants) someKey(m reflect.Value) reflect.Value {
	keys := m.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	return keys[v.random.IntN(len(keys))]
}

func cloneMap(m reflect.Value) reflect.Value {
	clone := reflect.MakeMap(m.Type())
	for key, value := range m.Seq2() {
		clone.SetMapIndex(key, value)
	}
	return clone
}

// walk visits every field under a value, and every item of its lists. Of structs it visits only two whole:
// a time, and a volume's source, since a volume with two sources is read by chance as either.
func walk(value reflect.Value, path string, visit func(field reflect.Value, path string)) {
	t := value.Type()
	if t.Kind() == reflect.Struct && t != reflect.TypeFor[metav1.Time]() && t != reflect.TypeFor[corev1.VolumeSource]() {
		for i := range t.NumField() {
			walk(value.Field(i), path+"."+t.Field(i).Name, visit)
		}
		return
	}
	visit(value, path)
	switch {
	case t.Kind() == reflect.Pointer && !value.IsNil():
		walk(value.Elem(), path+"*", visit)
	case t.Kind() == reflect.Slice:
		for i := range value.Len() {
			walk(value.Index(i), path+"[]", visit)
		}
	}
}
