package step

import (
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/nodetype"
)

// A Cluster is what steps act on, as kubectl acts on an API server. A kind is named as in a manifest, and the
// namespace of a cluster-wide object is "". The objects that it returns must not be changed, and its
// refusals are status errors.
type Cluster interface {
	Get(kind, namespace, name string) (runtime.Object, bool)
	// List returns objects in any order, and those of all namespaces for "".
	List(kind, namespace string, selector labels.Selector) []runtime.Object
	PodsOn(node string) []*v1.Pod
	// NodeTypes returns the nodes that can be bought.
	NodeTypes() nodetype.Catalog
	// Listed returns the recent kinds and autoscalers of which it has every object.
	Listed() []*kinds.Kind

	// Create and Update admit an object and keep it. Update ignores its status.
	Create(obj runtime.Object) error
	Update(obj runtime.Object) error
	// UpdateNodeStatus changes a node's size, as people do to advertise a resource.
	UpdateNodeStatus(node *v1.Node) error
	Delete(obj runtime.Object, opts metav1.DeleteOptions) error
	// Evict fails with TooManyRequests while a disruption budget forbids it.
	Evict(pod *v1.Pod, opts metav1.DeleteOptions) error

	// Wait lets the controllers and the scheduler act. If that changes nothing, it runs the clock to the next
	// timer within limit, where 0 is no limit. It reports no change only if none can come within limit.
	Wait(limit time.Duration) (waited time.Duration, changed bool)
	// LoseNodes stops these nodes' kubelets from reporting.
	LoseNodes(names []string)
	// Complete lets a pod that runs, or a Job of which one does, end with success. It reports whether it did.
	Complete(obj runtime.Object) bool

	// Warn tells of an assumption. Of those with one topic only the first is shown, with a count of the other subjects.
	Warn(topic, subject, text string)
	// NotJudged says that answers about the cluster leave an object out.
	NotJudged(ref kube.Ref, reason string)
}
