package judge

import (
	"encoding/json"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"
)

const dynamicResources = "DynamicResources"

// Devices are those that the plugin has chosen on a node. The older releases lack their types, so they are in JSON.
type Devices struct {
	// Allocations has an AllocationResult for each claim that needed one.
	Allocations json.RawMessage
	// Mappings says which container gets which request of the claim for extended resources.
	Mappings json.RawMessage `json:",omitempty"`
}

// A reservation lasts until a claim shows that it was written.
type reservation struct {
	cycle
	pod  *corev1.Pod
	node string
}

// whyNotEnqueued returns what DynamicResources says of a pod that it keeps out of the queue, or "".
func (s *Scheduler) whyNotEnqueued(pod *corev1.Pod) string {
	for _, plugin := range s.Profiles[pod.Spec.SchedulerName].PreEnqueuePlugins() {
		if plugin.Name() == dynamicResources {
			return plugin.PreEnqueue(s.ctx, pod).Message()
		}
	}
	return ""
}

// chosenDevices reads them from the plugin's own state, since otherwise only its writes to the API server would show them.
func (s *Scheduler) chosenDevices(node string) (*Devices, error) {
	state, _ := s.last.state.Read(dynamicResources)
	if state == nil {
		return nil, nil
	}
	chosen := field(reflect.ValueOf(state).Elem(), "nodeAllocations").MapIndex(reflect.ValueOf(node))
	if !chosen.IsValid() {
		return nil, nil
	}
	addressable := reflect.New(chosen.Type()).Elem()
	addressable.Set(chosen)
	var d Devices
	var err error
	if d.Allocations, err = json.Marshal(field(addressable, "allocationResults").Interface()); err != nil {
		return nil, err
	}
	if mappings := "containerResourceRequestMappings"; addressable.FieldByName(mappings).IsValid() {
		d.Mappings, err = json.Marshal(field(addressable, mappings).Interface())
	}
	return &d, err
}

// field returns a field that is not exported.
func field(of reflect.Value, name string) reflect.Value {
	f := of.FieldByName(name)
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem()
}

// endReservationsShownBy has the plugin forget what it had set aside for the pods of a claim, as it does once it has written that.
func (s *Scheduler) endReservationsShownBy(claim runtime.Object) error {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(claim)
	if err != nil {
		return err
	}
	users, _, err := unstructured.NestedSlice(content, "status", "reservedFor")
	for _, user := range users {
		uid := types.UID(user.(map[string]any)["uid"].(string))
		r, reserved := s.reservations[uid]
		if !reserved {
			continue
		}
		delete(s.reservations, uid)
		for _, plugin := range r.profile.EnqueueExtensions() {
			if plugin.Name() == dynamicResources {
				s.call(reflect.ValueOf(plugin).MethodByName("Unreserve").Interface(), r.state, r.pod, r.node)
			}
		}
	}
	return err
}

// noteFreed stands in for the API server when the plugin deallocates or deletes a claim. The caller does that itself.
func (s *Scheduler) noteFreed(action clienttesting.Action) (handled bool, _ runtime.Object, _ error) {
	switch action := action.(type) {
	case clienttesting.UpdateActionImpl:
		if name := reflect.ValueOf(action.Object).Elem().FieldByName("Name").String(); !slices.Contains(s.freed, name) {
			s.freed = append(s.freed, name)
		}
		return true, action.Object, nil
	default:
		return true, nil, nil
	}
}
