package whatif_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-sched/berth/e2e/harness"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/step"
)

// Each line of steps.txt must print what kubectl prints, fail where it fails, and leave the same objects.
// What follows "=>" is part of the refusal, in both.
func TestStepsDoWhatKubectlDoes(t *testing.T) {
	t.Parallel()
	const folder = "testdata/kubectl/"
	s, p := newSandbox(t), newPlan()
	s.addNodes(t, folder+"cluster.yaml")
	script, err := os.ReadFile(folder + "steps.txt")
	if err != nil {
		t.Fatal(err)
	}
	// The steps are read together, because one may name a CronJob that an earlier one brought.
	commands, wanted := []string{"apply -f " + folder + "cluster.yaml"}, []string{""}
	for line := range strings.Lines(string(script)) {
		if command, refusal, _ := strings.Cut(strings.TrimSpace(line), " => "); command != "" && command[0] != '#' {
			commands, wanted = append(commands, strings.ReplaceAll(command, " -f ", " -f "+folder)), append(wanted, refusal)
		}
	}
	steps, err := step.ParseAll(t.Context(), commands, step.Options{})
	if err != nil {
		t.Fatal(err)
	}
	p.run(t, steps[0])
	for i := 1; i < len(steps); i++ {
		command, refusal, refused := commands[i], wanted[i], wanted[i] != ""
		theirs, ours := s.play(t, command), p.run(t, steps[i])
		refusals := fmt.Sprint(errors.Join(ours.Refusals...))
		if refused != (theirs.Status != 0) || refused != (len(ours.Refusals) > 0) || !strings.Contains(theirs.Stderr, refusal) || !strings.Contains(refusals, refusal) {
			t.Errorf("%s => %s\nkubectl ends with %d: %s\nberth refuses: %s", command, refusal, theirs.Status, theirs.Stderr, refusals)
		}
		if diff := cmp.Diff(essentials(theirs.Stdout), essentials(strings.Join(ours.Output, "\n"))); diff != "" {
			t.Errorf("%s\nthe output differs (-kubectl +berth):\n%s", command, diff)
		}
		if diff := cmp.Diff(s.specs(t), p.specs(), specOptions); diff != "" {
			t.Fatalf("%s\nthe objects differ (-kubectl +berth):\n%s", command, diff)
		}
		if len(ours.Changes) > 0 {
			s.await(t, p, command)
		}
	}
	harness.Eventually(t, func() error {
		if got, want := countPods(s.pods(t)).String(), countPods(p.pods()).String(); got != want {
			return fmt.Errorf("the sandbox ends with\n%sand the plan with\n%s", got, want)
		}
		return nil
	})
}

var randomSuffix = regexp.MustCompile(`\b(web|agent)(-[a-z0-9]{5,10}){1,2}\b`)

