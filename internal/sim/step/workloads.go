package step

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/validation"
)

func scaleVerb(c *command) func([]string) (action, error) {
	chosen := c.targetFlags().withSelector().withAll().withFiles()
	replicas := c.flags.Int64("replicas", -1, "")
	expected := c.flags.Int32("current-replicas", -1, "")
	c.ignoreValues("timeout")
	scale := func(obj kinds.Object) (string, error) {
		count := kinds.SpecOf(obj).Replicas
		if *expected >= 0 && *count != nil && **count != *expected {
			return "", fmt.Errorf("%s/%s: Expected replicas to be %d, was %d", qualified(kinds.Of(obj)), obj.GetName(), *expected, **count)
		}
		*count = new(int32(*replicas))
		return "scaled", nil
	}
	return func(args []string) (action, error) {
		if *replicas < 0 {
			return nil, errors.New("the --replicas=COUNT flag is required, and COUNT must be greater than or equal to 0")
		}
		if *replicas > validation.MaxReplicas {
			return nil, fmt.Errorf("--replicas=%d is past berth's limit of %d pods for one workload", *replicas, validation.MaxReplicas)
		}
		t, err := chosen.parse(args, kinds.Deployment, kinds.StatefulSet, kinds.ReplicaSet, kinds.ReplicationController)
		return func(s *session) {
			if s.each(t, func(live kinds.Object) { edit(s, live, scale) }) == 0 && len(s.Refusals) == 0 {
				s.refuse(errors.New("no objects passed to scale"))
			}
		}, err
	}
}

func restartVerb(c *command) func([]string) (action, error) {
	chosen := c.targetFlags().withSelector().withFiles()
	chosen.allByDefault = true
	return func(args []string) (action, error) {
		t, err := chosen.parse(args, kinds.Deployment, kinds.StatefulSet, kinds.DaemonSet)
		return func(s *session) {
			s.each(t, func(live kinds.Object) { edit(s, live, restart) })
		}, err
	}
}

func restart(obj kinds.Object) (done string, err error) {
	if deployment, ok := obj.(*appsv1.Deployment); ok && deployment.Spec.Paused {
		return "", fmt.Errorf("deployments.apps %q can't restart paused deployment (run rollout resume first)", obj.GetName())
	}
	// kubectl writes the time of day. All that matters is that it is new, and a plan must not read the clock.
	const annotation = "kubectl.kubernetes.io/restartedAt"
	template := kinds.PodTemplate(obj)
	last, err := time.Parse(time.RFC3339, template.Annotations[annotation])
	if err != nil {
		last = obj.GetCreationTimestamp().Time
	}
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, annotation, last.Add(time.Second).UTC().Format(time.RFC3339))
	return "restarted", nil
}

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
		t, err := chosen.parse(args, kinds.Deployment, kinds.StatefulSet, kinds.DaemonSet, kinds.ReplicaSet, kinds.ReplicationController, kinds.Job, kinds.Pod)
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
		return "", fmt.Errorf("%s/%s: unable to find container named %s", qualified(kinds.Of(obj)), obj.GetName(), r.containers)
	}
	return "resource requirements updated", nil
}
