package conformance

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	"github.com/berth-sched/berth/conformance/judge"
)

// upstream is the linked kube-scheduler as the benchmarks drive it, with none of the extra work of a judge.
type upstream struct {
	*judge.Scheduler
	tb testing.TB

	mu sync.Mutex
	// victims are those that preemption last found on each node.
	victims map[string][]*corev1.Pod
}

func newUpstream(tb testing.TB) *upstream {
	s, err := judge.NewScheduler(tb.Context(), defaultConfiguration, false)
	must(tb, err)
	u := &upstream{Scheduler: s, tb: tb, victims: map[string][]*corev1.Pod{}}
	plugin := judge.PreemptionPlugin(s.Profiles[corev1.DefaultSchedulerName])
	plugin.Evaluator.Interface = watchedPreemption{plugin, u}
	// The benchmark removes victims itself.
	plugin.Executor.PreemptPod = func(context.Context, preemption.Candidate, preemption.ExecutorPreemptor, *corev1.Pod, string) (bool, error) {
		return false, nil
	}
	return u
}

type watchedPreemption struct {
	*defaultpreemption.DefaultPreemption
	upstream *upstream
}

func (w watchedPreemption) SelectVictimsOnNode(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo,
	possible []*preemption.DomainVictim, budgets []*policyv1.PodDisruptionBudget,
) ([]*corev1.Pod, int, *fwk.Status) {
	victims, broken, status := w.DefaultPreemption.SelectVictimsOnNode(ctx, state, pod, node, possible, budgets)
	w.upstream.mu.Lock()
	defer w.upstream.mu.Unlock()
	w.upstream.victims[node.Node().Name] = victims
	return victims, broken, status
}

// place does for upstream what benchload's Place does for berth.
func (u *upstream) place(pod *corev1.Pod) {
	ctx, profile, assumed := u.tb.Context(), u.Profiles[pod.Spec.SchedulerName], *pod
	schedule := func() (*framework.CycleState, scheduler.ScheduleResult, error) {
		must(u.tb, u.Cache.UpdateSnapshot(logr.Discard(), u.Snapshot))
		info, err := framework.NewPodInfo(new(assumed))
		must(u.tb, err)
		state := framework.NewCycleState()
		result, err := u.SchedulePod(ctx, profile, state, &framework.QueuedPodInfo{PodInfo: info})
		return state, result, err
	}
	state, result, err := schedule()
	if unfit, ok := errors.AsType[*framework.FitError](err); ok {
		nomination, status := profile.RunPostFilterPlugins(ctx, state, pod, unfit.Diagnosis.NodeToStatus)
		must(u.tb, status.AsError())
		assumed.Status.NominatedNodeName = nomination.NominatedNodeName
		for _, victim := range u.victims[nomination.NominatedNodeName] {
			must(u.tb, u.Remove(victim))
		}
		state, result, err = schedule()
	}
	must(u.tb, err)
	assumed.Spec.NodeName = result.SuggestedHost
	must(u.tb, u.Cache.AssumePod(logr.Discard(), &assumed))
	must(u.tb, profile.RunReservePluginsReserve(ctx, state, &assumed, assumed.Spec.NodeName).AsError())
}
