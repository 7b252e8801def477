//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/sandbox/controlplane"
)

// eventDeadline is the target for the last event, counted from the last binding.
const eventDeadline = 30 * time.Second

// burst is one contender's figures in one round.
type burst struct {
	// bindingsPerSecond runs from the first binding to the last, and podsPerSecond from the first binding to the last event.
	bindingsPerSecond, podsPerSecond float64
	usage
	// events is the number of pods that have their Scheduled event, and eventLag the time from the last binding until they had.
	events   int
	eventLag time.Duration
	delays   []time.Duration
}

func (b burst) String() string {
	text := fmt.Sprintf("%.0f bindings a second", b.bindingsPerSecond)
	if b.peakMemory > 0 {
		text += fmt.Sprintf(", %.0f with events, %s of CPU, %s", b.podsPerSecond, seconds(b.cpu.Seconds()), mebibytes(b.peakMemory))
	}
	return text
}

// measureBurst creates all the pods before the contender starts, so that creating them does not compete with it.
func measureBurst(ctx context.Context, who contender, given settings) (result burst, err error) {
	w := newWorkload(given.nodes, given.pods)
	c, err := startCluster(ctx, w.nodes)
	if err != nil {
		return result, err
	}
	defer c.close()
	pods, err := c.createPods(ctx, w)
	if err != nil {
		return result, err
	}
	var s *scheduler
	if who == ceiling {
		err = c.bindRoundRobin(ctx, pods, w.nodes)
	} else {
		ctx, s, err = c.startScheduler(ctx, who, given.binary)
	}
	if err != nil {
		return result, err
	}
	if who == berth && given.profiles != "" {
		defer s.profile(ctx, given.profiles)()
	}
	first, last, err := c.awaitBindings(ctx, pods)
	result.bindingsPerSecond = float64(len(pods)-1) / last.Sub(first).Seconds()
	if err != nil || who == ceiling {
		return result, err
	}
	if result.events, result.eventLag, err = c.awaitEvents(ctx, len(pods), last); err != nil {
		return result, err
	}
	result.podsPerSecond = float64(len(pods)-1) / (last.Sub(first) + result.eventLag).Seconds()
	if result.usage, err = s.usage(); err != nil {
		return result, err
	}
	result.delays, err = c.timeSingles(ctx, w, given.singles)
	return result, err
}

// createPods returns the workload's pods as the API server has stored them.
func (c *cluster) createPods(ctx context.Context, w workload) ([]*v1.Pod, error) {
	sets := make([]*appsv1.ReplicaSet, len(w.sets))
	if err := inParallel(ctx, len(sets), func(ctx context.Context, i int) (err error) {
		sets[i], err = c.client.AppsV1().ReplicaSets(namespace).Create(ctx, w.sets[i], metav1.CreateOptions{})
		return err
	}); err != nil {
		return nil, err
	}
	owners := map[string]types.UID{}
	for _, set := range sets {
		owners[set.Name] = set.UID
	}
	pods := make([]*v1.Pod, len(w.pods))
	return pods, inParallel(ctx, len(pods), func(ctx context.Context, i int) (err error) {
		pod := w.pods[i].DeepCopy()
		pod.OwnerReferences[0].UID = owners[pod.OwnerReferences[0].Name]
		pods[i], err = c.createPod(ctx, pod)
		return err
	})
}

// bindRoundRobin spreads the pods over the nodes, as kube-scheduler's user, so that it passes the same authorisation and fairness.
func (c *cluster) bindRoundRobin(ctx context.Context, pods []*v1.Pod, nodes []*v1.Node) error {
	config, err := c.plane.Processes.Config(controlplane.SchedulerUser)
	if err != nil {
		return err
	}
	client, err := protobufClient(config)
	if err != nil {
		return err
	}
	return inParallel(ctx, len(pods), func(ctx context.Context, i int) error {
		return client.CoreV1().Pods(namespace).Bind(ctx, &v1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pods[i].Name, UID: pods[i].UID},
			Target:     v1.ObjectReference{Kind: "Node", Name: nodes[i%len(nodes)].Name},
		}, metav1.CreateOptions{})
	})
}

func (c *cluster) awaitBindings(ctx context.Context, pods []*v1.Pod) (first, last time.Time, err error) {
	times := make([]time.Time, len(pods))
	for i, pod := range pods {
		if times[i], err = c.awaitBinding(ctx, pod); err != nil {
			return first, last, err
		}
	}
	return slices.MinFunc(times, time.Time.Compare), slices.MaxFunc(times, time.Time.Compare), nil
}

// awaitEvents polls a count, which costs the API server less than a watch would, and then checks what was counted.
func (c *cluster) awaitEvents(ctx context.Context, want int, lastBinding time.Time) (int, time.Duration, error) {
	events := c.client.CoreV1().Events(namespace)
	_, err := poll(ctx, 2*eventDeadline, func() (bool, error) {
		page, err := events.List(ctx, metav1.ListOptions{Limit: 1})
		return err == nil && page.RemainingItemCount != nil && int(*page.RemainingItemCount)+1 >= want, err
	})
	lag := time.Since(lastBinding)
	if err != nil {
		return 0, 0, err
	}
	all, err := events.List(ctx, metav1.ListOptions{FieldSelector: "reason=Scheduled"})
	if err != nil {
		return 0, 0, err
	}
	pods := map[string]bool{}
	for _, event := range all.Items {
		pods[event.InvolvedObject.Name] = true
	}
	return len(pods), lag, nil
}

// timeSingles times from just before a pod's creation until a watch shows it bound. Each pod is the first of its shape.
func (c *cluster) timeSingles(ctx context.Context, w workload, n int) ([]time.Duration, error) {
	delays := make([]time.Duration, n)
	for i := range delays {
		// The cluster is idle again once the last pod's event is written.
		time.Sleep(20 * time.Millisecond)
		pod, began := w.uniquePod(i), time.Now()
		if _, err := c.createPod(ctx, pod); err != nil {
			return nil, err
		}
		bound, err := c.awaitBinding(ctx, pod)
		if err != nil {
			return nil, err
		}
		delays[i] = bound.Sub(began)
	}
	return delays, nil
}