// essentials drops the random parts of names, the order of what kubectl does at once, and its progress lines.
func essentials(output string) (lines []string) {
	// kubectl calls a budget configured even if nothing changes, because it always sends the selector.
	output = strings.ReplaceAll(output, "policy/db configured", "policy/db unchanged")
	for line := range strings.Lines(randomSuffix.ReplaceAllString(output, "$1-*")) {
		if !strings.HasPrefix(line, "evicting pod") {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	slices.Sort(lines)
	return lines
}

// specs are the parts of objects that steps write.
type specs map[kube.Ref]written

type written struct {
	Labels, Annotations map[string]string
	Spec                any
}

var specOptions = cmp.Options{
	cmp.FilterPath(func(p cmp.Path) bool { return p.Last().Type() != reflect.TypeFor[[]v1.Taint]() }, cmpopts.EquateEmpty()),
	// A controller adds this taint a moment after the step.
	cmp.Transformer("own", func(taints []v1.Taint) (own []string) {
		for _, taint := range taints {
			if taint.Key != v1.TaintNodeUnschedulable {
				own = append(own, taint.ToString())
			}
		}
		return own
	}),
	cmpopts.IgnoreMapEntries(func(key, _ string) bool { return key == "kubectl.kubernetes.io/restartedAt" }),
	cmpopts.IgnoreFields(v1.NodeSpec{}, "PodCIDR", "PodCIDRs"),
	// Newer than the sandbox's release.
	cmpopts.IgnoreFields(appsv1.RollingUpdateStatefulSetStrategy{}, "MaxUnavailable"),
}

func specsOf(objects []kinds.Object) specs {
	all := specs{}
	for _, obj := range objects {
		if spec := specOf(obj); spec != nil {
			all[kube.RefOf(obj)] = written{usersOwn(obj.GetLabels()), usersOwn(obj.GetAnnotations()), spec}
		}
	}
	return all
}

// usersOwn leaves out the keys that kubectl, the controllers and a sandbox's kubelets add.
func usersOwn(entries map[string]string) map[string]string {
	own := maps.Clone(entries)
	maps.DeleteFunc(own, func(key, _ string) bool {
		return strings.Contains(key, "kubernetes.io/") || strings.HasPrefix(key, "deprecated.") || key == "controller-uid"
	})
	return own
}

// specOf returns nil for an object that is not compared.
func specOf(obj kinds.Object) any {
	switch o := obj.DeepCopyObject().(type) {
	case *v1.Node:
		return o.Spec
	case *appsv1.Deployment:
		return o.Spec
	case *appsv1.StatefulSet:
		return o.Spec
	case *appsv1.DaemonSet:
		return o.Spec
	case *batchv1.Job:
		// These hold the Job's uid.
		o.Spec.Selector, o.Spec.Template.Labels = nil, usersOwn(o.Spec.Template.Labels)
		return o.Spec
	case *v1.ResourceQuota:
		return o.Spec
	case *policyv1.PodDisruptionBudget:
		return o.Spec
	case *schedulingv1.PriorityClass:
		if !strings.HasPrefix(o.Name, "system-") {
			o.TypeMeta, o.ObjectMeta = metav1.TypeMeta{}, metav1.ObjectMeta{}
			return o
		}
	case *v1.Pod:
		if o.Labels["app"] == "lone" && o.DeletionTimestamp == nil {
			// The node is chosen a moment later, and the volume of the account's token has a random name.
			o.Spec.NodeName, o.Spec.Volumes, o.Spec.Containers[0].VolumeMounts = "", nil, nil
			// A plan leaves the default account unnamed.
			o.Spec.ServiceAccountName, o.Spec.DeprecatedServiceAccount = "", ""
			return o.Spec
		}
	}
	return nil
}

func (p plan) specs() specs { return specsOf(slices.Collect(p.Objects())) }

// specs waits until the controllers have seen each workload, and so have recorded the revision that an undo may want.
func (s sandbox) specs(t *testing.T) specs {
	t.Helper()
	var objects []kinds.Object
	harness.Eventually(t, func() error {
		objects = nil
		for _, kind := range []*kinds.Kind{
			kinds.Node, kinds.Deployment, kinds.StatefulSet, kinds.DaemonSet, kinds.Job, kinds.Pod,
			kinds.ResourceQuota, kinds.PodDisruptionBudget, kinds.PriorityClass,
		} {
			list, err := s.Client.CoreV1().RESTClient().Get().AbsPath(kind.APIPath(), kind.Resource).Do(t.Context()).Get()
			if err != nil {
				return err
			}
			if err := meta.EachListItem(list, func(obj runtime.Object) error {
				objects = append(objects, obj.(kinds.Object))
				return checkObserved(obj.(kinds.Object))
			}); err != nil {
				return err
			}
		}
		return nil
	})
	return specsOf(objects)
}

func checkObserved(obj kinds.Object) error {
	observed := obj.GetGeneration()
	switch o := obj.(type) {
	case *appsv1.Deployment:
		observed = o.Status.ObservedGeneration
	case *appsv1.StatefulSet:
		observed = o.Status.ObservedGeneration
	case *appsv1.DaemonSet:
		observed = o.Status.ObservedGeneration
	}
	if observed < obj.GetGeneration() {
		return fmt.Errorf("the controller has not seen %s", kube.RefOf(obj))
	}
	return nil
}
