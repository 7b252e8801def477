package step

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// rolloutTargets lets a kind stand alone for all its objects, as every rollout command does.
func (c *command) rolloutTargets() *targetFlags {
	chosen := c.targetFlags().withSelector().withFiles()
	chosen.allByDefault = true
	return chosen
}

func restartVerb(c *command) func([]string) (action, error) {
	chosen := c.rolloutTargets()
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

func pauseVerb(paused bool) verb {
	set := func(d *appsv1.Deployment) (done string, err error) {
		if d.Spec.Paused == paused {
			return "", fmt.Errorf("deployments.apps %q is %s paused", d.Name, choose(paused, "already", "not"))
		}
		d.Spec.Paused = paused
		return choose(paused, "paused", "resumed"), nil
	}
	return func(c *command) func([]string) (action, error) {
		chosen := c.rolloutTargets()
		return func(args []string) (action, error) {
			t, err := chosen.parse(args, kinds.Deployment)
			return func(s *session) {
				s.each(t, func(live kinds.Object) { edit(s, live.(*appsv1.Deployment), set) })
			}, err
		}
	}
}
