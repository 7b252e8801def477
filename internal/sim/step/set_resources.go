package step

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/validation"
)

type setResourcesOptions struct {
	containers string
	resources  v1.ResourceRequirements
}

func setResourcesVerb(c *command) func([]string) (action, error) {
	var r setResourcesOptions
	chosen := c.targetFlags().withSelector().withAll().withFiles()
	c.flags.StringVarP(&r.containers, "containers", "c", "*", "")
	requests, limits := c.flags.String("requests", "", ""), c.flags.String("limits", "", "")
	return func(args []string) (action, error) {
		if *requests == "" && *limits == "" {
			return nil, errors.New("you must specify an update to requests or limits (in the form of --requests/--limits)")
		}
		var errRequests, errLimits error
		r.resources.Requests, errRequests = parseResources(*requests)
		r.resources.Limits, errLimits = parseResources(*limits)
		t, err := chosen.parse(args, withPodSpec...)
		return func(s *session) {
			s.each(t, func(live kinds.Object) { edit(s, live, r.apply) })
		}, errors.Join(errRequests, errLimits, err)
	}
}

// parseResources reads cpu=200m,memory=512Mi.
func parseResources(text string) (v1.ResourceList, error) {
	if text == "" {
		return nil, nil
	}
	amounts := map[string]string{}
	for pair := range strings.SplitSeq(text, ",") {
		name, amount, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("invalid argument syntax %s, expected <resource>=<value>", pair)
		}
		amounts[name] = amount
	}
	// As part of a pod, the quantities get the checks and the hints that a manifest's do.
	document, err := json.Marshal(map[string]map[string]map[string]string{"spec": {"overhead": amounts}})
	if err != nil {
		return nil, err
	}
	pod, err := manifest.Decode(kinds.Pod, document)
	if err == nil {
		err = validation.CheckLimits(pod).ToAggregate()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %s", text, strings.NewReplacer("spec.overhead.", "", "spec.overhead", "").Replace(err.Error()))
	}
	return pod.(*v1.Pod).Spec.Overhead, nil
}

func (r *setResourcesOptions) apply(obj kinds.Object) (done string, err error) {
	spec := cmp.Or(kinds.PodSpec(obj), &v1.PodSpec{})
	overlay := func(list, changes v1.ResourceList) v1.ResourceList {
		if list == nil {
			return changes.DeepCopy()
		}
		maps.Copy(list, changes.DeepCopy())
		return list
	}
	found := false
	for container := range kube.Containers(spec) {
		// A malformed pattern matches no container, which is refused below.
		if matches, _ := path.Match(r.containers, container.Name); matches {
			own := &container.Resources
			own.Requests, own.Limits = overlay(own.Requests, r.resources.Requests), overlay(own.Limits, r.resources.Limits)
			found = true
		}
	}
	if !found {
		return "", fmt.Errorf("%s/%s: unable to find container named %s%s", qualified(kinds.Of(obj)), obj.GetName(), r.containers, containersThereAre(spec))
	}
	return "resource requirements updated", nil
}
