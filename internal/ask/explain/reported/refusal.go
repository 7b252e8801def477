package reported

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

const failedCreate = "FailedCreate"

// refusalOf tells why a workload's controller cannot create its pods, if it says that it cannot.
func (c *Cluster) refusalOf(w *workload) (account, bool) {
	for _, controller := range w.controllers {
		message, refused := failureCondition(controller)
		// An event outlasts what it tells of, so it counts only while pods are missing.
		if !refused && w.lacksPodsOf(controller) {
			if event := c.latestEvent(controller, failedCreate); event != nil {
				message, refused = event.Message, true
			}
		}
		if !refused {
			continue
		}
		refusal := parseRefusal(message)
		a := quoting("the API server refuses the pods of "+phrase.Object(w.Ref), refusal.reason)
		a.outcome, a.message = problem.NotCreated, message
		for _, quota := range c.quotas[w.Namespace] {
			if quota.Name == refusal.quota {
				a.details = append(a.details, quotaClause(quota))
			}
		}
		return a, true
	}
	return account{}, false
}

func (w *workload) lacksPodsOf(controller kinds.Object) bool {
	return kinds.Of(controller) != kinds.Deployment &&
		w.count(func(pod *v1.Pod) bool { return kube.IsActive(pod) && metav1.IsControlledBy(pod, controller) }) < wantedBy(controller)
}

func failureCondition(controller kinds.Object) (message string, found bool) {
	note := func(status v1.ConditionStatus, reason, text string) {
		if status == v1.ConditionTrue && reason == failedCreate || reason == "ReplicaSetCreateError" {
			message, found = text, true
		}
	}
	switch obj := controller.(type) {
	case *appsv1.Deployment:
		for _, c := range obj.Status.Conditions {
			note(c.Status, c.Reason, c.Message)
		}
	case *appsv1.ReplicaSet:
		for _, c := range obj.Status.Conditions {
			note(c.Status, c.Reason, c.Message)
		}
	case *v1.ReplicationController:
		for _, c := range obj.Status.Conditions {
			note(c.Status, c.Reason, c.Message)
		}
	}
	return message, found
}

func quotaClause(quota *v1.ResourceQuota) string {
	var shares []string
	for _, name := range slices.Sorted(maps.Keys(quota.Status.Hard)) {
		shares = append(shares, fmt.Sprintf("%s of %s %s", quota.Status.Used.Name(name, ""), quota.Status.Hard.Name(name, ""), name))
	}
	return fmt.Sprintf("the namespace now uses, of ResourceQuota %s: %s", quota.Name, strings.Join(shares, ", "))
}
