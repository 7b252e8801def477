package admission_test

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/kube/validation"
	"github.com/berth-sched/berth/internal/sim/admission"
)

// e2e/admission compares verdicts with a real server's. These tests are about what is berth's own,
// and what is newer than that server.

func object(t testing.TB, kind *kinds.Kind, text string) kinds.Object {
	t.Helper()
	obj := kind.New()
	if err := yaml.UnmarshalStrict([]byte("---\n"+text), obj); err != nil {
		t.Fatal(err)
	}
	if obj.GetName() == "" {
		obj.SetName("x")
	}
	if kind.Namespaced {
		obj.SetNamespace("default")
	}
	return obj
}

func pod(t testing.TB, text string) *v1.Pod {
	t.Helper()
	return object(t, kinds.Pod, text).(*v1.Pod)
}

func chain(t testing.TB, policies ...kinds.Object) *admission.Chain {
	t.Helper()
	c := admission.New(release.Newest, func(string) iter.Seq[runtime.Object] { return slices.Values([]runtime.Object{}) })
	for _, obj := range policies {
		if err := c.Create(obj); err != nil {
			t.Fatal(err)
		}
		c.Set(obj)
	}
	return c
}

func admit(t *testing.T, template *admission.Template, name string, labels map[string]string) *v1.Pod {
	t.Helper()
	admitted, err := template.Admit(metav1.ObjectMeta{Name: name, Namespace: "default", Labels: labels})
	if err != nil {
		t.Fatal(err)
	}
	return admitted
}

