package step

import (
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// An imageChange is for one container, or for all if that is "*".
type imageChange struct{ container, image string }

func setImageVerb(c *command) func([]string) (action, error) {
	chosen := c.targetFlags().withSelector().withAll().withFiles()
	return func(args []string) (action, error) {
		resources, pairs, err := splitChanges(args, "image", "=")
		if err != nil {
			return nil, err
		}
		changes := make([]imageChange, len(pairs))
		for i, pair := range pairs {
			container, image, _ := strings.Cut(pair, "=")
			if container == "" || image == "" {
				return nil, fmt.Errorf("an image update is CONTAINER=IMAGE, not %q", pair)
			}
			changes[i] = imageChange{container, image}
		}
		t, err := chosen.parse(resources, withPodSpec...)
		return func(s *session) {
			s.each(t, func(live kinds.Object) { s.setImages(live, changes) })
		}, err
	}
}

// setImages goes on after a container that it does not find, and says nothing if nothing changes, as kubectl does.
func (s *session) setImages(live kinds.Object, changes []imageChange) {
	obj := live.DeepCopyObject().(kinds.Object)
	spec := kinds.PodSpec(obj)
	if spec == nil {
		s.refuse(fmt.Errorf("%s/%s has no pod template", qualified(kinds.Of(obj)), obj.GetName()))
		return
	}
	for _, change := range changes {
		found := false
		for container := range kube.Containers(spec) {
			if change.container == "*" || change.container == container.Name {
				container.Image, found = change.image, true
			}
		}
		if !found {
			s.refuse(fmt.Errorf("%s/%s: unable to find container named %q%s", qualified(kinds.Of(obj)), obj.GetName(), change.container, containersThereAre(spec)))
		}
	}
	if changed, err := update(s, live, obj); changed || err != nil {
		s.report(live, "image updated", err)
	}
}

// containersThereAre follows kubectl's message about a container that it does not find.
func containersThereAre(spec *v1.PodSpec) string {
	var names []string
	for container := range kube.Containers(spec) {
		names = append(names, container.Name)
	}
	if len(names) == 0 {
		return ""
	}
	return " (it has: " + strings.Join(names, ", ") + ")"
}
