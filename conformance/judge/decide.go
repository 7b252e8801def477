package judge

import (
	"errors"
	"maps"
	"runtime"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
)

// A Verdict is what one pass of kube-scheduler's algorithm makes of a pod, preemption included.
type Verdict struct {
	// Node is the one that it chose, of so many feasible ones.
	Node     string `json:",omitempty"`
	Feasible int    `json:",omitempty"`

	// Message is set if it chose none. Unless the pod is Unschedulable, that is an error of the scheduler's.
	Message       string   `json:",omitempty"`
	Unschedulable bool     `json:",omitempty"`
	Refused       bool     `json:",omitempty"` // by a pre-filter
	Rules         []string `json:",omitempty"` // the plugins that rejected it
	// NotEnqueued means that it is not tried at all.
	NotEnqueued bool `json:",omitempty"`
	// Errors has those of the filters on all nodes. It is a matter of chance which of them becomes the message.
	Errors []string `json:",omitempty"`
	// PostFilterError is set if a filter has failed in preemption. Freed are the claims that are to be deallocated or deleted.
	PostFilterError string   `json:",omitempty"`
	Freed           []string `json:",omitempty"`
	// Nominated is the pod's nominated node afterwards.
	Nominated  string      `json:",omitempty"`
	Preemption *Preemption `json:",omitempty"`

	// The rest is only for a pod that has no node. Scores has every feasible node, with each weighted score that is not zero.
	Scores map[string]Scores `json:",omitempty"`
	// Unscored means that scoring fails, so that only the keys of Scores count.
	Unscored bool `json:",omitempty"`
	// Rejections counts the nodes that each filter rejects, and HeldByNominees those that only a nominated pod closes.
	Rejections     map[string]int `json:",omitempty"`
	HeldByNominees int            `json:",omitempty"`
}

// Scores are weighted, by plugin.
type Scores map[string]int64

// A Preemption is what is to happen on the nominated node.
type Preemption struct {
	Victims []string
	// BreaksBudget is about that node, and OthersBreakBudget about any other where preemption would help.
	BreaksBudget, OthersBreakBudget bool `json:",omitempty"`
}

// A cycle is the state of the last decision, which Reserve and Release go on with.
type cycle struct {
	profile framework.Framework
	state   *framework.CycleState
}

// Decide judges a pod that Set has been given. A bound pod is judged as if it were not yet there.
func (s *Scheduler) Decide(pod *corev1.Pod) (v Verdict, err error) {
	if v.Message = s.whyNotEnqueued(pod); v.Message != "" {
		v.NotEnqueued = true
		return v, nil
	}
	if pod.Spec.NodeName != "" {
		if err := s.uncache(pod); err != nil {
			return v, err
		}
		defer func() { err = errors.Join(err, s.Cache.AddPod(s.log, pod)) }()
	}
	info, _ := framework.NewPodInfo(pod) // A term that does not parse is the plugins' to report.
	if err := s.Cache.UpdateSnapshot(s.log, s.Snapshot); err != nil {
		return v, err
	}
	s.last = cycle{s.Profiles[pod.Spec.SchedulerName], framework.NewCycleState()}
	results := s.call(s.SchedulePod, s.last.profile, s.last.state, pod, &framework.QueuedPodInfo{PodInfo: info})
	failure, _ := results[1].Interface().(error)
	if unfit, ok := errors.AsType[*framework.FitError](failure); ok {
		err = s.postFilter(pod, unfit, &v)
	} else if failure != nil {
		v.Message, v.Unschedulable = failure.Error(), errors.Is(failure, scheduler.ErrNoNodesAvailable)
	} else {
		result := results[0].Interface().(scheduler.ScheduleResult)
		v.Node, v.Feasible = result.SuggestedHost, result.FeasibleNodes
	}
	if err == nil && pod.Spec.NodeName == "" {
		err = s.judgeEachNode(pod, &v)
	}
	return v, err
}

func (s *Scheduler) postFilter(pod *corev1.Pod, unfit *framework.FitError, v *Verdict) (err error) {
	v.Unschedulable, v.Refused = true, unfit.Diagnosis.PreFilterMsg != ""
	v.Rules = slices.Sorted(maps.Keys(unfit.Diagnosis.UnschedulablePlugins))
	if s.last.profile.HasPostFilterPlugins() {
		v.Nominated, s.freed = pod.Status.NominatedNodeName, nil
		result, status := s.last.profile.RunPostFilterPlugins(s.ctx, s.last.state, pod, unfit.Diagnosis.NodeToStatus)
		if unfit.Diagnosis.PostFilterMsg = status.Message(); result != nil && result.NominatingInfo != nil {
			v.Nominated = result.NominatedNodeName
		}
		if v.Freed = s.freed; strings.Contains(status.Message(), "filter plugin") {
			v.PostFilterError = status.Message()
		}
		if status.IsSuccess() {
			v.Preemption, err = s.preemptionOn(v.Nominated, pod, unfit)
		}
	}
	v.Message = unfit.Error()
	return err
}

