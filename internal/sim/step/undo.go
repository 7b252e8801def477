package step

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/workload"
)

// A revision is a template that a workload has had.
type revision struct {
	number   int64
	template *v1.PodTemplateSpec
}

func undoVerb(c *command) func([]string) (action, error) {
	chosen := c.rolloutTargets()
	number := c.flags.Int64("to-revision", 0, "")
	return func(args []string) (action, error) {
		t, err := chosen.parse(args, kinds.Deployment, kinds.StatefulSet, kinds.DaemonSet)
		return func(s *session) {
			s.each(t, func(live kinds.Object) {
				edit(s, live, func(obj kinds.Object) (string, error) { return undo(obj, historyOf(s, live), *number) })
			})
		}, err
	}
}

// undo gives a workload the template of a revision, or for 0 that of the last but one.
func undo(obj kinds.Object, history []revision, number int64) (done string, err error) {
	deployment, isDeployment := obj.(*appsv1.Deployment)
	i := len(history) - 2
	if number != 0 {
		i = slices.IndexFunc(history, func(r revision) bool { return r.number == number })
	}
	switch name := qualified(kinds.Of(obj)) + "/" + obj.GetName(); {
	case i < 0 && number != 0:
		return "", fmt.Errorf("%s: unable to find specified revision %d in history", name, number)
	case i < 0 && isDeployment:
		return "", fmt.Errorf("no rollout history found for deployment %q", obj.GetName())
	case i < 0:
		return "", fmt.Errorf("%s: no last revision to roll back to", name)
	case isDeployment && deployment.Spec.Paused:
		return "", fmt.Errorf("you cannot rollback a paused deployment; resume it first with 'kubectl rollout resume deployment/%s' and try again", obj.GetName())
	}
	template := kinds.PodTemplate(obj)
	if workload.SameTemplate(history[i].template, template) {
		return fmt.Sprintf("skipped rollback (current template already matches revision %d)", number), nil
	}
	history[i].template.DeepCopyInto(template)
	if isDeployment {
		delete(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	}
	return "rolled back", nil
}

// historyOf returns the revisions that a workload's ReplicaSets or ControllerRevisions keep, oldest first.
func historyOf(cluster Cluster, owner kinds.Object) (history []revision) {
	kind := choose(kinds.Of(owner) == kinds.Deployment, kinds.ReplicaSet, kinds.ControllerRevision)
	for _, obj := range sorted(cluster.List(kind.Name, owner.GetNamespace(), labels.Everything())) {
		if !metav1.IsControlledBy(obj, owner) {
			continue
		}
		switch o := obj.(type) {
		case *appsv1.ReplicaSet:
			if number, err := strconv.ParseInt(o.Annotations[workload.RevisionAnnotation], 10, 64); err == nil {
				history = append(history, revision{number, &o.Spec.Template})
			}
		case *appsv1.ControllerRevision:
			if template := workload.DecodeRevision(o); template != nil {
				history = append(history, revision{o.Revision, template})
			}
		}
	}
	slices.SortStableFunc(history, func(a, b revision) int { return cmp.Compare(a.number, b.number) })
	return history
}
