package kubelets

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/attach"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/kubelet"
	"github.com/berth-sched/berth/internal/kube/release"
)

// claimRetry is how soon a kubelet reads the claims of a waiting pod again. Like a real one, it does not watch them.
const claimRetry = time.Second

// servesDevices reports whether the API server has the device kinds. A release that cannot be read is taken to be old.
func (o Options) servesDevices() bool {
	number, _ := release.ParseNumber(o.Version)
	return release.Nearest(number).Serves(kinds.ResourceClaim.Name)
}

// whyUnprepared says what keeps a pod that has yet to start from its devices, or is "".
func (k *nodeKubelet) whyUnprepared(ctx context.Context, node *v1.Node, pod *v1.Pod) (why string, failure error) {
	if len(pod.Spec.ResourceClaims) == 0 || attach.Mounted(pod) || !k.servesDevices() {
		return "", nil
	}
	why = kubelet.WhyUnprepared(node, pod, func(name string) *resourcev1.ResourceClaim {
		claim, err := k.client.ResourceV1().ResourceClaims(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			failure = errors.Join(failure, ignoreGone(err))
			return nil
		}
		return claim
	})
	k.awaitsClaims = k.awaitsClaims || why != ""
	return why, failure
}
