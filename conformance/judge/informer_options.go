//go:build !kubernetes1.32

package judge

import toolscache "k8s.io/client-go/tools/cache"

func (n *notifyingInformer) AddEventHandlerWithOptions(handler toolscache.ResourceEventHandler, _ toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	return n.AddEventHandler(handler)
}
