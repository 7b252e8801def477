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
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sandbox/controlplane"
	"github.com/berth-sched/berth/internal/sandbox/kubelets"
	"github.com/berth-sched/berth/internal/sandbox/programs"
	"github.com/berth-sched/berth/internal/sandbox/restore"
	"github.com/berth-sched/berth/internal/text/printable"
)

// A Seed is the first objects of a new sandbox.
type Seed struct {
	// MadeUp are nodes and a storage class.
	MadeUp []kinds.Object
	// Files are a cluster's own objects, to restore, and manifests, to apply.
	Files []*manifest.Object
}

// bringUp puts objects in before any controller runs, so that none acts on half a cluster, and applies workloads only
// once every node can take them.
func (f Folder) bringUp(ctx context.Context, supervisor *remote, found programs.Folder, seed Seed, progress io.Writer) error {
	var facts, setting, workloads []*manifest.Object
	for _, o := range seed.Files {
		switch {
		case o.Fact:
			facts = append(facts, o)
		case o.Kind.IsWorkload() || o.Kind == kinds.Pod:
			workloads = append(workloads, o)
		default:
			setting = append(setting, o)
		}
	}

	fmt.Fprintln(progress, "Starting etcd and the API server")
	if err := supervisor.do(ctx, order{Step: startAPIServer, Programs: found, NoAdmission: len(facts) > 0}); err != nil {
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
	if len(seed.Files) > 0 {
		fmt.Fprintf(progress, "Loading %d objects\n", len(seed.Files))
	}
	if err := loader.Restore(ctx, facts, seed.MadeUp); err != nil {
		return err
	}
	if len(facts) > 0 {
		if err := supervisor.do(ctx, order{Step: enableAdmission}); err != nil {
			return err
		}
	}
	if err := loader.Apply(ctx, setting); err != nil {
		return err
	}

	fmt.Fprintln(progress, "Starting the controllers, the scheduler and the kubelets")
	if err := supervisor.do(ctx, order{Step: startControllers}); err != nil {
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
	return supervisor.do(ctx, order{Step: detach})
}

// stuckLimit is how long a start may go without getting any further.
const stuckLimit = 3 * time.Minute

func (f Folder) awaitUsable(ctx context.Context, client kubernetes.Interface) error {
	last, since := "", time.Now()
	for {
		asked := time.Now()
		missing := whatIsMissing(ctx, client)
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

func whatIsMissing(ctx context.Context, client kubernetes.Interface) string {
	if _, err := client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{}); err != nil {
		return fmt.Sprintf("there is no default service account (%v)", err)
	}
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Sprintf("the nodes cannot be listed (%v)", err)
	}
	unready := slices.DeleteFunc(nodes.Items, func(node v1.Node) bool { return kubelets.Silent(&node) || takesPods(&node) })
	if len(unready) > 0 {
		return fmt.Sprintf("%d nodes are not ready, %s among them", len(unready), unready[0].Name)
	}
	return ""
}

// takesPods reports whether a node's kubelet has reported, and the node controller has noticed.
func takesPods(node *v1.Node) bool {
	return readyCondition(node) == v1.ConditionTrue && node.Status.NodeInfo.KubeletVersion != "" &&
		!slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool {
			return taint.Key == v1.TaintNodeNotReady || taint.Key == v1.TaintNodeUnreachable
		})
}
