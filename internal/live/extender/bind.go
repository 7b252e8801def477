package extender

import (
	"context"
	"errors"

	v1 "k8s.io/api/core/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
)

// Binder returns the extender that binds, or nil.
func (c Chain) Binder() *Client {
	for _, x := range c {
		if x.BindVerb != "" {
			return x
		}
	}
	return nil
}

// Bind has the extender bind the pod.
func (x *Client) Bind(ctx context.Context, pod *v1.Pod, node string) error {
	args := &extenderv1.ExtenderBindingArgs{PodName: pod.Name, PodNamespace: pod.Namespace, PodUID: pod.UID, Node: node}
	result, err := call[extenderv1.ExtenderBindingResult](ctx, x, x.BindVerb, args)
	if err == nil && result.Error != "" {
		return errors.New(result.Error)
	}
	return err
}
