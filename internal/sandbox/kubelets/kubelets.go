// Package kubelets simulates the kubelet of every Node in a cluster. No container runs: it writes what a kubelet would.
package kubelets

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-sched/berth/internal/sandbox/reconcile"
)

const (
	// SilentAnnotation, set to "true" on a Node, stops its kubelet until it is removed.
	SilentAnnotation = "sandbox.berth.dev/silent"
	// RunTimeAnnotation, a duration such as "30s", makes a pod that is not always restarted succeed after that time.
	RunTimeAnnotation = "sandbox.berth.dev/run-time"
	// WaitingReasonAnnotation, a reason such as "ImagePullBackOff", keeps a pod from running until it is removed.
	WaitingReasonAnnotation = "sandbox.berth.dev/waiting-reason"
)

// HeartbeatInterval is how often a real kubelet renews its Lease.
const HeartbeatInterval = 10 * time.Second

// Silent reports whether a node's kubelet has been stopped.
func Silent(node *v1.Node) bool { return node.Annotations[SilentAnnotation] == "true" }

// Options describe the kubelets.
type Options struct {
	// Version is what they report as their own, such as v1.34.3.
	Version string
	// Heartbeat is the time between renewals of a Lease.
	Heartbeat time.Duration
	Logger    *slog.Logger
}

// A simulator runs all the kubelets. They share their watches, and each node's work is done by one goroutine at a time.
type simulator struct {
	Options
	client      kubernetes.Interface
	nodes, pods cache.Indexer
	jobs        cache.Store
	storage     storage

	work, heartbeats            *reconcile.Loop
	events                      chan *v1.Event
	nodeAddresses, podAddresses *addressPool

	mu       sync.Mutex
	kubelets map[string]*nodeKubelet
}

const (
	byNode    = "node"
	byAddress = "address"
	byClaim   = "claim"
	byJob     = "job"
)

// Run simulates the kubelets until the context ends.
func Run(ctx context.Context, client kubernetes.Interface, options Options) error {
	nodes := coreinformers.NewNodeInformer(client, 0, cache.Indexers{byAddress: func(obj any) ([]string, error) {
		return []string{internalIP(obj.(*v1.Node))}, nil
	}})
	pods := coreinformers.NewFilteredPodInformer(client, metav1.NamespaceAll, 0, cache.Indexers{
		byNode:    func(obj any) ([]string, error) { return []string{obj.(*v1.Pod).Spec.NodeName}, nil },
		byAddress: func(obj any) ([]string, error) { return []string{obj.(*v1.Pod).Status.PodIP}, nil },
		byClaim:   claimKeys,
		byJob:     jobKeys,
	}, func(list *metav1.ListOptions) { list.FieldSelector = "spec.nodeName!=" })

	s := &simulator{
		Options: options, client: client, nodes: nodes.GetIndexer(), pods: pods.GetIndexer(),
		events:        make(chan *v1.Event, eventBacklog),
		nodeAddresses: newAddressPool("172.18.0.2", "172.31.255.254", nodes.GetIndexer()),
		podAddresses:  newAddressPool("10.244.0.2", "10.255.255.254", pods.GetIndexer()),
		kubelets:      map[string]*nodeKubelet{},
	}
	// Heartbeats have workers of their own, so that no burst of pods can make a node miss one.
	s.work = reconcile.New(s.sync, options.Logger.With("loop", "kubelet"))
	s.heartbeats = reconcile.New(s.heartbeat, options.Logger.With("loop", "lease"))
	informers, err := s.watchStorage()
	jobs, jobsErr := s.watchJobs()
	gpus, gpusErr := s.newGPUDriver(nodes)
	err = errors.Join(
		err, jobsErr, gpusErr,
		reconcile.OnChange(nodes, func(node *v1.Node) {
			s.work.Add(node.Name)
			s.heartbeats.Add(node.Name)
		}),
		reconcile.OnChange(pods, func(pod *v1.Pod) { s.work.Add(pod.Spec.NodeName) }),
	)
	if err != nil {
		return err
	}

	var running sync.WaitGroup
	defer running.Wait()
	var synced []cache.InformerSynced
	for _, informer := range append(informers, jobs, nodes, pods) {
		running.Go(func() { informer.RunWithContext(ctx) })
		synced = append(synced, informer.HasSynced)
	}
	cache.WaitForCacheSync(ctx.Done(), synced...)
	running.Go(func() { s.work.Run(ctx, 16) })
	running.Go(func() { s.heartbeats.Run(ctx, 32) })
	if options.servesDevices() {
		running.Go(func() { gpus.run(ctx) })
	}
	for range 4 {
		running.Go(func() { s.sendEvents(ctx) })
	}
	return nil
}

// kubeletOf returns a node and its kubelet, or nils if the node is missing or silent. A kubelet that comes back starts
// afresh from what the API server holds.
func (s *simulator) kubeletOf(name string) (*v1.Node, *nodeKubelet) {
	s.mu.Lock()
	defer s.mu.Unlock()
	obj, exists, _ := s.nodes.GetByKey(name) // an informer's store returns no errors
	if !exists || Silent(obj.(*v1.Node)) {
		delete(s.kubelets, name)
		return nil, nil
	}
	node := obj.(*v1.Node)
	if known := s.kubelets[name]; known == nil || known.nodeUID != node.UID {
		s.kubelets[name] = &nodeKubelet{simulator: s, nodeUID: node.UID}
	}
	return node, s.kubelets[name]
}

func (s *simulator) sync(ctx context.Context, name string) (time.Duration, error) {
	node, k := s.kubeletOf(name)
	if node == nil {
		return 0, nil
	}
	node, err := k.updateNodeStatus(ctx, node)
	if err != nil {
		return 0, ignoreGone(err)
	}
	return k.syncPods(ctx, node)
}

func ignoreGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