func TestOriginsNameWhatTheManifestDoesNotShow(t *testing.T) {
	c := chain(t,
		object(t, kinds.LimitRange, `{metadata: {name: caps}, spec: {limits: [{type: Container, max: {cpu: 2}}]}}`),
		object(t, kinds.PriorityClass, `{metadata: {name: usual}, value: 5, globalDefault: true}`),
		object(t, kinds.RuntimeClass, `{metadata: {name: kata}, handler: kata, overhead: {podFixed: {cpu: 250m}}, scheduling: {nodeSelector: {vm: kata}}}`))
	written := pod(t, `spec: {runtimeClassName: kata, hostNetwork: true,
  containers: [{name: app, image: a, ports: [{containerPort: 80}], resources: {limits: {memory: 1Gi}}}]}`)
	sources := map[admission.Source]string{
		admission.SourceLimit: "limit", admission.SourceHostNetwork: "hostNetwork", admission.SourceLimitRange: "LimitRange/",
		admission.SourcePriorityClass: "PriorityClass/", admission.SourceRuntimeClass: "RuntimeClass/",
	}
	var got []string
	for _, origin := range c.Template(written).Origins() {
		got = append(got, sources[origin.From]+origin.Name+": "+origin.Detail)
	}
	want := []string{
		"limit: container app has no memory request, so its limit of 1Gi became the request",
		"hostNetwork: hostNetwork makes port 80/TCP of container app a host port",
		"LimitRange/caps: LimitRange caps gives container app a cpu request of 2",
		"LimitRange/caps: LimitRange caps gives container app a cpu limit of 2",
		"PriorityClass/usual: PriorityClass usual is the global default, and gives priority 5",
		"RuntimeClass/kata: RuntimeClass kata adds an overhead of cpu 250m",
		"RuntimeClass/kata: RuntimeClass kata adds the node selector vm=kata",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	if written.Spec.Containers[0].Resources.Requests != nil {
		t.Error("the pod as written was changed")
	}
}

func TestSiblingsShareASpecButForTheirOwnLabelKeys(t *testing.T) {
	written := pod(t, `{metadata: {labels: {index: "0"}}, spec: {containers: [{name: a, image: a}], topologySpreadConstraints: [
  {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {}, matchLabelKeys: [index]}]}}`)
	template := chain(t).Template(written)
	pods := []*v1.Pod{admit(t, template, "a", written.Labels), admit(t, template, "b", map[string]string{"index": "1"}), admit(t, template, "c", nil)}
	for i, want := range []string{"index in (0)", "index in (1)", "<none>"} {
		if got := metav1.FormatLabelSelector(pods[i].Spec.TopologySpreadConstraints[0].LabelSelector); got != want {
			t.Errorf("pod %d spreads over %s, want %s", i, got, want)
		}
		if &pods[i].Spec.Containers[0] != &pods[0].Spec.Containers[0] {
			t.Errorf("pod %d has containers of its own", i)
		}
	}
	_, err := template.Admit(metav1.ObjectMeta{Name: "d", Labels: map[string]string{"name": strings.Repeat("x", 64)}})
	if !apierrors.IsInvalid(err) {
		t.Errorf("a label of 64 characters gave %v", err)
	}
}

func TestATemplateFollowsItsClass(t *testing.T) {
	c := chain(t)
	template := c.Template(pod(t, `spec: {priorityClassName: high, containers: [{name: a, image: a}]}`))
	const refusal = `pods "web-" is forbidden: no PriorityClass with name high was found`
	if _, err := template.Admit(metav1.ObjectMeta{Name: "web-1", GenerateName: "web-"}); !apierrors.IsForbidden(err) || err.Error() != refusal {
		t.Errorf("got %v, want %s", err, refusal)
	}
	c.Set(object(t, kinds.PriorityClass, `{metadata: {name: high}, value: 7}`))
	if got := *admit(t, template, "web-1", nil).Spec.Priority; got != 7 {
		t.Errorf("the priority is %d, want 7", got)
	}
}

func TestPodLevelResourcesAreCompletedAfterTheLimitRange(t *testing.T) {
	c := chain(t, object(t, kinds.LimitRange, `spec: {limits: [{type: Container, default: {cpu: 500m, memory: 1Gi}}]}`))
	p := pod(t, `spec: {resources: {requests: {cpu: 2}}, containers: [{name: a, image: a}, {name: b, image: a}]}`)
	if err := c.Create(p); err != nil {
		t.Fatal(err)
	}
	own := p.Spec.Resources
	got := fmt.Sprint(own.Requests.Cpu(), own.Requests.Memory(), own.Limits.Cpu(), own.Limits.Memory(), " ", p.Status.QOSClass)
	if want := "2 2Gi 2 2Gi Guaranteed"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAFinishedPodFreesItsQuota(t *testing.T) {
	c := chain(t, object(t, kinds.ResourceQuota, `{metadata: {name: q}, spec: {hard: {cpu: 1}}}`))
	template := c.Template(pod(t, `spec: {containers: [{name: a, image: a, resources: {requests: {cpu: 600m}}}]}`))
	first := admit(t, template, "first", nil)
	c.Set(first)
	c.Set(first)
	_, err := template.Admit(metav1.ObjectMeta{Name: "second", Namespace: "default"})
	if quota, ok := errors.AsType[*admission.QuotaError](err); !ok || quota.Used.Cpu().MilliValue() != 600 || !apierrors.IsForbidden(err) {
		t.Fatalf("the second pod got %v", err)
	}
	failed := *first
	failed.Status.Phase = v1.PodFailed
	c.Set(&failed)
	admit(t, template, "second", nil)
}

func TestARefusalNamesWhatRefusedAndWhy(t *testing.T) {
	c := chain(t,
		object(t, kinds.LimitRange, `{metadata: {name: caps}, spec: {limits: [{type: Container, max: {cpu: 2}}]}}`),
		object(t, kinds.ResourceQuota, `{metadata: {name: q}, spec: {hard: {pods: 0, services: 0}}}`))
	for _, test := range []struct {
		kind             *kinds.Kind
		spec, by, reason string
	}{
		{kinds.Pod, `priorityClassName: high, containers: [{name: a, image: a}]`, "PriorityClass/high", "no PriorityClass with name high was found"},
		{kinds.Pod, `runtimeClassName: kata, containers: [{name: a, image: a}]`, "RuntimeClass/kata", `pod rejected: RuntimeClass "kata" not found`},
		{kinds.Pod, `containers: [{name: a, image: a, resources: {limits: {cpu: 3}}}]`, "LimitRange/caps", "maximum cpu usage per Container is 2, but limit is 3"},
		{kinds.Pod, `containers: [{name: a, image: a}]`, "ResourceQuota/q", "exceeded quota: q, requested: pods=1, used: pods=0, limited: pods=0"},
		{kinds.Service, `ports: [{port: 80}]`, "ResourceQuota/q", "exceeded quota: q, requested: services=1, used: services=0, limited: services=0"},
	} {
		err := c.Create(object(t, test.kind, "spec: {"+test.spec+"}"))
		refusal, ok := errors.AsType[*admission.ForbiddenError](err)
		if !ok || refusal.Kind != test.kind || refusal.By.String() != test.by || refusal.Reason.Error() != test.reason {
			t.Errorf("%s: got %#v, want %s to say %q", test.spec, err, test.by, test.reason)
			continue
		}
		if _, isStatus := errors.AsType[*apierrors.StatusError](err); !isStatus || !apierrors.IsForbidden(err) ||
			err.Error() != test.kind.Resource+` "x" is forbidden: `+test.reason {
			t.Errorf("%s: %q is not the server's status error", test.spec, err)
		}
	}
}

func TestAPodRemembersWhichRequestsALimitRangeSet(t *testing.T) {
	c := chain(t, object(t, kinds.LimitRange, `spec: {limits: [{type: Container, default: {cpu: 1, memory: 1Gi}}]}`))
	p := pod(t, `spec: {containers: [{name: a, image: a, resources: {requests: {cpu: 1}}}]}`)
	if err := c.Create(p); err != nil {
		t.Fatal(err)
	}
	if !admission.LimitRangeSetRequest(p, v1.ResourceMemory) || admission.LimitRangeSetRequest(p, v1.ResourceCPU) {
		t.Errorf("want only the memory request to be read from %v", p.Annotations)
	}
}

func TestWhatCannotBeCountedIsRefusedByName(t *testing.T) {
	container := func(requests string) string { return `{name: a, image: a, resources: {requests: {` + requests + `}}}` }
	for _, test := range []struct {
		kind       *kinds.Kind
		text, want string
	}{
		{kinds.Deployment, `spec: {replicas: 2000000000}`, "spec.replicas: Invalid value: 2000000000: is past berth's limit of 2000000 pods"},
		{kinds.Job, `spec: {parallelism: 2000000000}`, "spec.parallelism"},
		{kinds.Pod, `spec: {containers: [` + container(`cpu: "1e999999999"`) + `]}`, "spec.containers[0].resources.requests[cpu]"},
		{kinds.Pod, `spec: {containers: [` + container(`cpu: 10P`) + `]}`, "spec.containers[0].resources.requests[cpu]"},
		{kinds.Pod, `spec: {containers: [` + container(`memory: 1Ei`) + `,` + container(`memory: 1Ei`) + `]}`, "spec.containers[1].resources.requests[memory]"},
		{kinds.Node, `status: {capacity: {memory: 1Ei}}`, "status.capacity[memory]: Invalid value: is past berth's limit of 64Pi"},
		{kinds.PersistentVolumeClaim, `spec: {resources: {requests: {storage: "1e30"}}}`, "spec.resources.requests[storage]"},
		{kinds.PersistentVolume, `spec: {capacity: {storage: 8Ei}}`, ""},
		{kinds.Pod, `spec: {containers: [` + container(`memory: 1Ei, cpu: 1M`) + `]}`, ""},
	} {
		obj := object(t, test.kind, test.text)
		if test.want == "" {
			if errs := validation.CheckLimits(obj); len(errs) > 0 {
				t.Errorf("%s: %v", test.text, errs)
			}
		} else if err := chain(t).Create(obj); err == nil || !strings.Contains(err.Error(), test.want) || !strings.Contains(err.Error(), "berth's limit") {
			t.Errorf("%s: got %v, want %s", test.text, err, test.want)
		}
	}
}

func TestAnUpdateIsNotBlamedForWhatWasWrongBefore(t *testing.T) {
	trimmed := pod(t, `{spec: {containers: [{name: a}]}, status: {phase: Running}}`)
	labelled := trimmed.DeepCopy()
	labelled.Labels, labelled.Status = map[string]string{"a": "b"}, v1.PodStatus{}
	if err := admission.Update(trimmed, labelled); err != nil || labelled.Status.Phase != v1.PodRunning {
		t.Errorf("got %v, in phase %q", err, labelled.Status.Phase)
	}
	labelled.Labels["a"] = "not a value"
	if err := admission.Update(trimmed, labelled); !apierrors.IsInvalid(err) {
		t.Errorf("a bad label gave %v", err)
	}
}

func BenchmarkAdmit(b *testing.B) {
	c := chain(b, object(b, kinds.ResourceQuota, `spec: {hard: {cpu: 1, pods: 10}}`))
	written := pod(b, `{metadata: {labels: {app: web}}, spec: {containers: [{name: a, image: a, resources: {requests: {cpu: 1}}}]}}`)
	template := c.Template(written)
	for b.Loop() {
		if _, err := template.Admit(written.ObjectMeta); err != nil {
			b.Fatal(err)
		}
	}
}
