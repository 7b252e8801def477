package step

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/autoscale"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/validation"
)

// A peakChoice is the workloads that a peak is about, each named by itself or by its autoscaler.
type peakChoice struct {
	kind      string // as it was spelt, since it may be a custom resource's; "" for any
	name      string // "" for any
	namespace string // "" for all
	labels    labels.Selector
}

func peakVerb(c *command) func([]string) (action, error) {
	f := c.targetFlags().withSelector().withAll()
	c.flags.BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "")
	return func(args []string) (action, error) {
		choices, err := f.parsePeak(args)
		return func(s *session) {
			for _, choice := range choices {
				s.peak(choice)
			}
		}, err
	}
}

var errPeakUsage = errors.New("the step is: peak KIND/NAME..., peak -l SELECTOR or peak --all")

func (f *targetFlags) parsePeak(args []string) (choices []peakChoice, err error) {
	base := peakChoice{namespace: f.namespace}
	if base.labels, err = labels.Parse(f.selector); err != nil {
		return nil, fmt.Errorf("invalid selector %q: %w", f.selector, err)
	}
	if len(args) > 0 && !strings.Contains(args[0], "/") {
		base.kind, args = args[0], args[1:]
	}
	if f.selecting() == (len(args) > 0) || f.all && f.selector != "" || f.allNamespaces && len(args) > 0 {
		return nil, errPeakUsage
	}
	if f.selecting() {
		// The worst day comes to every namespace at once.
		if f.allNamespaces || !f.flags.Changed("namespace") {
			base.namespace = ""
		}
		choices = []peakChoice{base}
	}
	for _, arg := range args {
		choice := base
		if choice.name = arg; base.kind == "" {
			choice.kind, choice.name, _ = strings.Cut(arg, "/")
		}
		if choice.kind == "" || choice.name == "" || strings.Contains(choice.name, "/") {
			return nil, errPeakUsage
		}
		choices = append(choices, choice)
	}
	for _, choice := range choices {
		if kind := kinds.Lookup(choice.kind); kind != nil && kind != kinds.HorizontalPodAutoscaler && !slices.Contains(autoscale.Scalable, kind) {
			return nil, fmt.Errorf("no HorizontalPodAutoscaler can scale %s, which have no replica count", kind.Resource)
		}
	}
	return choices, nil
}

// picks takes a selector to be for the workload or for its autoscaler. workload may be nil.
func (p peakChoice) picks(a *autoscale.Autoscaler, workload kinds.Object) bool {
	target := autoscale.TargetOf(a)
	name, isKind := target.Name, true
	switch kind := kinds.Lookup(p.kind); {
	case kind == kinds.HorizontalPodAutoscaler:
		name = a.Name
	case kind != nil:
		isKind = kind == target.HeldKind()
	case p.kind != "":
		isKind = target.HeldKind() == nil && kinds.Spells(p.kind, target.Kind)
	}
	return isKind && (p.name == "" || p.name == name) &&
		(p.labels.Matches(labels.Set(a.Labels)) && p.matchesPresence() || workload != nil && p.labels.Matches(labels.Set(workload.GetLabels())))
}

// matchesPresence is false of a selector such as tier!=batch, which every autoscaler without labels would pass.
func (p peakChoice) matchesPresence() bool {
	return p.labels.Empty() || kinds.Lookup(p.kind) == kinds.HorizontalPodAutoscaler || !p.labels.Matches(labels.Set{})
}

func (s *session) peak(choice peakChoice) {
	byTarget := map[autoscale.Target][]*autoscale.Autoscaler{}
	for _, obj := range sorted(s.List(kinds.HorizontalPodAutoscaler.Name, choice.namespace, nil)) {
		a := obj.(*autoscale.Autoscaler)
		byTarget[autoscale.TargetOf(a)] = append(byTarget[autoscale.TargetOf(a)], a)
	}
	picked := 0
	for _, target := range slices.SortedFunc(maps.Keys(byTarget), autoscale.Target.Compare) {
		workload := target.Workload(typedObjects{s})
		if slices.ContainsFunc(byTarget[target], func(a *autoscale.Autoscaler) bool { return choice.picks(a, workload) }) {
			picked++
			s.peakTarget(target, workload, byTarget[target], choice)
		}
	}
	switch listed := slices.Contains(s.Listed(), kinds.HorizontalPodAutoscaler); {
	case picked == 0 && listed:
		s.refuse(choice.noneFound())
	case picked == 0:
		s.refuse(fmt.Errorf("%w, though the cluster may have one: %s", choice.noneFound(), autoscalersUnlisted))
	case !listed && choice.name == "":
		s.NotJudged(kube.Ref{Kind: kinds.HorizontalPodAutoscaler.Name}, "the peak may miss some, since "+autoscalersUnlisted)
	}
}

