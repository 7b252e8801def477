package validation

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var (
	metadataPath = field.NewPath("metadata")
	specPath     = field.NewPath("spec")
	statusPath   = field.NewPath("status")
	templatePath = specPath.Child("template")
)

// A checker collects everything that is wrong with one object.
type checker struct{ errs field.ErrorList }

func (c *checker) add(errs ...*field.Error) { c.errs = append(c.errs, errs...) }

func (c *checker) invalid(path *field.Path, value any, why string) {
	c.add(field.Invalid(path, value, why))
}

func (c *checker) forbidden(path *field.Path, why string) { c.add(field.Forbidden(path, why)) }

// require reports a missing value, and returns present.
func (c *checker) require(present bool, path *field.Path, why string) bool {
	if !present {
		c.add(field.Required(path, why))
	}
	return present
}

// format checks a string with one of apimachinery's format functions.
func (c *checker) format(value string, check func(string) []string, path *field.Path) {
	for _, why := range check(value) {
		c.invalid(path, value, why)
	}
}

func (c *checker) optionalFormat(value string, check func(string) []string, path *field.Path) {
	if value != "" {
		c.format(value, check, path)
	}
}

func (c *checker) requiredFormat(value string, check func(string) []string, path *field.Path) {
	if c.require(value != "", path, "") {
		c.format(value, check, path)
	}
}

func (c *checker) unique(seen sets.Set[string], value string, path *field.Path) {
	if seen.Has(value) {
		c.add(field.Duplicate(path, value))
	}
	seen.Insert(value)
}

func (c *checker) nonNegative(value *int32, path *field.Path) {
	if value != nil {
		c.add(apivalidation.ValidateNonnegativeField(int64(*value), path)...)
	}
}

func (c *checker) immutable(updated, old any, path *field.Path) {
	c.add(apivalidation.ValidateImmutableField(updated, old, path)...)
}

func (c *checker) labels(labels map[string]string, path *field.Path) {
	for _, key := range keys(labels) {
		c.format(key, content.IsLabelKey, path)
		c.format(labels[key], content.IsLabelValue, path)
	}
}

func (c *checker) annotations(annotations map[string]string, path *field.Path) {
	c.add(inOrder(apivalidation.ValidateAnnotations(annotations, path))...)
}

func (c *checker) selector(selector *metav1.LabelSelector, path *field.Path) {
	c.add(inOrder(metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, path))...)
}

// inOrder sorts errors that apimachinery found by walking a map.
func inOrder(errs field.ErrorList) field.ErrorList {
	slices.SortStableFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	return errs
}

func oneOf[T ~string](c *checker, value T, path *field.Path, allowed ...T) {
	if !slices.Contains(allowed, value) {
		c.add(field.NotSupported(path, value, allowed))
	}
}

func requiredOneOf[T ~string](c *checker, value T, path *field.Path, allowed ...T) {
	if c.require(value != "", path, "") {
		oneOf(c, value, path, allowed...)
	}
}

func optionalOneOf[T ~string](c *checker, value *T, path *field.Path, allowed ...T) {
	if value != nil {
		oneOf(c, *value, path, allowed...)
	}
}

// keys returns a map's keys sorted, so that errors come in a fixed order.
func keys[M ~map[K]V, K cmp.Ordered, V any](m M) []K {
	return slices.Sorted(maps.Keys(m))
}

func amount(list v1.ResourceList, name v1.ResourceName) string {
	quantity := list[name]
	return quantity.String()
}
