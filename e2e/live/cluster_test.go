//go:build linux

package live

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/berth-sched/berth/e2e/harness"
)

var (
	create      = metav1.CreateOptions{}
	get         = metav1.GetOptions{}
	everything  = metav1.ListOptions{}
	immediately = metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}
)

// cluster is one test's view of the control plane: a namespace of its own, and no nodes but those it adds.
type cluster struct {
	*testing.T
	corev1.CoreV1Interface
	ctx       context.Context
	namespace string
	pods      corev1.PodInterface
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{T: t, CoreV1Interface: plane.Client.CoreV1(), ctx: context.WithoutCancel(t.Context())}
	namespace, err := c.Namespaces().Create(c.ctx, &v1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, create)
	c.must(err)
	c.namespace, c.pods = namespace.Name, c.Pods(namespace.Name)
	c.check(c.ServiceAccounts(c.namespace).Create(c.ctx, &v1.ServiceAccount{ObjectMeta: named("default")}, create))
	t.Cleanup(func() {
		c.must(c.pods.DeleteCollection(c.ctx, immediately, everything))
		c.must(c.Nodes().DeleteCollection(c.ctx, immediately, everything))
		c.must(c.PersistentVolumeClaims(c.namespace).DeleteCollection(c.ctx, immediately, everything))
		c.must(c.PersistentVolumes().DeleteCollection(c.ctx, immediately, everything))
		c.must(plane.Client.StorageV1().StorageClasses().DeleteCollection(c.ctx, immediately, everything))
		c.must(plane.Client.CoordinationV1().Leases(metav1.NamespaceSystem).DeleteCollection(c.ctx, immediately,
			metav1.ListOptions{LabelSelector: "!apiserver.kubernetes.io/identity"}))
	})
	return c
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// check is must for a call whose result is of no interest.
func (c *cluster) check(_ metav1.Object, err error) {
	c.Helper()
	c.must(err)
}

func (c *cluster) eventually(check func() error) {
	c.Helper()
	harness.Eventually(c.T, check)
}

func cpus(amount string) v1.ResourceList {
	return v1.ResourceList{v1.ResourceCPU: resource.MustParse(amount)}
}

func (c *cluster) addNode(name, cpu string, changes ...func(*v1.Node)) {
	c.Helper()
	node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1.LabelHostname: name}}}
	node.Status.Allocatable = cpus(cpu)
	node.Status.Allocatable[v1.ResourceMemory] = resource.MustParse("16Gi")
	node.Status.Allocatable[v1.ResourcePods] = resource.MustParse("110")
	node.Status.Capacity = node.Status.Allocatable
	for _, change := range changes {
		change(node)
	}
	c.check(c.Nodes().Create(c.ctx, node, create))
}

func (c *cluster) patchNode(name, patch string, subresource ...string) {
	c.Helper()
	c.check(c.Nodes().Patch(c.ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...))
}

func (c *cluster) patchPod(name, patch string, subresource ...string) {
	c.Helper()
	c.check(c.pods.Patch(c.ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...))
}

type podChange func(*v1.Pod)

func newPod(name, cpu string, changes ...podChange) *v1.Pod {
	pod := &v1.Pod{ObjectMeta: named(name), Spec: v1.PodSpec{
		SchedulerName: v1.DefaultSchedulerName,
		Containers:    []v1.Container{{Name: "app", Image: "app", Resources: v1.ResourceRequirements{Requests: cpus(cpu)}}},
	}}
	for _, change := range changes {
		change(pod)
	}
	return pod
}

func boundTo(node string) podChange     { return func(p *v1.Pod) { p.Spec.NodeName = node } }
func scheduledBy(name string) podChange { return func(p *v1.Pod) { p.Spec.SchedulerName = name } }

func labelled(app string) podChange {
	return func(p *v1.Pod) { p.Labels = map[string]string{"app": app} }
}

func selecting(key, value string) podChange {
	return func(p *v1.Pod) { p.Spec.NodeSelector = map[string]string{key: value} }
}

