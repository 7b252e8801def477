package diagnose

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// rolloutRemedies let a controller get from the pods that it has to those of its template.
func (t *trouble) rolloutRemedies() (remedies []remedy) {
	if stale := t.stalePods(); len(stale) > 0 && len(stale) <= mostNodes {
		remedies = append(remedies, single("recreate the waiting pods", costSlip, change{
			does:    fmt.Sprintf("delete %s so that %s made afresh", some(podNames(stale)), agree(len(stale), "it is", "they are")),
			givesUp: "nothing, since no running pod is touched", finish: []string{t.deletePods(stale)},
		}))
	}
	ref, replaces := t.workload.Ref, len(t.predecessors()) > 0
	switch w := t.workload.Object.(type) {
	case *appsv1.Deployment:
		if w.Spec.Paused {
			remedies = append(remedies, single("resume the rollout", costUndo, change{
				does: "resume the paused rollout", givesUp: "whatever else has changed in the template rolls out too",
				target: ref, edit: func(obj kinds.Object) { obj.(*appsv1.Deployment).Spec.Paused = false },
			}))
		}
		if replaces && w.Spec.Strategy.RollingUpdate != nil {
			remedies = append(remedies, t.strategyRemedies(w)...)
		}
	case *appsv1.StatefulSet:
		if replaces {
			remedies = append(remedies, t.replaceByHand())
		}
	case *appsv1.DaemonSet:
		if update := w.Spec.UpdateStrategy.RollingUpdate; replaces && update != nil && scaled(update.MaxSurge, t.workload.Wanted, true) > 0 {
			remedies = append(remedies, single("stop surging", costTune-5, change{
				does: "set maxSurge to 0 and maxUnavailable to 1", givesUp: "each node is without the pod while it is replaced",
				target: ref, edit: func(obj kinds.Object) {
					obj.(*appsv1.DaemonSet).Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{
						MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromInt32(1)),
					}
				},
			}))
		}
	}
	return remedies
}

// replaceByHand does a StatefulSet's work for it, since it replaces no old pod while another waits.
func (t *trouble) replaceByHand() remedy {
	// A waiting pod goes too, or one of the old template would take the room.
	old, waiting := t.predecessors(), filter(t.workload.Pods(), isWaiting)
	slices.Reverse(old)
	return remedy{name: "replace outdated pods", cost: costDisrupt - 5, strongest: min(len(old), mostNodes) - 1, dose: func(strength int) change {
		chosen := old[:strength+1]
		return change{
			does:    fmt.Sprintf("delete the outdated %s so that %s replaced now", some(podNames(chosen)), agree(len(chosen), "it is", "they are")),
			givesUp: count(len(chosen), "more pod") + " may be down for a moment", finish: []string{t.deletePods(slices.Concat(waiting, chosen))},
		}
	}}
}

// stalePods returns the waiting pods that their controller would now make differently, and does not replace by itself.
func (t *trouble) stalePods() []*v1.Pod {
	template := t.admissionTemplate()
	if t.pod == nil || template == nil || t.workload.Kind == kinds.Pod.Name || t.workload.Kind == kinds.Job.Name {
		return nil
	}
	today, err := template.Admit(metav1.ObjectMeta{Namespace: t.pod.Namespace, Name: t.pod.Name})
	return filter(t.workload.Pods(), func(pod *v1.Pod) bool {
		if !isWaiting(pod) {
			return false
		}
		if t.outdated(pod) {
			return t.workload.Kind != kinds.Deployment.Name
		}
		// A LimitRange or a class may have changed, or the template of a ReplicaSet.
		return err == nil && !placedAlike(&today.Spec, &pod.Spec, revisionOf(pod) == "")
	})
}

func scaled(value *intstr.IntOrString, total int, roundUp bool) int {
	n, _ := intstr.GetScaledValueFromIntOrPercent(value, total, roundUp) // What is missing or malformed counts as 0.
	return n
}

