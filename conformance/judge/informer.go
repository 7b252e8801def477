package judge

import (
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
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

// notifyAtOnce is for the kinds of which a plugin keeps copies: those of devices and, in the older releases, of volumes.
func notifyAtOnce(factory informers.SharedInformerFactory) map[reflect.Type]*notifyingInformer {
	kinds := []runtime.Object{&corev1.PersistentVolume{}, &corev1.PersistentVolumeClaim{}}
	for _, name := range []string{"DeviceClass", "DeviceTaintRule", "ResourceClaim", "ResourceSlice"} {
		if kind, err := clientscheme.Scheme.New(schema.GroupVersionKind{Group: "resource.k8s.io", Version: "v1", Kind: name}); err == nil {
			kinds = append(kinds, kind)
		}
	}
	byType := map[reflect.Type]*notifyingInformer{}
	for _, kind := range kinds {
		factory.InformerFor(kind, func(kubernetes.Interface, time.Duration) toolscache.SharedIndexInformer {
			byNamespace := toolscache.Indexers{toolscache.NamespaceIndex: toolscache.MetaNamespaceIndexFunc}
			byType[reflect.TypeOf(kind)] = &notifyingInformer{SharedIndexInformer: toolscache.NewSharedIndexInformer(nil, kind, 0, byNamespace)}
			return byType[reflect.TypeOf(kind)]
		})
	}
	return byType
}

func (s *Scheduler) handlersOf(obj runtime.Object) []toolscache.ResourceEventHandler {
	if n := s.notifying[reflect.TypeOf(obj)]; n != nil {
		return n.handlers
	}
	return nil
}