// preemptionOn asks again for the victims, which the plugin does not return.
func (s *Scheduler) preemptionOn(chosen string, pod *corev1.Pod, unfit *framework.FitError) (*Preemption, error) {
	plugin := PreemptionPlugin(s.last.profile)
	// The evictions go on in the background, and until they end the queue would take the pod for a gated one.
	for !plugin.PreEnqueue(s.ctx, pod).IsSuccess() {
		runtime.Gosched()
	}
	s.client.ClearActions()

	all, listErr := s.Snapshot.List()
	budgets, err := s.informers.Policy().V1().PodDisruptionBudgets().Lister().List(labels.Everything())
	if err := errors.Join(listErr, err); err != nil {
		return nil, err
	}
	nodes := all[:0:0]
	for _, node := range all {
		if unfit.Diagnosis.NodeToStatus.Get(node.Node().Name).Code().String() == "Unschedulable" {
			nodes = append(nodes, node)
		}
	}
	// It has an error for each node where no pod need go. The plugin goes on without those nodes, too.
	candidates, _, _ := plugin.Evaluator.DryRunPreemption(s.ctx, s.last.state, pod, nodes, budgets, 0, int32(len(nodes)))
	p := &Preemption{}
	for _, c := range candidates {
		if breaks := c.Victims().NumPDBViolations > 0; c.Name() != chosen {
			p.OthersBreakBudget = p.OthersBreakBudget || breaks
		} else {
			p.BreaksBudget = breaks
			for _, victim := range c.Victims().Pods {
				p.Victims = append(p.Victims, victim.Name)
			}
		}
	}
	return p, nil
}

// PreemptionPlugin returns the profile's DefaultPreemption, or nil.
func PreemptionPlugin(profile framework.Framework) *defaultpreemption.DefaultPreemption {
	for _, plugin := range profile.EnqueueExtensions() {
		if plugin, ok := plugin.(*defaultpreemption.DefaultPreemption); ok {
			return plugin
		}
	}
	return nil
}

// judgeEachNode runs the filters and the scores on every node, which a decision may cut short.
func (s *Scheduler) judgeEachNode(pod *corev1.Pod, v *Verdict) error {
	profile, state := s.last.profile, framework.NewCycleState()
	narrowed, status, _ := profile.RunPreFilterPlugins(s.ctx, state, pod)
	nodes, err := s.Snapshot.List()
	if err != nil || !status.IsSuccess() {
		return err
	}
	feasible := nodes[:0:0]
	v.Scores, v.Rejections = map[string]Scores{}, map[string]int{}
	for _, node := range nodes {
		if !narrowed.AllNodes() && !narrowed.NodeNames.Has(node.Node().Name) {
			continue
		}
		if status := profile.RunFilterPluginsWithNominatedPods(s.ctx, state, pod, node); status.IsSuccess() {
			feasible, v.Scores[node.Node().Name] = append(feasible, node), Scores{}
		} else if status.Code().String() == "Error" {
			if !slices.Contains(v.Errors, status.Message()) {
				v.Errors = append(v.Errors, status.Message())
			}
		} else if v.Rejections[status.Plugin()]++; profile.RunFilterPlugins(s.ctx, state, pod, node).IsSuccess() {
			v.HeldByNominees++
		}
	}
	if len(v.Errors) > 0 {
		slices.Sort(v.Errors)
		v.Scores, feasible = nil, nil
	}
	if v.Unscored = len(feasible) == 0 || !profile.RunPreScorePlugins(s.ctx, state, pod, feasible).IsSuccess(); v.Unscored {
		return nil
	}
	scored, status := profile.RunScorePlugins(s.ctx, state, pod, feasible)
	v.Unscored = !status.IsSuccess()
	for _, node := range scored {
		for _, score := range node.Scores {
			if score.Score != 0 {
				v.Scores[node.Name][score.Name] = score.Score
			}
		}
	}
	return nil
}

// Reserve has the plugins set aside what the pod of the last decision needs on the node.
func (s *Scheduler) Reserve(pod *corev1.Pod, node string) error {
	s.reservations[pod.UID] = reservation{s.last, pod, node}
	return s.last.profile.RunReservePluginsReserve(s.ctx, s.last.state, pod, node).AsError()
}

// Release undoes Reserve.
func (s *Scheduler) Release(pod *corev1.Pod, node string) {
	delete(s.reservations, pod.UID)
	s.last.profile.RunReservePluginsUnreserve(s.ctx, s.last.state, pod, node)
}
