package manifest

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/text/suggest"
)

type typeMeta struct{ apiVersion, kind string }

// read takes the value of a top-level member, and keeps it if it is the apiVersion or the kind.
func (t *typeMeta) read(name string, c *cursor) {
	switch name {
	case "apiVersion":
		t.apiVersion = c.optionalString()
	case "kind":
		t.kind = c.optionalString()
	default:
		c.skip()
	}
}

func (t typeMeta) or(other typeMeta) typeMeta {
	return typeMeta{cmp.Or(t.apiVersion, other.apiVersion), cmp.Or(t.kind, other.kind)}
}

// mayBeList is false for the kinds that berth reads, in which "items" is a stray field. Anything
// else with items is a list to kubectl.
func (t typeMeta) mayBeList() bool { return kinds.Named(t.kind) == nil }

// ofItems returns the type of the items of a typed list, such as a PodList.
func (t typeMeta) ofItems() typeMeta {
	if kind, ok := strings.CutSuffix(t.kind, "List"); ok && kind != "" {
		return typeMeta{t.apiVersion, kind}
	}
	return typeMeta{}
}

func (t typeMeta) group() string {
	if group, _, ok := strings.Cut(t.apiVersion, "/"); ok {
		return group
	}
	return ""
}

// A header is what one pass over an object's top level tells about it.
type header struct {
	typeMeta
	namespace, name   string
	hasUID, hasStatus bool
	// hasBody is true if it has metadata or a spec, as a manifest has and a values file has not.
	hasBody bool
	items   int // the offset of the value of "items", or 0
}

func readHeader(c *cursor) (h header) {
	for c.open(); c.more(); {
		name := string(c.key())
		first := c.peek()
		switch name {
		case "items":
			h.items = c.at
		case "status":
			h.hasStatus = first == '{'
		case "metadata", "spec":
			h.hasBody = true
		}
		if name == "metadata" && first == '{' {
			h.readMetadata(c)
		} else {
			h.read(name, c)
		}
	}
	return h
}

func (h *header) readMetadata(c *cursor) {
	for c.open(); c.more(); {
		switch string(c.key()) {
		case "name":
			h.name = c.optionalString()
		case "namespace":
			h.namespace = c.optionalString()
		case "uid":
			h.hasUID = c.optionalString() != ""
		default:
			c.skip()
		}
	}
}

func (h header) isFact(kind *kinds.Kind) bool { return h.hasUID && (h.hasStatus || !kind.HasStatus) }

// removedIn gives the release that stopped serving an apiVersion for the kinds that berth reads.
var removedIn = map[string]string{
	"extensions/v1beta1": "1.16", "apps/v1beta1": "1.16", "apps/v1beta2": "1.16",
	"scheduling.k8s.io/v1beta1": "1.22", "policy/v1beta1": "1.25", "node.k8s.io/v1beta1": "1.25",
	"storage.k8s.io/v1beta1": "1.27 or earlier",
}

// identify returns the kind of an object. For one to skip it returns neither a kind nor a mistake.
func identify(h header) (*kinds.Kind, *problem) {
	kind := kinds.Named(h.kind)
	switch {
	case h.kind == "":
		return nil, &problem{field: "kind", message: "missing; every object needs one, such as Pod or Deployment"}
	case h.apiVersion == "" && kind != nil:
		return nil, &problem{field: "apiVersion", message: fmt.Sprintf("missing; for a %s it is %s", kind, kind.APIVersion)}
	case h.apiVersion == "":
		return nil, &problem{field: "apiVersion", message: "missing"}
	case kind != nil && h.apiVersion == kind.APIVersion:
		return kind, nil
	case isCustomGroup(h.group()):
		return nil, nil // Such as Knative's Service.
	case kind == nil:
		if meant := nearestKind(h.kind); meant != "" {
			return nil, &problem{field: "kind", message: fmt.Sprintf("unknown kind %q; did you mean %q?", h.kind, meant)}
		}
		return nil, nil
	case h.isFact(kind), kind == kinds.DeviceClass && strings.HasPrefix(h.apiVersion, kind.APIVersion+"beta"):
		// An older cluster's spelling of the same thing.
		return kind, nil
	case removedIn[h.apiVersion] != "":
		return nil, &problem{field: "apiVersion", message: fmt.Sprintf("%s was removed in Kubernetes %s; use %s", h.apiVersion, removedIn[h.apiVersion], kind.APIVersion)}
	}
	return nil, &problem{field: "apiVersion", message: fmt.Sprintf("there is no %s in %q; use %s", kind, h.apiVersion, kind.APIVersion)}
}

// isCustomGroup is true of a group that neither holds a kind that berth reads, nor is a slip for one.
func isCustomGroup(group string) bool {
	if !strings.Contains(group, ".") {
		return false // A custom resource's group must have a dot.
	}
	_, near := suggest.Nearest(group, readGroups)
	return !near || !strings.HasSuffix(group, ".io")
}

var readKinds, readGroups = func() (names, groups []string) {
	for _, kind := range kinds.All {
		names, groups = append(names, kind.Name), append(groups, kind.GroupVersionKind().Group)
	}
	return names, groups
}()

func nearestKind(word string) string {
	if kind := kinds.Lookup(word); kind != nil {
		return kind.Name
	}
	near, _ := suggest.Nearest(word, readKinds)
	return near
}

// podMakers make or scale pods without holding a pod template that makesPods would see.
var podMakers = []string{
	"CronJob", "HorizontalPodAutoscaler", "VerticalPodAutoscaler", "ScaledObject", "ScaledJob", "Rollout",
	"HelmRelease", "HelmChart", "Prometheus", "Alertmanager",
}

// makesPods guesses whether a skipped object would bring pods of its own.
func makesPods(kind string, text []byte) bool {
	if kind == "CustomResourceDefinition" || kind == "PodTemplate" || strings.HasSuffix(kind, "Policy") {
		return false
	}
	return slices.Contains(podMakers, kind) || bytes.Contains(text, []byte(`"containers"`)) && bytes.Contains(text, []byte(`"image"`))
}
