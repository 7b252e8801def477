package step

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// parseNodes reads the arguments of a verb that is about nodes without saying so.
func (f *targetFlags) parseNodes(args []string) (*targets, error) {
	if len(args) == 0 && !f.selecting() {
		return nil, errors.New("name a node, or choose some with -l")
	}
	if len(args) == 0 || !strings.Contains(args[0], "/") {
		args = append([]string{"nodes"}, args...)
	}
	return f.parse(args, kinds.Node)
}

func cordonVerb(unschedulable bool) verb {
	return func(c *command) func([]string) (action, error) {
		chosen := c.targetFlags().withSelector()
		return func(args []string) (action, error) {
			t, err := chosen.parseNodes(args)
			return func(s *session) { s.cordon(t, unschedulable) }, err
		}
	}
}

// cordon touches no node unless all exist. It returns their names.
func (s *session) cordon(t *targets, unschedulable bool) (names []string) {
	if _, missing := t.find(s); len(missing) > 0 {
		s.refuse(missing[0])
		return nil
	}
	s.each(t, func(live kinds.Object) {
		names = append(names, live.GetName())
		edit(s, live.(*v1.Node), func(node *v1.Node) (string, error) {
			already := choose(node.Spec.Unschedulable == unschedulable, "already ", "")
			node.Spec.Unschedulable = unschedulable
			return already + choose(unschedulable, "cordoned", "uncordoned"), nil
		})
	})
	return names
}

type drainage struct {
	force, ignoreDaemonSets, deleteEmptyDirData, disableEviction bool

	pods          labels.Selector
	options       metav1.DeleteOptions
	timeout       time.Duration
	skipWaitAfter time.Duration
}

func drainVerb(c *command) func([]string) (action, error) {
	var d drainage
	chosen := c.targetFlags().withSelector()
	c.flags.BoolVar(&d.force, "force", false, "")
	c.flags.BoolVar(&d.ignoreDaemonSets, "ignore-daemonsets", false, "")
	c.flags.BoolVar(&d.deleteEmptyDirData, "delete-emptydir-data", false, "")
	c.flags.BoolVar(&d.deleteEmptyDirData, "delete-local-data", false, "") // its name in older runbooks
	c.flags.BoolVar(&d.disableEviction, "disable-eviction", false, "")
	c.flags.DurationVar(&d.timeout, "timeout", 0, "")
	grace := c.flags.Int64("grace-period", -1, "")
	skipWait := c.flags.Int32("skip-wait-for-delete-timeout", 0, "")
	podSelector := c.flags.String("pod-selector", "", "")
	c.ignoreValues("chunk-size")
	return func(args []string) (_ action, err error) {
		if d.pods, err = labels.Parse(*podSelector); err != nil {
			return nil, fmt.Errorf("invalid --pod-selector %q: %w", *podSelector, err)
		}
		d.options.GracePeriodSeconds = gracePeriod(*grace)
		d.skipWaitAfter = time.Duration(*skipWait) * time.Second
		t, err := chosen.parseNodes(args)
		return func(s *session) {
			// All are cordoned first, so that no pod moves to a node that is next.
			for i, node := range s.cordon(t, true) {
				if i > 0 {
					// kubectl polls each second for the pods to be gone, and meanwhile the controllers act.
					s.Wait(time.Second)
				}
				if err := d.drain(s, node); err != nil {
					s.refuse(fmt.Errorf("unable to drain node %q due to error: %w", node, err))
				} else {
					s.print("node/%s drained", node)
				}
			}
		}, err
	}
}

// A verdict is what a drain makes of a pod.
type verdict struct {
	evict            bool
	warning, refusal string
}

