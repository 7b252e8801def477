package sandbox

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sandbox/controlplane"
	"github.com/berth-sched/berth/internal/sandbox/kubelets"
	"github.com/berth-sched/berth/internal/sandbox/programs"
	"github.com/berth-sched/berth/internal/sandbox/restore"
	"github.com/berth-sched/berth/internal/text/printable"
)

// InitialObjects are the first objects of a new sandbox.
type InitialObjects struct {
	// Synthetic are nodes, their GPUs and a storage class.
	Synthetic []kinds.Object
	// Files are a cluster's own objects, to restore, and manifests, to apply.
	Files []*manifest.Object
}

// bringUp puts objects in before any controller runs, so that none acts on half a cluster, and applies workloads only
// once every node can take them.
func (f Folder) bringUp(ctx context.Context, supervisor *supervisorClient, found programs.Folder, initial InitialObjects, progress io.Writer) error {
	var fromCluster, others, workloads []*manifest.Object
	for _, o := range initial.Files {
		switch {
		case o.Fact:
			fromCluster = append(fromCluster, o)
		case o.Kind.IsWorkload() || o.Kind == kinds.Pod:
			workloads = append(workloads, o)
		default:
			others = append(others, o)
		}
	}

	fmt.Fprintln(progress, "Starting etcd and the API server")
	if err := supervisor.do(ctx, instruction{Step: startAPIServer, Programs: found, NoAdmission: len(fromCluster) > 0}); err != nil {
		return err
	}
	config, err := f.clientConfig()
	if err != nil {
		return err
	}
	loader, err := restore.New(config, func(warning string) { fmt.Fprintf(progress, "warning: %s\n", printable.Line(warning)) })
	if err != nil {
		return err
	}
	if len(initial.Files) > 0 {
		fmt.Fprintf(progress, "Loading %d objects\n", len(initial.Files))
	}
	if err := loader.Restore(ctx, fromCluster, initial.Synthetic); err != nil {
		return err
	}
	if len(fromCluster) > 0 {
		if err := supervisor.do(ctx, instruction{Step: enableAdmission}); err != nil {
			return err
		}
	}
	if err := loader.Apply(ctx, others); err != nil {
		return err
	}

	fmt.Fprintln(progress, "Starting the controllers, the scheduler and the kubelets")
	if err := supervisor.do(ctx, instruction{Step: startControllers}); err != nil {
		return err
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	if err := f.awaitUsable(ctx, client); err != nil {
		return err
	}
	if err := loader.Apply(ctx, workloads); err != nil {
		return err
	}
	return supervisor.do(ctx, instruction{Step: detach})
}

// stuckLimit is how long a start may go without getting any further.
const stuckLimit = 3 * time.Minute

func (f Folder) awaitUsable(ctx context.Context, client kubernetes.Interface) error {
	last, since := "", time.Now()
	for {
		asked := time.Now()
		missing := whyNotUsable(ctx, client)
		switch {
		case missing == "":
			return nil
		case missing != last:
			last, since = missing, asked
		case time.Since(since) > stuckLimit:
			return fmt.Errorf("after %v, %s; the logs are in %s", stuckLimit, missing, f.path(controlplane.LogFolder))
		}
		// Listing a large cluster must not take the time that its controllers need.
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pollInterval + min(4*time.Since(asked), 2*time.Second)):
		}
	}
}

func whyNotUsable(ctx context.Context, client kubernetes.Interface) string {
	if _, err := client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{}); err != nil {
		return fmt.Sprintf("there is no default service account (%v)", err)
	}
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Sprintf("the nodes cannot be listed (%v)", err)
	}
	unready := slices.DeleteFunc(nodes.Items, func(node v1.Node) bool { return kubelets.Silent(&node) || isSchedulable(&node) })
	if len(unready) > 0 {
		return fmt.Sprintf("%d nodes are not ready, %s among them", len(unready), unready[0].Name)
	}
	return ""
}

// isSchedulable reports whether a node's kubelet has reported, and the node controller has noticed.
func isSchedulable(node *v1.Node) bool {
	return kube.NodeCondition(node, v1.NodeReady, "") == v1.ConditionTrue && node.Status.NodeInfo.KubeletVersion != "" &&
		!slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool {
			return taint.Key == v1.TaintNodeNotReady || taint.Key == v1.TaintNodeUnreachable
		})
}
