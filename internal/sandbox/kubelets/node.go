package kubelets

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/berth-sched/berth/internal/input/synthetic"
)

// A nodeKubelet is the kubelet of one node.
type nodeKubelet struct {
	*simulator
	nodeUID types.UID

	// These belong to the work loop.
	address string
	written map[types.UID]write

	// These belong to the heartbeat loop.
	lease       *coordinationv1.Lease
	nextRenewal time.Time
	// awaitsClaims means that in this sync a pod has had to wait for its devices.
	awaitsClaims bool
}

var healthyConditions = []v1.NodeCondition{
	{Type: v1.NodeMemoryPressure, Status: v1.ConditionFalse, Reason: "KubeletHasSufficientMemory", Message: "kubelet has sufficient memory available"},
	{Type: v1.NodeDiskPressure, Status: v1.ConditionFalse, Reason: "KubeletHasNoDiskPressure", Message: "kubelet has no disk pressure"},
	{Type: v1.NodePIDPressure, Status: v1.ConditionFalse, Reason: "KubeletHasSufficientPID", Message: "kubelet has sufficient PID available"},
	{Type: v1.NodeReady, Status: v1.ConditionTrue, Reason: "KubeletReady", Message: "kubelet is posting ready status"},
}

// updateNodeStatus makes the node Ready, fills in what its status lacks, and reports its volumes. It returns
// the node as it now is.
func (k *nodeKubelet) updateNodeStatus(ctx context.Context, node *v1.Node) (*v1.Node, error) {
	updated := *node
	updated.Status = *node.Status.DeepCopy()
	if internalIP(node) == "" {
		if k.address == "" {
			k.address = k.nodeAddresses.take()
		}
		updated.Status.Addresses = append(updated.Status.Addresses, v1.NodeAddress{Type: v1.NodeInternalIP, Address: k.address})
	}
	completeNodeStatus(&updated, k.Version, metav1.Now())
	updated.Status.VolumesInUse = k.volumesInUse(node)
	if metav1.HasAnnotation(node.ObjectMeta, ManagedAttachAnnotation) && equality.Semantic.DeepEqual(&updated.Status, &node.Status) {
		return node, nil
	}
	updated.Annotations = maps.Clone(node.Annotations)
	metav1.SetMetaDataAnnotation(&updated.ObjectMeta, ManagedAttachAnnotation, "true")
	return k.client.CoreV1().Nodes().UpdateStatus(ctx, &updated, metav1.UpdateOptions{})
}

// completeNodeStatus leaves alone what the user or a snapshot has said: capacity, images, versions, and pressure.
func completeNodeStatus(node *v1.Node, version string, now metav1.Time) {
	status := &node.Status
	if len(status.Capacity) == 0 && len(status.Allocatable) == 0 {
		status.Capacity, status.Allocatable = synthetic.DefaultSize(), synthetic.DefaultSize()
	}
	if !slices.ContainsFunc(status.Addresses, func(a v1.NodeAddress) bool { return a.Type == v1.NodeHostName }) {
		status.Addresses = append(status.Addresses, v1.NodeAddress{Type: v1.NodeHostName, Address: node.Name})
	}
	info := &status.NodeInfo
	info.KubeletVersion = cmp.Or(info.KubeletVersion, version)
	info.OperatingSystem = cmp.Or(info.OperatingSystem, node.Labels[v1.LabelOSStable], "linux")
	info.Architecture = cmp.Or(info.Architecture, node.Labels[v1.LabelArchStable], runtime.GOARCH)
	info.OSImage = cmp.Or(info.OSImage, "berth sandbox")
	info.KernelVersion = cmp.Or(info.KernelVersion, "simulated")
	info.ContainerRuntimeVersion = cmp.Or(info.ContainerRuntimeVersion, containerRuntime+"://simulated")

	for _, healthy := range healthyConditions {
		healthy.LastHeartbeatTime, healthy.LastTransitionTime = now, now
		i := slices.IndexFunc(status.Conditions, func(c v1.NodeCondition) bool { return c.Type == healthy.Type })
		if i < 0 {
			status.Conditions = append(status.Conditions, healthy)
			continue
		}
		current := &status.Conditions[i]
		pressure := healthy.Type != v1.NodeReady && current.Status == v1.ConditionTrue
		if !pressure && (current.Status != healthy.Status || current.LastTransitionTime.IsZero()) {
			*current = healthy
		}
	}
}

func internalIP(node *v1.Node) string {
	for _, address := range node.Status.Addresses {
		if address.Type == v1.NodeInternalIP {
			return address.Address
		}
	}
	return ""
}

// heartbeat renews a node's Lease when that is due.
func (s *simulator) heartbeat(ctx context.Context, name string) (time.Duration, error) {
	node, k := s.kubeletOf(name)
	if node == nil {
		return 0, nil
	}
	if remaining := time.Until(k.nextRenewal); remaining > 0 {
		return remaining, nil
	}
	pause := s.Heartbeat
	if k.lease == nil {
		// A random first interval keeps nodes that start together from renewing in bursts for ever.
		pause = wait.Jitter(s.Heartbeat/10, 9)
	}
	ctx, cancel := context.WithTimeout(ctx, HeartbeatInterval)
	defer cancel()
	lease, err := k.renew(ctx, node)
	if err != nil {
		k.lease = nil
		return 0, err
	}
	k.lease, k.nextRenewal = lease, time.Now().Add(pause)
	return pause, nil
}

func (k *nodeKubelet) renew(ctx context.Context, node *v1.Node) (*coordinationv1.Lease, error) {
	leases := k.client.CoordinationV1().Leases(v1.NamespaceNodeLease)
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name:            node.Name,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}},
		},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity:       &node.Name,
			LeaseDurationSeconds: new(int32(4 * k.Heartbeat / time.Second)),
			RenewTime:            new(metav1.NowMicro()),
		},
	}
	last := k.lease
	if last == nil {
		created, err := leases.Create(ctx, lease, metav1.CreateOptions{})
		if !apierrors.IsAlreadyExists(err) {
			return created, err
		}
		if last, err = leases.Get(ctx, node.Name, metav1.GetOptions{}); err != nil {
			return nil, err
		}
	}
	lease.ResourceVersion = last.ResourceVersion
	// One empty entry turns off the tracking of field owners, which is much of what a renewal costs the server.
	lease.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	return leases.Update(ctx, lease, metav1.UpdateOptions{})
}
