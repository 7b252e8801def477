//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/berth-sched/berth/e2e/harness"
	"github.com/berth-sched/berth/internal/sandbox/programs"
)

const (
	namespace = metav1.NamespaceDefault
	// parallelRequests saturates the API server.
	parallelRequests = 64
	// bindingTimeout bounds the wait for any one binding.
	bindingTimeout = 30 * time.Minute
)

// cluster is an etcd and an API server with no controllers, so that the scheduler is their only other client.
type cluster struct {
	plane  *harness.ControlPlane
	client kubernetes.Interface
	stop   context.CancelFunc

	mu sync.Mutex
	// bindings get the time at which the watch shows each pod bound.
	bindings map[string]chan time.Time
}

func startCluster(ctx context.Context, nodes []*v1.Node, etcdFlags ...string) (*cluster, error) {
	plane, err := harness.Launch(ctx, harness.Options{ExtraArgs: map[string][]string{
		programs.APIServer: {"--disable-admission-plugins=TaintNodesByCondition"}, programs.Etcd: etcdFlags,
	}})
	if err != nil {
		return nil, err
	}
	c := &cluster{plane: plane, bindings: map[string]chan time.Time{}}
	ctx, c.stop = context.WithCancel(ctx)
	if err := c.fill(ctx, nodes); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func protobufClient(config *rest.Config) (kubernetes.Interface, error) {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	return kubernetes.NewForConfig(config)
}

func (c *cluster) fill(ctx context.Context, nodes []*v1.Node) (err error) {
	if c.client, err = protobufClient(c.plane.Config); err != nil {
		return err
	}
	account := &v1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	if _, err := c.client.CoreV1().ServiceAccounts(namespace).Create(ctx, account, metav1.CreateOptions{}); err != nil {
		return err
	}
	return errors.Join(c.watchBindings(ctx), inParallel(ctx, len(nodes), func(ctx context.Context, i int) error {
		_, err := c.client.CoreV1().Nodes().Create(ctx, nodes[i], metav1.CreateOptions{})
		return err
	}))
}

func (c *cluster) close() {
	c.stop()
	c.plane.Close()
}

func inParallel(ctx context.Context, n int, do func(context.Context, int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i := 0; i < n && running.Err() == nil; i++ {
		group.Go(func() error { return do(running, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

func (c *cluster) watchBindings(ctx context.Context) error {
	bound := cache.NewFilteredListWatchFromClient(c.client.CoreV1().RESTClient(), "pods", namespace, func(o *metav1.ListOptions) {
		o.FieldSelector = "spec.nodeName!="
	})
	now, err := bound.ListWithContext(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, now.(*v1.PodList).ResourceVersion, bound)
	if err != nil {
		return err
	}
	go func() {
		for event := range watcher.ResultChan() {
			if pod, ok := event.Object.(*v1.Pod); ok && event.Type == watch.Added {
				c.bindingOf(pod.Name) <- time.Now()
			}
		}
	}()
	return nil
}

func (c *cluster) bindingOf(pod string) chan time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bindings[pod] == nil {
		c.bindings[pod] = make(chan time.Time, 1)
	}
	return c.bindings[pod]
}

// awaitBinding returns when the watch showed the pod bound.
func (c *cluster) awaitBinding(ctx context.Context, pod *v1.Pod) (time.Time, error) {
	select {
	case at := <-c.bindingOf(pod.Name):
		return at, nil
	case <-time.After(bindingTimeout):
		return time.Time{}, fmt.Errorf("pod %s was not bound within %v", pod.Name, bindingTimeout)
	case <-ctx.Done():
		return time.Time{}, context.Cause(ctx)
	}
}

func (c *cluster) createPod(ctx context.Context, pod *v1.Pod) (*v1.Pod, error) {
	return c.client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{})
}

// poll calls done until it is true or the time is up.
func poll(ctx context.Context, limit time.Duration, done func() (bool, error)) (bool, error) {
	for deadline := time.Now().Add(limit); ctx.Err() == nil; time.Sleep(250 * time.Millisecond) {
		if ok, err := done(); ok || err != nil || time.Now().After(deadline) {
			return ok, err
		}
	}
	return false, context.Cause(ctx)
}
