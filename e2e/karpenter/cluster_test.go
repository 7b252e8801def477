package karpenter_test

import (
	"fmt"
	"path/filepath"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/berth-sched/berth/e2e/harness"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A cluster is a sandbox with the stock scheduler, no nodes, and Karpenter's kinds.
type cluster struct {
	*harness.Sandbox
	built      string
	types      []*v1.Node
	podLister  corelisters.PodLister
	nodeLister corelisters.NodeLister
}

func startCluster(t *testing.T, types []*v1.Node) *cluster {
	t.Helper()
	folder, err := built()
	check(t, err)
	// On a busy machine a late heartbeat must not cost a node its pods.
	sandbox := harness.StartSandbox(t, "--nodes", "0", "--scheduler", "stock", "--extra-arg", "kube-controller-manager=--node-monitor-grace-period=2h")
	c := &cluster{Sandbox: sandbox, built: folder, types: types}
	c.Kubectl(t, "create", "-f", filepath.Join(folder, "crds"))
	harness.Within(t, patience, func() error {
		if result := c.TryKubectl(t, "wait", "--for", "condition=Established", "crd", "--all"); result.Status != 0 {
			return fmt.Errorf("Karpenter's kinds are not served: %s", result.Stderr)
		}
		return nil
	})
	c.Apply(t, "{apiVersion: karpenter.kwok.sh/v1alpha1, kind: KWOKNodeClass, metadata: {name: default}}")

	factory := informers.NewSharedInformerFactory(c.Client, 0)
	c.podLister, c.nodeLister = factory.Core().V1().Pods().Lister(), factory.Core().V1().Nodes().Lister()
	factory.Start(t.Context().Done())
	factory.WaitForCacheSync(t.Context().Done())
	return c
}

func (c *cluster) pods() []*v1.Pod {
	pods, _ := c.podLister.List(labels.Everything()) // a cache returns no errors
	return pods
}

func (c *cluster) nodes() []*v1.Node {
	nodes, _ := c.nodeLister.List(labels.Everything())
	return nodes
}

// awaitPods waits until the Deployments and StatefulSets have made their pods, so that Karpenter sees all in one batch.
func (c *cluster) awaitPods(t *testing.T, workloads []kinds.Object) {
	t.Helper()
	want := replicas(workloads)
	harness.Within(t, patience, func() error {
		if got := c.countReplicas(func(*v1.Pod) bool { return true }); got < want {
			return fmt.Errorf("%d of %d pods exist", got, want)
		}
		return nil
	})
}

// countReplicas leaves out the pods of DaemonSets.
func (c *cluster) countReplicas(counts func(*v1.Pod) bool) (count int) {
	for _, pod := range c.pods() {
		if pod.OwnerReferences[0].Kind != "DaemonSet" && counts(pod) {
			count++
		}
	}
	return count
}

// replicas counts the pods that are made before any runs.
func replicas(workloads []kinds.Object) (count int) {
	for _, object := range workloads {
		switch workload := object.(type) {
		case *appsv1.Deployment:
			count += int(*workload.Spec.Replicas)
		case *appsv1.StatefulSet:
			if workload.Spec.PodManagementPolicy == appsv1.ParallelPodManagement {
				count += int(*workload.Spec.Replicas)
			} else {
				count++
			}
		}
	}
	return count
}

func runs(pod *v1.Pod) bool { return pod.Status.Phase == v1.PodRunning && pod.DeletionTimestamp == nil }
