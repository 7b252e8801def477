package manifest

import (
	"errors"
	"fmt"
	"strings"

	"github.com/berth-sched/berth/internal/input/manifest/decode"
	"github.com/berth-sched/berth/internal/input/manifest/jsoncursor"
	"github.com/berth-sched/berth/internal/input/manifest/split"
	"github.com/berth-sched/berth/internal/kube/karpenter"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/text/suggest"
)

// A header is what one pass over an object's top level tells about it.
type header struct {
	split.TypeMeta
	namespace, name   string
	hasUID, hasStatus bool
	// hasBody is true if it has metadata or a spec, as a manifest has and a values file has not.
	hasBody bool
	items   int // the offset of the value of "items", or 0
}

func readHeader(c *jsoncursor.Cursor) (h header) {
	for c.Open(); c.More(); {
		name := string(c.Key())
		first := c.Peek()
		switch name {
		case "items":
			h.items = c.At
		case "status":
			h.hasStatus = first == '{'
		case "metadata", "spec":
			h.hasBody = true
		}
		if name == "metadata" && first == '{' {
			h.readMetadata(c)
		} else {
			h.ReadMember(name, c)
		}
	}
	return h
}

func (h *header) readMetadata(c *jsoncursor.Cursor) {
	for c.Open(); c.More(); {
		switch string(c.Key()) {
		case "name":
			h.name = c.OptionalString()
		case "namespace":
			h.namespace = c.OptionalString()
		case "uid":
			h.hasUID = c.OptionalString() != ""
		default:
			c.Skip()
		}
	}
}

// isFact asks for no status of a custom resource, which has none until its controller writes one.
func (h header) isFact(kind *kinds.Kind) bool {
	return h.hasUID && (h.hasStatus || !kind.HasStatus || kind.Custom)
}

// removedIn gives the release that stopped serving an apiVersion for the kinds that berth reads.
var removedIn = map[string]string{
	"extensions/v1beta1": "1.16", "apps/v1beta1": "1.16", "apps/v1beta2": "1.16",
	"scheduling.k8s.io/v1beta1": "1.22", "policy/v1beta1": "1.25", "node.k8s.io/v1beta1": "1.25",
	"storage.k8s.io/v1beta1": "1.27 or earlier",
}

// identify returns the kind of an object. For one to skip it returns neither a kind nor a mistake.
func identify(h header) (*kinds.Kind, *decode.Problem) {
	kind := kinds.Named(h.Kind)
	switch {
	case h.Kind == "":
		return nil, &decode.Problem{Field: "kind", Err: errors.New("missing; every object needs one, such as Pod or Deployment")}
	case h.APIVersion == "" && kind != nil:
		return nil, &decode.Problem{Field: "apiVersion", Err: fmt.Errorf("missing; for a %s it is %s", kind, kind.APIVersion)}
	case h.APIVersion == "":
		return nil, &decode.Problem{Field: "apiVersion", Err: errors.New("missing")}
	case kind != nil && h.APIVersion == kind.APIVersion:
		return kind, nil
	case kind == kinds.NodePool && isEarlierKarpenter(h.APIVersion):
		return nil, nil
	case kind != nil && kind.Custom && h.Group() == kind.GroupVersionKind().Group && !h.hasUID:
		// A version that never was, which the last line reports.
	case isCustomGroup(h.Group()):
		return nil, nil // Such as Knative's Service.
	case kind == nil:
		if meant := nearestKind(h.Kind); meant != "" {
			return nil, &decode.Problem{Field: "kind", Err: fmt.Errorf("unknown kind %q; did you mean %q?", h.Kind, meant)}
		}
		return nil, nil
	case h.isFact(kind):
		// An older cluster's version of the same kind.
		return kind, nil
	case removedIn[h.APIVersion] != "":
		return nil, &decode.Problem{Field: "apiVersion", Err: fmt.Errorf("%s was removed in Kubernetes %s; use %s", h.APIVersion, removedIn[h.APIVersion], kind.APIVersion)}
	}
	return nil, &decode.Problem{Field: "apiVersion", Err: fmt.Errorf("there is no %s in %q; use %s", kind, h.APIVersion, kind.APIVersion)}
}

func isEarlierKarpenter(apiVersion string) bool { return apiVersion == karpenter.APIVersion+"beta1" }

// isCustomGroup is true of a group that neither holds a kind that berth reads, nor is a misspelling of one.
func isCustomGroup(group string) bool {
	if !strings.Contains(group, ".") {
		return false // A custom resource's group must have a dot.
	}
	_, near := suggest.Nearest(group, readGroups)
	return !near || !strings.HasSuffix(group, ".io")
}

var readKinds, readGroups = func() (names, groups []string) {
	for _, kind := range kinds.All {
		// A custom resource's group has other kinds, and other groups have its name.
		if !kind.Custom {
			names, groups = append(names, kind.Name), append(groups, kind.GroupVersionKind().Group)
		}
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
