package step

import (
	"fmt"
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

type drainOptions struct {
	force, ignoreDaemonSets, deleteEmptyDirData, disableEviction bool

	pods          labels.Selector
	options       metav1.DeleteOptions
	timeout       time.Duration
	skipWaitAfter time.Duration
}

// declare has the flags that say which pods may go, and how. What d holds is their default.
func (d *drainOptions) declare(c *command) {
	c.flags.BoolVar(&d.force, "force", d.force, "")
	c.flags.BoolVar(&d.ignoreDaemonSets, "ignore-daemonsets", d.ignoreDaemonSets, "")
	c.flags.BoolVar(&d.deleteEmptyDirData, "delete-emptydir-data", d.deleteEmptyDirData, "")
	c.flags.BoolVar(&d.deleteEmptyDirData, "delete-local-data", d.deleteEmptyDirData, "") // its name in older runbooks
	c.flags.BoolVar(&d.disableEviction, "disable-eviction", d.disableEviction, "")
	c.flags.DurationVar(&d.timeout, "timeout", d.timeout, "")
}

func drainVerb(c *command) func([]string) (action, error) {
	var d drainOptions
	chosen := c.targetFlags().withSelector()
	d.declare(c)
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
					s.refuse(err)
				} else {
					s.print("node/%s drained", node)
				}
			}
		}, err
	}
}

// A verdict is what a drain does with a pod.
type verdict struct {
	evict   bool
	warning string
	needs   DrainFlag // without it, the pod stops the drain
}

const ignoringDaemonSets = "ignoring DaemonSet-managed Pods"

// isDaemonSet is false for an operator's kind of the same name, whose pods are drained like any owner's.
func isDaemonSet(owner *metav1.OwnerReference) bool {
	group, _, _ := strings.Cut(owner.APIVersion, "/")
	return owner.Kind == kinds.DaemonSet.Name && (group == "apps" || group == "extensions" || group == "")
}

func (d *drainOptions) judge(pod *v1.Pod) verdict {
	owner := metav1.GetControllerOfNoCopy(pod)
	daemon := owner != nil && isDaemonSet(owner)
	hasEmptyDir := HasEmptyDir(pod)
	switch {
	case kube.IsMirror(pod) || !d.pods.Matches(labels.Set(pod.Labels)) || d.skipWaitAfter > 0 && pod.DeletionTimestamp != nil:
		return verdict{}
	case kube.IsFinished(pod):
		return verdict{evict: true}
	case daemon && d.ignoreDaemonSets:
		return verdict{warning: ignoringDaemonSets}
	case daemon:
		return verdict{needs: FlagIgnoreDaemonSets}
	case hasEmptyDir && !d.deleteEmptyDirData:
		return verdict{needs: FlagDeleteEmptyDirData}
	case owner == nil && !d.force:
		return verdict{needs: FlagForce}
	case owner == nil:
		return verdict{evict: true, warning: "deleting Pods that declare no controller"}
	}
	return verdict{evict: true}
}

func (d *drainOptions) drain(s *session, node string) *DrainError {
	var leaving []kinds.Object
	warnings, needed := podsByReason{}, map[DrainFlag][]*v1.Pod{}
	for _, pod := range slices.SortedFunc(slices.Values(s.PodsOn(node)), byName) {
		v := d.judge(pod)
		if v.warning != "" {
			warnings[v.warning] = append(warnings[v.warning], pod)
		}
		if v.needs != "" {
			needed[v.needs] = append(needed[v.needs], pod)
		}
		if v.evict {
			leaving = append(leaving, pod)
		}
	}
	if len(needed) > 0 {
		return &DrainError{Node: node, MissingFlags: needed}
	}
	if len(warnings) == 1 && warnings[ignoringDaemonSets] != nil {
		s.DaemonSetWarnings = append(s.DaemonSetWarnings, len(s.Warnings))
	}
	if len(warnings) > 0 {
		s.warn("%s", warnings)
	}
	t := timer{limit: d.timeout}
	evicted, refused := d.evictAll(s, leaving, &t)
	var terminating []error
	if d.skipWaitAfter > 0 && (t.limit == 0 || t.elapsed+d.skipWaitAfter < t.limit) {
		s.awaitDeletion(evicted, &timer{limit: d.skipWaitAfter})
	} else {
		for _, pod := range s.awaitDeletion(evicted, &t) {
			terminating = append(terminating, stillThere(pod, &t))
		}
	}
	if len(refused)+len(terminating) > 0 {
		return &DrainError{Node: node, Evictions: refused, terminating: terminating}
	}
	return nil
}

// evictAll asks for all evictions at once, and then again for those that a budget holds back, for as long as that could help.
func (d *drainOptions) evictAll(s *session, pods []kinds.Object, t *timer) (evicted []kinds.Object, failures []*EvictionError) {
	const retryAfter = 5 * time.Second
	for nextTry := time.Duration(0); ; {
		var held []kinds.Object
		var refusals []*EvictionError
		for _, pod := range pods {
			switch err := d.evict(s, pod); {
			case err == nil:
				evicted = append(evicted, pod)
				if !d.disableEviction {
					s.EvictionLines = append(s.EvictionLines, len(s.Output))
				}
				s.print("pod/%s %s", pod.GetName(), choose(d.disableEviction, "deleted", "evicted"))
			case apierrors.IsTooManyRequests(err):
				held, refusals = append(held, pod), append(refusals, newEvictionError(pod.(*v1.Pod), err))
			default:
				failures = append(failures, newEvictionError(pod.(*v1.Pod), err))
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

func (d *drainOptions) evict(s *session, pod kinds.Object) error {
	now, exists := s.current(pod)
	switch {
	case !exists:
		return nil
	case d.disableEviction:
		return s.Delete(now, d.options)
	}
	return s.Evict(now.(*v1.Pod), d.options)
}

// HasEmptyDir reports whether a drain needs --delete-emptydir-data for a pod.
func HasEmptyDir(pod *v1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(volume v1.Volume) bool { return volume.EmptyDir != nil })
}
