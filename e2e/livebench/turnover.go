//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// turnoverNodes is few, so that what the nodes take does not hide a leak.
	turnoverNodes = 100
	// turnoverSamples are many, because the engine sweeps its caches now and then and so the heap is a sawtooth.
	turnoverSamples = 50
)

// memorySample is berth's memory, with no pod left, after some have come and gone.
type memorySample struct {
	pods               int
	liveHeap, resident float64
}

// measureTurnover gives every pod labels, requests and selectors that no other has had.
func measureTurnover(ctx context.Context, given settings) ([]memorySample, error) {
	w, pods := newWorkload(turnoverNodes, 1000), given.turnover
	// Nothing here is timed, so etcd need not wait for the disk.
	c, err := startCluster(ctx, w.nodes, "--unsafe-no-fsync")
	if err != nil {
		return nil, err
	}
	defer c.close()
	ctx, s, err := c.startScheduler(ctx, berth, given.binary)
	if err != nil {
		return nil, err
	}
	var samples []memorySample
	for done := 0; done < pods; {
		batch := min((pods+turnoverSamples-1)/turnoverSamples, pods-done)
		if err := inParallel(ctx, batch, func(ctx context.Context, i int) error { return c.createAndDelete(ctx, w.uniquePod(done+i)) }); err != nil {
			return nil, err
		}
		done += batch
		sample, err := s.sampleMemory(ctx, done)
		if err != nil {
			return nil, err
		}
		samples = append(samples, sample)
	}
	return samples, nil
}

func (c *cluster) createAndDelete(ctx context.Context, pod *v1.Pod) error {
	pod.Spec.AutomountServiceAccountToken = new(false)
	if _, err := c.createPod(ctx, pod); err != nil {
		return err
	}
	if _, err := c.awaitBinding(ctx, pod); err != nil {
		return err
	}
	return c.client.CoreV1().Pods(namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
}

func (s *scheduler) sampleMemory(ctx context.Context, pods int) (memorySample, error) {
	idle, err := poll(ctx, time.Minute, func() (bool, error) {
		metrics, err := s.port.Metrics(ctx)
		return metrics["berth_pending_writes"] == 0 && metrics[`scheduler_cache_size{type="pods"}`] == 0, err
	})
	if err == nil && !idle {
		err = fmt.Errorf("berth still holds pods or writes a minute after the last of %d pods went", pods)
	}
	// Two collections, since pooled buffers outlive one.
	for i := 0; i < 2 && err == nil; i++ {
		_, err = s.port.Text(ctx, "/debug/pprof/heap?gc=1")
	}
	if err != nil {
		return memorySample{}, err
	}
	metrics, err := s.port.Metrics(ctx)
	return memorySample{pods: pods, liveHeap: metrics["go_memstats_heap_alloc_bytes"], resident: metrics["process_resident_memory_bytes"]}, err
}
