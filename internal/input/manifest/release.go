package manifest

import (
	"fmt"
	"iter"
	"maps"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
)

// releaseMark records a cluster's release in a snapshot or a saved plan. It is on each Node, since
// a List has no annotations, and since a file that was filtered or joined to another still has nodes.
const releaseMark = "berth.dev/kubernetes-version"

// WithRelease returns the objects with the release recorded in copies of the nodes, unless it is zero.
func WithRelease(objects iter.Seq[kinds.Object], number release.Number) iter.Seq[kinds.Object] {
	return func(yield func(kinds.Object) bool) {
		for obj := range objects {
			if node, isNode := obj.(*v1.Node); isNode && !number.IsZero() {
				node = new(*node)
				node.Annotations = labels.Merge(node.Annotations, labels.Set{releaseMark: number.String()})
				obj = node
			}
			if !yield(obj) {
				return
			}
		}
	}
}

// noteRelease takes the mark off a node, so that it does not travel on to a cluster of another release.
func (c *collector) noteRelease(o *Object, node *v1.Node) {
	keepNewer := func(kept *release.Number, n release.Number) {
		if n.Compare(*kept) > 0 {
			*kept = n
		}
	}
	// No kubelet is newer than its API server, so the newest comes closest. A virtual one may report any text.
	if kubelet := node.Status.NodeInfo.KubeletVersion; kubelet != c.lastKubelet {
		number, _ := release.ParseNumber(kubelet)
		keepNewer(&c.kubelets, number)
		c.lastKubelet = kubelet
	}
	text, marked := node.Annotations[releaseMark]
	if !marked {
		return
	}
	number, err := release.ParseNumber(text)
	if err != nil {
		c.warn(warning{Error{o.Source, o.String(), fmt.Sprintf("metadata.annotations[%s]", releaseMark), fmt.Errorf("is ignored: %w", err)}, releaseMark})
	}
	keepNewer(&c.recorded, number)
	node.Annotations = maps.Clone(node.Annotations)
	if delete(node.Annotations, releaseMark); len(node.Annotations) == 0 {
		node.Annotations = nil
	}
}