func (t *trouble) strategyRemedies(deployment *appsv1.Deployment) []remedy {
	ref, replicas := t.workload.Ref, t.workload.Wanted
	remedies := []remedy{single("switch to the Recreate strategy", costRelax, change{
		does: "switch to the Recreate strategy", givesUp: "every rollout stops all of the old pods before it starts a new one",
		target: ref, edit: func(obj kinds.Object) {
			obj.(*appsv1.Deployment).Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
		},
	})}
	now := scaled(deployment.Spec.Strategy.RollingUpdate.MaxUnavailable, replicas, false)
	if now >= replicas {
		return remedies
	}
	return append(remedies, remedy{name: "raise maxUnavailable", cost: costTune - 5, strongest: replicas - now - 1, dose: func(strength int) change {
		unavailable := now + 1 + strength
		return change{
			does:    fmt.Sprintf("set maxUnavailable to %d", unavailable),
			givesUp: fmt.Sprintf("a rollout may go down to %d of %d pods", replicas-unavailable, replicas),
			target:  ref, edit: func(obj kinds.Object) {
				if update := obj.(*appsv1.Deployment).Spec.Strategy.RollingUpdate; update != nil {
					update.MaxUnavailable = new(intstr.FromInt(unavailable))
				}
			},
		}
	}})
}

func (t *trouble) gateRemedies() []remedy {
	does := "remove the " + gatesOf(t.pod)
	givesUp := "the pods start before whatever the gate waits for"
	remedies := []remedy{t.editPod(costRelax, does+" from the template", givesUp, func(spec *v1.PodSpec) { spec.SchedulingGates = nil })}
	gated := filter(t.workload.Pods(), func(p *v1.Pod) bool { return isWaiting(p) && len(p.Spec.SchedulingGates) > 0 })
	if len(gated) > mostNodes {
		return remedies
	}
	words := slices.Concat([]string{"patch", "pod"}, podNames(gated), []string{"-p", `{"spec":{"schedulingGates":null}}`})
	lift := single(does, costUndo, change{does: does + " from " + some(podNames(gated)), givesUp: givesUp, finish: []string{t.kubectl(t.pod.Namespace, words...)}})
	if t.subject().Kind == kinds.Pod.Name {
		return []remedy{lift}
	}
	return append(remedies, lift)
}

func gatesOf(pod *v1.Pod) string {
	var names []string
	for _, gate := range pod.Spec.SchedulingGates {
		names = append(names, gate.Name)
	}
	return agree(len(names), "scheduling gate ", "scheduling gates ") + some(names)
}

func (t *trouble) schedulerRemedies() []remedy {
	name := t.pod.Spec.SchedulerName
	if t.cluster.Engine().Serves(name) {
		return nil
	}
	return []remedy{t.editPod(costRelax, "leave the pod to the default scheduler", "whatever the scheduler "+name+" would do for it",
		func(spec *v1.PodSpec) { spec.SchedulerName = "" })}
}

// strandedRemedies free a controller from pods on a node that does not answer.
func (t *trouble) strandedRemedies() []remedy {
	if t.pod == nil || t.workload.Kind == kinds.Pod.Name || !t.isDown(t.pod.Spec.NodeName) {
		return nil
	}
	stranded := filter(t.workload.Pods(), func(p *v1.Pod) bool { return !kube.IsFinished(p) && t.isDown(p.Spec.NodeName) })
	if len(stranded) == 0 || len(stranded) > mostNodes {
		return nil
	}
	return []remedy{single("force the stranded pods out", costRelax, change{
		does:    fmt.Sprintf("force-delete %s once you know that its node is off", some(podNames(stranded))),
		givesUp: "if the node is only cut off, two copies of a pod run at once and may corrupt their data",
		finish:  []string{t.deletePods(stranded, "--force", "--grace-period=0")},
	})}
}

func (d *Doctor) isDown(name string) bool {
	node := get[*v1.Node](d.cluster, "", name)
	return node != nil && kube.IsDown(node)
}
