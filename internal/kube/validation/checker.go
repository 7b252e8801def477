package validation

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// A checker collects everything that is wrong with one object.
type checker struct{ errs field.ErrorList }

func (c *checker) add(errs ...*field.Error) { c.errs = append(c.errs, errs...) }

func (c *checker) invalid(path *fieldPath, value any, why string) {
	c.add(field.Invalid(path.build(), value, why))
}

func (c *checker) forbidden(path *fieldPath, why string) { c.add(field.Forbidden(path.build(), why)) }

// require reports a missing value, and returns present.
func (c *checker) require(present bool, path *fieldPath, why string) bool {
	if !present {
		c.add(field.Required(path.build(), why))
	}
	return present
}

// format checks a string with one of apimachinery's format functions.
func (c *checker) format(value string, check func(string) []string, path *fieldPath) {
	for _, why := range check(value) {
		c.invalid(path, value, why)
	}
}

func (c *checker) optionalFormat(value string, check func(string) []string, path *fieldPath) {
	if value != "" {
		c.format(value, check, path)
	}
}

func (c *checker) requiredFormat(value string, check func(string) []string, path *fieldPath) {
	if c.require(value != "", path, "") {
		c.format(value, check, path)
	}
}

func (c *checker) unique(seen sets.Set[string], value string, path *fieldPath) {
	if seen.Has(value) {
		c.add(field.Duplicate(path.build(), value))
	}
	seen.Insert(value)
}

// atMost reports a list or a map with too many entries, and returns whether it has few enough.
func (c *checker) atMost(count, most int, path *fieldPath) bool {
	if count > most {
		c.add(field.TooMany(path.build(), count, most))
	}
	return count <= most
}

// noLongerThan is atMost for the bytes of a string.
func (c *checker) noLongerThan(value string, most int, path *fieldPath) bool {
	if len(value) > most {
		c.add(field.TooLong(path.build(), value, most))
	}
	return len(value) <= most
}

func (c *checker) nonNegative(value *int32, path *fieldPath) {
	if value != nil && *value < 0 {
		c.add(apivalidation.ValidateNonnegativeField(int64(*value), path.build())...)
	}
}

func (c *checker) immutable(updated, old any, path *fieldPath) {
	c.add(apivalidation.ValidateImmutableField(updated, old, path.build())...)
}

func (c *checker) labels(labels map[string]string, path *fieldPath) {
	if areLabels(labels) {
		return
	}
	for _, key := range keys(labels) {
		c.format(key, checkLabelKey, path)
		c.format(labels[key], checkLabelValue, path)
	}
}

func (c *checker) annotations(annotations map[string]string, path *fieldPath) {
	if !areAnnotations(annotations) {
		c.add(inOrder(apivalidation.ValidateAnnotations(annotations, path.build()))...)
	}
}

func (c *checker) selector(selector *metav1.LabelSelector, path *fieldPath) {
	if selector != nil && !isPlainSelector(selector) {
		c.add(inOrder(metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, path.build()))...)
	}
}

// inOrder sorts errors that apimachinery found by walking a map.
func inOrder(errs field.ErrorList) field.ErrorList {
	slices.SortStableFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	return errs
}

func oneOf[T ~string](c *checker, value T, path *fieldPath, allowed ...T) {
	if !slices.Contains(allowed, value) {
		c.add(field.NotSupported(path.build(), value, slices.Clone(allowed))) // With a copy, the caller's list can stay on the stack.
	}
}

func requiredOneOf[T ~string](c *checker, value T, path *fieldPath, allowed ...T) {
	if c.require(value != "", path, "") {
		oneOf(c, value, path, allowed...)
	}
}

func optionalOneOf[T ~string](c *checker, value *T, path *fieldPath, allowed ...T) {
	if value != nil {
		oneOf(c, *value, path, allowed...)
	}
}

// keys returns a map's keys sorted, so that errors come in a fixed order.
func keys[M ~map[K]V, K cmp.Ordered, V any](m M) []K {
	sorted := slices.AppendSeq(make([]K, 0, len(m)), maps.Keys(m))
	slices.Sort(sorted)
	return sorted
}

func amount(list v1.ResourceList, name v1.ResourceName) string {
	quantity := list[name]
	return quantity.String()
}