const autoscalersUnlisted = "the input does not list the cluster's own; add the output of kubectl get hpa -A -o yaml, or take a new snapshot"

func (p peakChoice) noneFound() error {
	where := choose(p.namespace == "", "", " in namespace "+p.namespace)
	switch {
	case p.name != "" && kinds.Lookup(p.kind) == kinds.HorizontalPodAutoscaler:
		return fmt.Errorf("there is no HorizontalPodAutoscaler %s%s", p.name, where)
	case p.name != "":
		return fmt.Errorf("no HorizontalPodAutoscaler%s scales %s/%s", where, p.kind, p.name)
	case !p.labels.Empty():
		return fmt.Errorf("no workload%s that matches %q has a HorizontalPodAutoscaler", where, p.labels)
	}
	return fmt.Errorf("there is no HorizontalPodAutoscaler%s%s", choose(p.kind == "", "", " for "+p.kind), where)
}

func (s *session) peakTarget(target autoscale.Target, workload kinds.Object, autoscalers []*autoscale.Autoscaler, choice peakChoice) {
	name := strings.ToLower(strings.TrimSuffix(target.Kind+"."+target.Group, ".")) + "/" + target.Name
	if choice.namespace == "" {
		name += " in " + target.Namespace
	}
	bounds, _ := autoscale.BoundsOf(autoscalers)
	if workload == nil {
		switch missing := fmt.Errorf("HorizontalPodAutoscaler %s scales %s, which does not exist", autoscalers[0].Name, name); {
		case s.mayExist(target):
			s.NotJudged(target.Ref, fmt.Sprintf("the peak would take it to %d replicas, but berth holds neither it nor one ReplicaSet that has all its pods", bounds.Max))
		case choice.name != "":
			s.refuse(missing)
		default:
			s.warn("%v", missing)
		}
		return
	}
	switch count := autoscale.Replicas(workload); {
	case count == 0 && !slices.ContainsFunc(autoscalers, autoscale.ScalesFromZero):
		s.print("%s stays at 0, which switches its autoscaler off", name)
	case count == bounds.Max:
		s.print("%s is at its peak of %d already", name, count)
	case bounds.Max > validation.MaxReplicas:
		s.refuse(fmt.Errorf("%s: maxReplicas %d is past berth's limit of %d pods for one workload", name, bounds.Max, validation.MaxReplicas))
	default:
		if err := s.Update(autoscale.WithReplicas(workload, bounds.Max)); err != nil {
			s.refuse(err)
			return
		}
		s.print("%s scaled from %d to %d", name, count, bounds.Max)
	}
}

// mayExist reports whether a target that the cluster does not hold is a custom resource, or has pods all the same.
func (s *session) mayExist(target autoscale.Target) bool {
	if target.HeldKind() == nil {
		return strings.Contains(target.Group, ".")
	}
	for pod := range (typedObjects{s}).All(kinds.Pod, target.Namespace) {
		owner, _ := autoscale.ControllerOf(pod)
		hash := pod.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey]
		if owner == target || target.HeldKind() == kinds.Deployment && owner.Name == target.Name+"-"+hash {
			return true
		}
	}
	return false
}

// typedObjects is a cluster as autoscale.Objects.
type typedObjects struct{ cluster Cluster }

func (o typedObjects) Get(kind *kinds.Kind, namespace, name string) kinds.Object {
	if obj, exists := o.cluster.Get(kind.Name, namespace, name); exists {
		return obj.(kinds.Object)
	}
	return nil
}

func (o typedObjects) All(kind *kinds.Kind, namespace string) iter.Seq[kinds.Object] {
	return slices.Values(sorted(o.cluster.List(kind.Name, namespace, nil)))
}
