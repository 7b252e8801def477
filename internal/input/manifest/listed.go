package manifest

import (
	"iter"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// listedMark names the recent kinds and autoscalers of which a snapshot or a saved plan has every object, so that to have none of one means
// something. Older files and other dumps lack it. It is on each Node, for the reasons that releaseMark is.
const listedMark = "berth.dev/listed"

// WithListed returns the objects with those kinds recorded in copies of the nodes.
func WithListed(objects iter.Seq[kinds.Object], listed []*kinds.Kind) iter.Seq[kinds.Object] {
	names := make([]string, len(listed))
	for i, kind := range listed {
		names[i] = kind.Resource
	}
	return withNodeMark(objects, listedMark, strings.Join(names, ","))
}

func withNodeMark(objects iter.Seq[kinds.Object], mark, value string) iter.Seq[kinds.Object] {
	return func(yield func(kinds.Object) bool) {
		for obj := range objects {
			if node, isNode := obj.(*v1.Node); isNode {
				node = new(*node)
				node.Annotations = labels.Merge(node.Annotations, labels.Set{mark: value})
				obj = node
			}
			if !yield(obj) {
				return
			}
		}
	}
}

// takeNodeMark takes a mark off a node, so that it does not travel on to a cluster or a file of which it is not true.
func takeNodeMark(node *v1.Node, mark string) (value string, marked bool) {
	if value, marked = node.Annotations[mark]; marked {
		node.Annotations = maps.Clone(node.Annotations)
		if delete(node.Annotations, mark); len(node.Annotations) == 0 {
			node.Annotations = nil
		}
	}
	return value, marked
}

func noteListed(o *Object, node *v1.Node) {
	names, marked := takeNodeMark(node, listedMark)
	if !marked {
		return
	}
	o.Listed = []*kinds.Kind{}
	for name := range strings.SplitSeq(names, ",") {
		if at := slices.IndexFunc(kinds.All, func(kind *kinds.Kind) bool { return kind.Resource == name }); at >= 0 {
			o.Listed = append(o.Listed, kinds.All[at])
		}
	}
}

// ListedAutoscalers returns the autoscaler kinds of which the inputs have every object. Manifests alone are all that there
// is. A snapshot records what it listed, and in any dump one object shows that its kind was asked for.
func ListedAutoscalers(inputs []*Object) []*kinds.Kind {
	return slices.DeleteFunc(slices.Clone(kinds.All), func(kind *kinds.Kind) bool {
		if !kind.Autoscaler {
			return true
		}
		isDump, recorded, denied := false, false, false
		for _, o := range inputs {
			if o.Fact && o.Kind == kind {
				return false
			}
			isDump = isDump || o.Fact && (o.Kind == kinds.Node || o.Kind == kinds.Pod)
			if o.Listed != nil {
				recorded, denied = true, denied || !slices.Contains(o.Listed, kind)
			}
		}
		return denied || isDump && !recorded
	})
}
