package judge

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"
)

// A notifyingInformer has handlers that can be called at once, although it never runs.
type notifyingInformer struct {
	toolscache.SharedIndexInformer
	handlers []toolscache.ResourceEventHandler
}

func (n *notifyingInformer) AddEventHandler(handler toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	n.handlers = append(n.handlers, handler)
	return n.SharedIndexInformer.AddEventHandler(handler)
}

// notifyOfVolumes is for the older releases, whose VolumeBinding keeps copies of the claims and volumes that it is told of.
func notifyOfVolumes(factory informers.SharedInformerFactory) {
	for _, kind := range []runtime.Object{&corev1.PersistentVolume{}, &corev1.PersistentVolumeClaim{}} {
		factory.InformerFor(kind, func(kubernetes.Interface, time.Duration) toolscache.SharedIndexInformer {
			byNamespace := toolscache.Indexers{toolscache.NamespaceIndex: toolscache.MetaNamespaceIndexFunc}
			return &notifyingInformer{SharedIndexInformer: toolscache.NewSharedIndexInformer(nil, kind, 0, byNamespace)}
		})
	}
}

func handlersOf(informer toolscache.SharedIndexInformer) []toolscache.ResourceEventHandler {
	if n, ok := informer.(*notifyingInformer); ok {
		return n.handlers
	}
	return nil
}
