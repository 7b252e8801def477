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

// listedMark names the recent kinds of which a snapshot or a saved plan has every object, so that to have none of one means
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
