package candidates

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// The actions that get a rollout going.
const (
	RecreateWaitingPods fix.Action = "RecreateWaitingPods"
	ReplaceOldPods      fix.Action = "ReplaceOldPods"
	ResumeRollout       fix.Action = "ResumeRollout"
	StopSurging         fix.Action = "StopSurging"
	UseRecreate         fix.Action = "UseRecreate"
	RaiseMaxUnavailable fix.Action = "RaiseMaxUnavailable"
)

// forRollout lets a controller get from the pods that it has to those of its template.
func forRollout(p *problem.Problem) (candidates []fix.Candidate) {
	if stale := stalePods(p); len(stale) > 0 && len(stale) <= fix.MostNames {
		candidates = append(candidates, fix.Single(RecreateWaitingPods.On(), fix.CostTypo, fix.Change{
			Does:    fmt.Sprintf("delete %s so that %s made afresh", phrase.Some(podspec.Names(stale)), phrase.Agree(len(stale), "it is", "they are")),
			GivesUp: fix.LosesNothing("since no running pod is touched"), Finish: []fix.Command{fix.OnPods("delete", stale)},
		}))
	}
	ref, rolling := p.Workload.Ref, len(p.OldPods()) > 0
	switch w := p.Workload.Object.(type) {
	case *appsv1.Deployment:
		if w.Spec.Paused {
			candidates = append(candidates, fix.Single(ResumeRollout.On(), fix.CostUndo, fix.Change{
				Does: "resume the paused rollout", GivesUp: fix.Loses("whatever else has changed in the template rolls out too"),
				Target: ref, Edit: func(obj kinds.Object) { obj.(*appsv1.Deployment).Spec.Paused = false },
			}))
		}
		if rolling && w.Spec.Strategy.RollingUpdate != nil {
			candidates = append(candidates, changeStrategy(p, w)...)
		}
	case *appsv1.StatefulSet:
		if rolling {
			candidates = append(candidates, replaceOldPods(p))
		}
	case *appsv1.DaemonSet:
		if update := w.Spec.UpdateStrategy.RollingUpdate; rolling && update != nil && kube.Scaled(update.MaxSurge, p.Workload.Wanted, kube.RoundUp) > 0 {
			candidates = append(candidates, fix.Single(StopSurging.On(), fix.CostTune-5, fix.Change{
				Does: "set maxSurge to 0 and maxUnavailable to 1", GivesUp: fix.Loses("each node is without the pod while it is replaced"),
				Target: ref, Edit: func(obj kinds.Object) {
					obj.(*appsv1.DaemonSet).Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{
						MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromInt32(1)),
					}
				},
			}))
		}
	}
	return candidates
}

// replaceOldPods deletes a StatefulSet's old pods, since its controller replaces none while another pod waits.
func replaceOldPods(p *problem.Problem) fix.Candidate {
	// The waiting pods are deleted too, or one of the old template could take the room.
	old, waiting := p.OldPods(), lists.Filter(p.Workload.Pods(), kube.IsWaiting)
	slices.Reverse(old)
	return fix.Candidate{ID: ReplaceOldPods.On(), Cost: fix.CostDisrupt - 5, Strongest: min(len(old), fix.MostNames) - 1, At: func(strength int) fix.Change {
		chosen := old[:strength+1]
		return fix.Change{
			Does:    fmt.Sprintf("delete the outdated %s so that %s replaced now", phrase.Some(podspec.Names(chosen)), phrase.Agree(len(chosen), "it is", "they are")),
			GivesUp: fix.Loses("%s may be down for a moment", phrase.Count(len(chosen), "more pod")),
			Finish:  []fix.Command{fix.OnPods("delete", slices.Concat(waiting, chosen))},
		}
	}}
}

// stalePods returns the waiting pods that their controller would now make differently, and does not replace by itself.
func stalePods(p *problem.Problem) []*v1.Pod {
	template := p.AdmissionTemplate()
	if p.Pod == nil || template == nil || p.Workload.Kind == kinds.Pod.Name || p.Workload.Kind == kinds.Job.Name {
		return nil
	}
	today, err := template.Admit(metav1.ObjectMeta{Namespace: p.Pod.Namespace, Name: p.Pod.Name})
	return lists.Filter(p.Workload.Pods(), func(pod *v1.Pod) bool {
		if !kube.IsWaiting(pod) {
			return false
		}
		if p.IsOutdated(pod) {
			return p.Workload.Kind != kinds.Deployment.Name
		}
		// A LimitRange or a class may have changed, or the template of a ReplicaSet.
		return err == nil && !placedAlike(&today.Spec, &pod.Spec, podspec.Revision(pod) == "")
	})
}

// placedAlike compares the fields that admission gives two pods, and with ownRules those that only a template does.
func placedAlike(a, b *v1.PodSpec, ownRules bool) bool {
	same := equality.Semantic.DeepEqual
	return same(podspec.Requests(a), podspec.Requests(b)) && same(a.NodeSelector, b.NodeSelector) &&
		(!ownRules || same(a.Affinity, b.Affinity) && same(a.Tolerations, b.Tolerations) && same(a.TopologySpreadConstraints, b.TopologySpreadConstraints))
}

func changeStrategy(p *problem.Problem, deployment *appsv1.Deployment) []fix.Candidate {
	ref, replicas, cost := p.Workload.Ref, p.Workload.Wanted, fix.CostRelax
	if waitsForOwnDisk(p) {
		cost = fix.CostUndo // No rollout can go without a gap then.
	}
	candidates := []fix.Candidate{fix.Single(UseRecreate.On(), cost, fix.Change{
		Does: "switch to the Recreate strategy", GivesUp: fix.Loses("every rollout stops all of the old pods before it starts a new one"),
		Target: ref, Edit: func(obj kinds.Object) {
			obj.(*appsv1.Deployment).Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
		},
	})}
	now := kube.Scaled(deployment.Spec.Strategy.RollingUpdate.MaxUnavailable, replicas, kube.RoundDown)
	if now >= replicas {
		return candidates
	}
	return append(candidates, fix.Candidate{ID: RaiseMaxUnavailable.On(), Cost: fix.CostTune - 5, Strongest: replicas - now - 1, At: func(strength int) fix.Change {
		unavailable := now + 1 + strength
		return fix.Change{
			Does:    fmt.Sprintf("set maxUnavailable to %d", unavailable),
			GivesUp: fix.Loses("a rollout may go down to %d of %d pods", replicas-unavailable, replicas),
			Extra:   fix.CostRefine.ByShare(int64(unavailable), int64(replicas)),
			Target:  ref, Edit: func(obj kinds.Object) {
				if update := obj.(*appsv1.Deployment).Spec.Strategy.RollingUpdate; update != nil {
					update.MaxUnavailable = new(intstr.FromInt(unavailable))
				}
			},
		}
	}})
}
