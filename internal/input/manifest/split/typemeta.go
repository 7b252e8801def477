package split

import (
	"cmp"
	"strings"

	"github.com/berth-sched/berth/internal/input/manifest/jsoncursor"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// TypeMeta is the type that a document or a list states.
type TypeMeta struct{ APIVersion, Kind string }

// ReadMember takes the value of a top-level member, and keeps it if it is the apiVersion or the kind.
func (t *TypeMeta) ReadMember(name string, c *jsoncursor.Cursor) {
	switch name {
	case "apiVersion":
		t.APIVersion = c.OptionalString()
	case "kind":
		t.Kind = c.OptionalString()
	default:
		c.Skip()
	}
}

// Or fills in from other what t lacks.
func (t TypeMeta) Or(other TypeMeta) TypeMeta {
	return TypeMeta{cmp.Or(t.APIVersion, other.APIVersion), cmp.Or(t.Kind, other.Kind)}
}

// MayBeList is false for the kinds that berth reads, in which "items" is a stray field. Anything
// else with items is a list to kubectl.
func (t TypeMeta) MayBeList() bool { return kinds.Named(t.Kind) == nil }

// OfItems returns the type of the items of a typed list, such as a PodList.
func (t TypeMeta) OfItems() TypeMeta {
	if kind, ok := strings.CutSuffix(t.Kind, "List"); ok && kind != "" {
		return TypeMeta{t.APIVersion, kind}
	}
	return TypeMeta{}
}

// Group returns the API group.
func (t TypeMeta) Group() string {
	if group, _, ok := strings.Cut(t.APIVersion, "/"); ok {
		return group
	}
	return ""
}
