package manifest

import (
	"fmt"
	"iter"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
)

// releaseMark records a cluster's release in a snapshot or a saved plan. It is on each Node, since
// a List has no annotations, and since a file that was filtered or joined to another still has nodes.
const releaseMark = "berth.dev/kubernetes-version"

// WithRelease returns the objects with the release recorded in copies of the nodes, unless it is zero.
func WithRelease(objects iter.Seq[kinds.Object], number release.Number) iter.Seq[kinds.Object] {
	if number.IsZero() {
		return objects
	}
	return withNodeMark(objects, releaseMark, number.String())
}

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
	text, marked := takeNodeMark(node, releaseMark)
	if !marked {
		return
	}
	number, err := release.ParseNumber(text)
	if err != nil {
		c.warn(warning{Error{o.Source, o.String(), fmt.Sprintf("metadata.annotations[%s]", releaseMark), fmt.Errorf("is ignored: %w", err)}, releaseMark})
	}
	keepNewer(&c.recorded, number)
}
