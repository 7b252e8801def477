package step

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// slicesOf returns the slices that a node's drivers publish for it, by name, without those of a pool's earlier generations.
func (s *session) slicesOf(node string) []*resourcev1.ResourceSlice {
	var own []*resourcev1.ResourceSlice
	for _, obj := range s.List(kinds.ResourceSlice.Name, "", nil) {
		if slice := obj.(*resourcev1.ResourceSlice); ptr.Deref(slice.Spec.NodeName, "") == node {
			own = append(own, slice)
		}
	}
	slices.SortFunc(own, func(a, b *resourcev1.ResourceSlice) int { return strings.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(slices.Clone(own), func(slice *resourcev1.ResourceSlice) bool {
		return slices.ContainsFunc(own, func(other *resourcev1.ResourceSlice) bool {
			return samePool(slice, other) && other.Spec.Pool.Generation > slice.Spec.Pool.Generation
		})
	})
}

func samePool(a, b *resourcev1.ResourceSlice) bool {
	return a.Spec.Driver == b.Spec.Driver && a.Spec.Pool.Name == b.Spec.Pool.Name
}

// renumber gives a copy other serial numbers, so that a selector for one piece of hardware does not match it. Equal ones stay equal.
func renumber(copied *resourcev1.Device, node string) {
	for name, attribute := range copied.Attributes {
		if lower := strings.ToLower(path.Base(string(name))); attribute.StringValue != nil && (strings.Contains(lower, "uuid") || strings.Contains(lower, "serial")) {
			*attribute.StringValue = uuid.NewSHA1(uuid.NameSpaceOID, []byte(node+"/"+*attribute.StringValue)).String()
		}
	}
}

// addDevices gives a new node devices like its model's, in pools of its own. They are new, so they have no taints.
func (s *session) addDevices(node *v1.Node, models []*resourcev1.ResourceSlice) {
	for _, model := range models {
		slice := &resourcev1.ResourceSlice{
			ObjectMeta: metav1.ObjectMeta{GenerateName: node.Name + "-" + strings.ToLower(model.Spec.Driver) + "-", Labels: model.Labels},
			Spec:       *model.Spec.DeepCopy(),
		}
		slice.Spec.NodeName, slice.Spec.Pool = &node.Name, resourcev1.ResourcePool{Name: node.Name, Generation: 1}
		if model.Spec.Pool.Name != *model.Spec.NodeName {
			slice.Spec.Pool.Name += "/" + model.Spec.Pool.Name
		}
		for _, other := range models {
			if samePool(model, other) {
				slice.Spec.Pool.ResourceSliceCount++
			}
		}
		for i := range slice.Spec.Devices {
			slice.Spec.Devices[i].Taints = nil
			renumber(&slice.Spec.Devices[i], node.Name)
		}
		if err := s.Create(slice); err != nil {
			s.NotJudged(kube.RefOf(model), fmt.Sprintf("new nodes lack its devices, since a copy of it is refused: %v", err))
		}
	}
}