func (d *drainage) judge(pod *v1.Pod) verdict {
	_, mirror := pod.Annotations[v1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOfNoCopy(pod)
	daemon := owner != nil && owner.Kind == kinds.DaemonSet.Name
	scratch := slices.ContainsFunc(pod.Spec.Volumes, func(volume v1.Volume) bool { return volume.EmptyDir != nil })
	switch {
	case mirror || !d.pods.Matches(labels.Set(pod.Labels)) || d.skipWaitAfter > 0 && pod.DeletionTimestamp != nil:
		return verdict{}
	case kube.IsFinished(pod):
		return verdict{evict: true}
	case daemon && d.ignoreDaemonSets:
		return verdict{warning: "ignoring DaemonSet-managed Pods"}
	case daemon:
		return verdict{refusal: "cannot delete DaemonSet-managed Pods (use --ignore-daemonsets to ignore)"}
	case scratch && !d.deleteEmptyDirData:
		return verdict{refusal: "cannot delete Pods with local storage (use --delete-emptydir-data to override)"}
	case owner == nil && !d.force:
		return verdict{refusal: "cannot delete Pods that declare no controller (use --force to override)"}
	case owner == nil:
		return verdict{evict: true, warning: "deleting Pods that declare no controller"}
	}
	return verdict{evict: true}
}

// podsByReason lists pods under each thing that is said about them.
type podsByReason map[string][]string

func (p podsByReason) add(reason string, pod kinds.Object) {
	if reason != "" {
		p[reason] = append(p[reason], pod.GetNamespace()+"/"+pod.GetName())
	}
}

func (p podsByReason) String() string {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(p)) {
		parts = append(parts, reason+": "+strings.Join(p[reason], ", "))
	}
	return strings.Join(parts, "; ")
}

func (d *drainage) drain(s *session, node string) error {
	var leaving []kinds.Object
	warnings, refusals := podsByReason{}, podsByReason{}
	for _, pod := range slices.SortedFunc(slices.Values(s.PodsOn(node)), byName) {
		v := d.judge(pod)
		warnings.add(v.warning, pod)
		refusals.add(v.refusal, pod)
		if v.evict {
			leaving = append(leaving, pod)
		}
	}
	if len(refusals) > 0 {
		return errors.New(refusals.String())
	}
	if len(warnings) > 0 {
		s.warn("%s", warnings)
	}
	t := timer{limit: d.timeout}
	evicted, failures := d.evictAll(s, leaving, &t)
	if d.skipWaitAfter > 0 && (t.limit == 0 || t.elapsed+d.skipWaitAfter < t.limit) {
		s.awaitDeletion(evicted, &timer{limit: d.skipWaitAfter})
	} else {
		for _, pod := range s.awaitDeletion(evicted, &t) {
			failures = append(failures, stillThere(pod, &t))
		}
	}
	if len(failures) > 0 {
		return drainError(failures)
	}
	return nil
}

// A drainError has one error for each pod that stays.
type drainError []error

func (e drainError) Unwrap() []error { return e }

func (e drainError) Error() string {
	const shown = 3
	text := strings.ReplaceAll(errors.Join(e[:min(shown, len(e))]...).Error(), "\n", "; ")
	if len(e) > shown {
		text += fmt.Sprintf("; and %d more pods", len(e)-shown)
	}
	return text
}

// An EvictionError is a pod that a drain could not evict.
type EvictionError struct {
	Pod *v1.Pod
	// Cause is the cluster's last refusal: TooManyRequests, if a disruption budget was in the way.
	Cause error
}

func (e *EvictionError) Unwrap() error { return e.Cause }

func (e *EvictionError) Error() string {
	return fmt.Sprintf("error when evicting pods/%q -n %q: %v", e.Pod.Name, e.Pod.Namespace, e.Cause)
}

// evictAll asks for all evictions at once, and then again for those that a budget holds back, for as long as that could help.
func (d *drainage) evictAll(s *session, pods []kinds.Object, t *timer) (evicted []kinds.Object, failures []error) {
	const retryAfter = 5 * time.Second
	for nextTry := time.Duration(0); ; {
		var held []kinds.Object
		var refusals []error
		for _, pod := range pods {
			switch err := d.evict(s, pod); {
			case err == nil:
				evicted = append(evicted, pod)
				s.print("pod/%s %s", pod.GetName(), choose(d.disableEviction, "deleted", "evicted"))
			case apierrors.IsTooManyRequests(err):
				held, refusals = append(held, pod), append(refusals, &EvictionError{pod.(*v1.Pod), err})
			default:
				failures = append(failures, &EvictionError{pod.(*v1.Pod), err})
			}
		}
		// A replacement is ready at once in a plan, but kubectl learns of it only at its next try.
		if len(held) < len(pods) || nextTry == 0 {
			t.elapsed = max(t.elapsed, nextTry)
			nextTry = t.elapsed + retryAfter
		}
		if pods = held; len(held) == 0 || t.limit != 0 && nextTry >= t.limit || !t.wait(s) {
			return evicted, append(failures, refusals...)
		}
	}
}

func (d *drainage) evict(s *session, pod kinds.Object) error {
	now, exists := s.current(pod)
	switch {
	case !exists:
		return nil
	case d.disableEviction:
		return s.Delete(now, d.options)
	}
	return s.Evict(now.(*v1.Pod), d.options)
}
