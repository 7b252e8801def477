// Package whatif_test plays the same steps in a plan and in a sandbox with the stock scheduler, and compares the two.
package whatif_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/mattn/go-shellwords"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/e2e/harness"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/scheduler/profile"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/step"
)

type plan struct {
	*sim.Cluster
	// scored are the decisions of the last step in which a roaming pod had several nodes to choose from.
	scored *[]engine.Decision
}

func newPlan() plan { return newPlanOf(harness.Release()) }

func newPlanOf(r release.Release) plan {
	scored := new([]engine.Decision)
	return plan{sim.New(sim.Options{
		Engine: engine.Options{Release: r, Profiles: profile.Defaults(v1.DefaultSchedulerName)},
		BeforeBind: func(_ *engine.Engine, _ *engine.Pod, workload kube.Ref, d engine.Decision) {
			if workload.Name == roaming && d.Feasible > 1 {
				*scored = append(*scored, d)
			}
		},
	}), scored}
}

func (p plan) play(t *testing.T, line string) sim.Result {
	t.Helper()
	s, err := step.Parse(t.Context(), line, step.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return p.run(t, s)
}

func (p plan) run(t *testing.T, s *step.Step) sim.Result {
	t.Helper()
	*p.scored = nil
	result, err := p.Run(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func (p plan) pods() (pods []*v1.Pod) {
	for obj := range p.Objects() {
		if pod, ok := obj.(*v1.Pod); ok {
			pods = append(pods, pod)
		}
	}
	return pods
}

type sandbox struct{ *harness.Sandbox }

func newSandbox(t *testing.T, flags ...string) sandbox {
	t.Helper()
	return sandbox{harness.StartSandbox(t, append([]string{"--nodes", "0", "--scheduler", "stock"}, flags...)...)}
}

func (s sandbox) play(t *testing.T, line string) harness.Result {
	t.Helper()
	words, err := shellwords.Parse(line)
	if err != nil {
		t.Fatal(err)
	}
	return s.TryKubectl(t, words...)
}

func (s sandbox) pods(t *testing.T) (pods []*v1.Pod) {
	t.Helper()
	list, err := s.Client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	for i := range list.Items {
		pods = append(pods, &list.Items[i])
	}
	return pods
}

// addNodes applies a file of nodes and namespaces, and waits until pods could use them.
func (s sandbox) addNodes(t *testing.T, file string) {
	t.Helper()
	s.Kubectl(t, "apply", "-f", file)
	harness.Eventually(t, func() error {
		if taints := s.Kubectl(t, "get", "nodes", "-o", "jsonpath={..taints[*].key}"); strings.Contains(taints, v1.TaintNodeNotReady) {
			return fmt.Errorf("the nodes have the taints %s", taints)
		}
		namespaces, accounts := s.Kubectl(t, "get", "ns", "-o", "name"), s.Kubectl(t, "get", "sa", "-A", "--field-selector", "metadata.name=default", "-o", "name")
		if strings.Count(namespaces, "\n") != strings.Count(accounts, "\n") {
			return fmt.Errorf("a namespace has no service account")
		}
		return nil
	})
}

// podCounts counts pods by what neither a tie nor a random name can change.
type podCounts map[string]int

func countPods(pods []*v1.Pod) podCounts {
	c := podCounts{}
	for _, pod := range pods {
		state := string(pod.Status.Phase)
		if failure := kube.FailingContainer(pod); failure != nil {
			state += "/" + failure.Status()
		}
		if pod.DeletionTimestamp != nil {
			state = "Terminating"
		}
		who := pod.Labels["app"]
		if _, hasOrdinal := pod.Labels["statefulset.kubernetes.io/pod-name"]; hasOrdinal {
			who = pod.Name
		}
		if index := pod.Annotations[batchv1.JobCompletionIndexAnnotation]; index != "" {
			who += fmt.Sprintf("-%s failures=%s", index, pod.Annotations[batchv1.JobIndexFailureCountAnnotation])
		}
		c[fmt.Sprintf("%s rev=%s cpu=%s %s %s", who, pod.Labels["rev"], pod.Spec.Containers[0].Resources.Requests.Cpu(), state, pod.Spec.NodeName)]++
	}
	return c
}

func (c podCounts) String() string {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(c)) {
		lines = append(lines, fmt.Sprintf("%d of %s\n", c[key], key))
	}
	return strings.Join(lines, "")
}

// jobFailures tells of the Jobs and the indexes that have failed. A Job that fails ends its other pods, so its indexes are left to a race.
func jobFailures(jobs []kinds.Object) (lines string) {
	for _, obj := range jobs {
		job := obj.(*batchv1.Job)
		if i := slices.IndexFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == batchv1.JobFailed }); i >= 0 {
			lines += fmt.Sprintf("Job %s has failed: %s\n", job.Name, job.Status.Conditions[i].Reason)
		} else if indexes := ptr.Deref(job.Status.FailedIndexes, ""); indexes != "" {
			lines += fmt.Sprintf("Job %s has the failed indexes %s\n", job.Name, indexes)
		}
	}
	return lines
}

// state is what a plan and a sandbox must agree on.
func (p plan) state() string {
	return countPods(p.pods()).String() + jobFailures(p.List(kinds.Job, ""))
}

func (s sandbox) jobs(t *testing.T) (jobs []kinds.Object) {
	t.Helper()
	list, err := s.Client.BatchV1().Jobs("").List(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	for i := range list.Items {
		jobs = append(jobs, &list.Items[i])
	}
	return jobs
}

func diffLines(a, b string) string { return cmp.Diff(strings.Split(a, "\n"), strings.Split(b, "\n")) }

// await waits until the sandbox has the plan's pods, and has kept the very same ones for a while.
func (s sandbox) await(t *testing.T, p plan, context string) {
	t.Helper()
	// The Job controller gathers changes for a second before it acts.
	const steady = 1500 * time.Millisecond
	want, last, since := p.state(), "", time.Now()
	// The pods of a node that was deleted are collected after about a minute.
	harness.Within(t, 90*time.Second, func() error {
		pods := s.pods(t)
		now := ""
		for _, pod := range pods {
			now += pod.ResourceVersion + " "
		}
		if now != last {
			last, since = now, time.Now()
		}
		if diff := diffLines(countPods(pods).String()+jobFailures(s.jobs(t)), want); diff != "" {
			return fmt.Errorf("%s\nthe pods differ (-sandbox +plan):\n%s", context, diff)
		}
		if time.Since(since) < steady {
			return fmt.Errorf("%s\nthe sandbox does not settle", context)
		}
		return nil
	})
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