func appSelector(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func (c *cluster) priority(value int32) podChange {
	c.Helper()
	class := &schedulingv1.PriorityClass{ObjectMeta: named(fmt.Sprint("priority-", value)), Value: value}
	if _, err := plane.Client.SchedulingV1().PriorityClasses().Create(c.ctx, class, create); !apierrors.IsAlreadyExists(err) {
		c.must(err)
	}
	change := func(p *v1.Pod) { p.Spec.PriorityClassName = class.Name }
	// Admission learns of the class through a cache.
	c.eventually(func() error {
		_, err := c.pods.Create(c.ctx, newPod("dry-run", "0", change), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	})
	return change
}

func (c *cluster) addPod(name, cpu string, changes ...podChange) {
	c.Helper()
	c.check(c.pods.Create(c.ctx, newPod(name, cpu, changes...), create))
}

// removePod does what a kubelet does once a pod's containers have stopped.
func (c *cluster) removePod(name string) {
	c.Helper()
	c.must(c.pods.Delete(c.ctx, name, immediately))
}

func (c *cluster) pod(name string) *v1.Pod {
	c.Helper()
	pod, err := c.pods.Get(c.ctx, name, get)
	c.must(err)
	return pod
}

func (c *cluster) allPods() []v1.Pod {
	c.Helper()
	list, err := c.pods.List(c.ctx, everything)
	c.must(err)
	return list.Items
}

func (c *cluster) await(name, what string, holds func(*v1.Pod) bool) *v1.Pod {
	c.Helper()
	var pod *v1.Pod
	c.eventually(func() error {
		if pod = c.pod(name); !holds(pod) {
			return fmt.Errorf("pod %s is not %s: node %q, status %+v", name, what, pod.Spec.NodeName, pod.Status)
		}
		return nil
	})
	return pod
}

func (c *cluster) awaitBound(name, node string) {
	c.Helper()
	if got := c.await(name, "bound", func(p *v1.Pod) bool { return p.Spec.NodeName != "" }).Spec.NodeName; got != node {
		c.Fatalf("pod %s is bound to %s, want %s", name, got, node)
	}
}

func (c *cluster) awaitPending(name, reason, saying string) *v1.Pod {
	c.Helper()
	return c.await(name, fmt.Sprintf("%s, saying %q", reason, saying), func(p *v1.Pod) bool {
		if p.Spec.NodeName != "" {
			c.Fatalf("pod %s was bound to %s", name, p.Spec.NodeName)
		}
		scheduled := condition(p, v1.PodScheduled)
		return scheduled.Status == v1.ConditionFalse && scheduled.Reason == reason && strings.Contains(scheduled.Message, saying)
	})
}

func (c *cluster) awaitUnschedulable(name, saying string) *v1.Pod {
	c.Helper()
	return c.awaitPending(name, v1.PodReasonUnschedulable, saying)
}

func (c *cluster) awaitTerminating(name string) *v1.Pod {
	c.Helper()
	return c.await(name, "terminating", func(p *v1.Pod) bool { return p.DeletionTimestamp != nil })
}

func (c *cluster) awaitNominated(name, node string) {
	c.Helper()
	c.await(name, fmt.Sprintf("nominated to %q", node), func(p *v1.Pod) bool { return p.Status.NominatedNodeName == node })
}

func (c *cluster) wantUntouched(name string) {
	c.Helper()
	if pod := c.pod(name); pod.Spec.NodeName != "" || len(pod.Status.Conditions) > 0 {
		c.Fatalf("pod %s was scheduled: node %q, conditions %+v", name, pod.Spec.NodeName, pod.Status.Conditions)
	}
}

func condition(pod *v1.Pod, kind v1.PodConditionType) v1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c v1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return v1.PodCondition{}
}

// events returns those of one reason, oldest first: about the named pod, or about any if the name is empty.
func (c *cluster) events(name, reason string) []eventsv1.Event {
	c.Helper()
	list, err := plane.Client.EventsV1().Events(c.namespace).List(c.ctx, everything)
	c.must(err)
	events := slices.DeleteFunc(list.Items, func(e eventsv1.Event) bool { return e.Reason != reason || name != "" && e.Regarding.Name != name })
	slices.SortFunc(events, func(a, b eventsv1.Event) int { return a.EventTime.Compare(b.EventTime.Time) })
	return events
}

func (c *cluster) awaitEvent(name, reason, saying string) (event eventsv1.Event) {
	c.Helper()
	c.eventually(func() error {
		events := c.events(name, reason)
		i := slices.IndexFunc(events, func(e eventsv1.Event) bool { return strings.Contains(e.Note, saying) })
		if i < 0 {
			return fmt.Errorf("pod %s has no %s event that says %q: %v", name, reason, saying, events)
		}
		event = events[i]
		return nil
	})
	return event
}
