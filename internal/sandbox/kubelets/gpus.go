package kubelets

import (
	"context"
	"errors"
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourceinformers "k8s.io/client-go/informers/resource/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-sched/berth/internal/input/synthetic"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sandbox/reconcile"
)

// A gpuDriver publishes the GPUs of the nodes that have synthetic.GPUsAnnotation, as a driver's DaemonSet would.
type gpuDriver struct {
	*simulator
	slices cache.SharedIndexInformer
	loop   *reconcile.Loop
}

func (s *simulator) newGPUDriver(nodes cache.SharedInformer) (*gpuDriver, error) {
	d := &gpuDriver{simulator: s, slices: resourceinformers.NewFilteredResourceSliceInformer(s.client, 0, nil, func(list *metav1.ListOptions) {
		list.FieldSelector = resourcev1.ResourceSliceSelectorDriver + "=" + synthetic.GPUDriver
	})}
	d.loop = reconcile.New(d.publish, s.Logger.With("loop", "gpus"))
	return d, errors.Join(
		reconcile.OnChange(nodes, func(node *v1.Node) { d.loop.Add(node.Name) }),
		reconcile.OnChange(d.slices, func(slice *resourcev1.ResourceSlice) {
			if slice.Spec.NodeName != nil {
				d.loop.Add(*slice.Spec.NodeName)
			}
		}),
	)
}

// run waits for its own cache, so that the kubelets work on a server whose device API has been switched off.
func (d *gpuDriver) run(ctx context.Context) {
	go d.slices.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), d.slices.HasSynced)
	d.loop.Run(ctx, 4)
}

// publish leaves alone a slice that has the right number of devices, so that a taint which a user gives one stays.
func (d *gpuDriver) publish(ctx context.Context, name string) (time.Duration, error) {
	node := cached[v1.Node](d.nodes, name)
	if node == nil || Silent(node) || !metav1.HasAnnotation(node.ObjectMeta, synthetic.GPUsAnnotation) {
		return 0, nil
	}
	count, valid := gpuCount(node)
	if !valid {
		d.Logger.Warn("the annotation is not a number of GPUs", "node", name, "annotation", synthetic.GPUsAnnotation, "most", synthetic.MaxGPUs)
		return 0, nil
	}
	wanted := synthetic.GPUSlice(node, count)
	// With this the garbage collector deletes the slice when the node goes.
	wanted.OwnerReferences = []metav1.OwnerReference{{APIVersion: kinds.Node.APIVersion, Kind: kinds.Node.Name, Name: name, UID: node.UID, Controller: new(true)}}
	slice := cached[resourcev1.ResourceSlice](d.slices.GetStore(), wanted.Name).DeepCopy()
	switch {
	case slice == nil:
		return 0, d.create(ctx, wanted)
	case len(slice.Spec.Devices) != count:
		slice.Spec.Devices = wanted.Spec.Devices
		slice.Spec.Pool.Generation++
	case metav1.IsControlledBy(slice, node):
		return 0, nil
	}
	slice.OwnerReferences = wanted.OwnerReferences
	_, err := d.client.ResourceV1().ResourceSlices().Update(ctx, slice, metav1.UpdateOptions{})
	return 0, ignoreGone(err)
}

func gpuCount(node *v1.Node) (count int, valid bool) {
	count, err := strconv.Atoi(node.Annotations[synthetic.GPUsAnnotation])
	return count, err == nil && count >= 0 && count <= synthetic.MaxGPUs
}

func (d *gpuDriver) create(ctx context.Context, slice *resourcev1.ResourceSlice) error {
	_, err := d.client.ResourceV1().DeviceClasses().Create(ctx, synthetic.GPUClass(), metav1.CreateOptions{})
	if err == nil || apierrors.IsAlreadyExists(err) {
		_, err = d.client.ResourceV1().ResourceSlices().Create(ctx, slice, metav1.CreateOptions{})
	}
	if apierrors.IsAlreadyExists(err) {
		return nil // The cache is behind.
	}
	return err
}
