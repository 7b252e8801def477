package mirror

import (
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// snapshot holds the objects of one kind as they were last reported. It shares them with the reader.
type snapshot map[cache.ObjectName]kinds.Object

// store turns a reflector's calls into changes, and leaves out those that scheduling would not notice.
type store struct {
	// mu is for other goroutines to read known. The reflector's takes it only to write.
	mu      sync.Mutex
	known   snapshot
	compact func(kinds.Object)
	emit    func([]Change)
	listed  func()
}

func (s *store) Add(item any) error { return s.Update(item) }

func (s *store) Update(item any) error {
	obj := item.(kinds.Object)
	s.compact(obj)
	s.report(s.set(nil, obj))
	return nil
}

func (s *store) Delete(item any) error {
	s.report(s.remove(nil, cache.MetaObjectToName(item.(kinds.Object))))
	return nil
}

// Replace takes a list whose objects are compact already.
func (s *store) Replace(items []any, _ string) error {
	objects := make([]kinds.Object, len(items))
	present := make(map[cache.ObjectName]bool, len(items))
	for i, item := range items {
		objects[i] = item.(kinds.Object)
		present[cache.MetaObjectToName(objects[i])] = true
	}
	var changes []Change
	for name := range s.known {
		if !present[name] {
			changes = s.remove(changes, name)
		}
	}
	// A list is in order of name, but pods queue in order of arrival.
	slices.SortStableFunc(objects, func(a, b kinds.Object) int {
		return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time)
	})
	for _, obj := range objects {
		changes = s.set(changes, obj)
	}
	s.report(changes)
	s.listed()
	return nil
}

func (s *store) Resync() error { return nil }

func (s *store) report(changes []Change) {
	if len(changes) > 0 {
		s.emit(changes)
	}
}

func (s *store) set(changes []Change, obj kinds.Object) []Change {
	name := cache.MetaObjectToName(obj)
	switch old, ok := s.known[name]; {
	case ok && old.GetUID() != obj.GetUID():
		changes = s.remove(changes, name)
	case ok && unchanged(old, obj):
		return changes
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.known[name] = obj
	return append(changes, Change{Object: obj})
}

func (s *store) remove(changes []Change, name cache.ObjectName) []Change {
	old, ok := s.known[name]
	if !ok {
		return changes
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.known, name)
	return append(changes, Change{Object: old, Gone: true})
}

func unchanged(old, obj kinds.Object) bool {
	switch obj.(type) {
	case *v1.Pod, *v1.PersistentVolume, *v1.PersistentVolumeClaim, *resourcev1.ResourceClaim:
		// The scheduler writes to these, on condition of the version that it last saw.
		return old.GetResourceVersion() == obj.GetResourceVersion()
	}
	version := obj.GetResourceVersion()
	obj.SetResourceVersion(old.GetResourceVersion())
	defer obj.SetResourceVersion(version)
	return equality.Semantic.DeepEqual(old, obj)
}
