package kubelet_test

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/berth-sched/berth/internal/kube/kubelet"
)

func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	obj := new(T)
	if err := yaml.UnmarshalStrict([]byte("---\n"+text), obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestAdmit(t *testing.T) {
	node := decode[v1.Node](t, `{metadata: {labels: {disk: ssd}}, status: {allocatable: {cpu: 4, memory: 4Gi, pods: 5, example.com/gpu: 0}},
  spec: {taints: [{key: pool, effect: NoSchedule}, {key: repair, effect: NoExecute}]}}`)
	var running []*v1.Pod
	for _, text := range []string{
		`{metadata: {name: idle}, spec: {containers: [{ports: [{hostPort: 80, hostIP: 10.0.0.1}]}]}}`,
		`{metadata: {name: small}, spec: {containers: [{resources: {requests: {cpu: 500m}}}]}}`,
		`{metadata: {name: large}, spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}`,
		`{metadata: {name: guaranteed}, spec: {containers: [{resources: {requests: {cpu: 1, memory: 1Gi}, limits: {cpu: 1, memory: 1Gi}}}]}}`,
		`{metadata: {name: done}, spec: {containers: [{resources: {requests: {cpu: 4}}}]}, status: {phase: Succeeded}}`,
	} {
		running = append(running, decode[v1.Pod](t, text))
	}
	asks := func(requests string) string { return `containers: [{resources: {requests: {` + requests + `}}}]` }
	const critical = "priority: 2000001000, "
	for spec, want := range map[string]string{
		asks("cpu: 1"):                          "admitted",
		asks("cpu: 2, memory: 4Gi"):             "OutOfcpu: Pod was rejected: Node didn't have enough resource: cpu, requested: 2000, used: 3000, capacity: 4000",
		asks("memory: 4Gi"):                     "OutOfmemory",
		asks("hugepages-2Mi: 2Mi"):              "OutOfhugepages-2Mi",
		asks("example.com/gpu: 1"):              "OutOfexample.com/gpu",
		asks("example.com/licence: 1"):          "admitted",
		"overhead: {cpu: 1}, " + asks("cpu: 1"): "OutOfcpu",

		"nodeSelector: {disk: hdd}":                    "NodeAffinity: Pod was rejected: Predicate NodeAffinity failed: node(s) didn't match Pod's node affinity/selector",
		"nodeSelector: {disk: hdd}, " + asks("cpu: 2"): "OutOfcpu",
		"os: {name: windows}":                          "PodOSNotSupported",
		"tolerations: []":                              "TaintToleration",

		"containers: [{ports: [{hostPort: 80}]}]":                            "NodePorts",
		"containers: [{ports: [{hostPort: 80, hostIP: 10.0.0.2}]}]":          "admitted",
		"containers: [{ports: [{hostPort: 80, protocol: UDP}]}]":             "admitted",
		"initContainers: [{ports: [{hostPort: 80}]}]":                        "admitted",
		"initContainers: [{restartPolicy: Always, ports: [{hostPort: 80}]}]": "NodePorts",

		critical + asks("cpu: 1200m"):                             "preempts small;",
		critical + asks("cpu: 2"):                                 "preempts large;",
		critical + asks("cpu: 3500m"):                             "preempts large guaranteed;",
		critical + asks("cpu: 5"):                                 "UnexpectedAdmissionError",
		critical + "nodeSelector: {disk: hdd}, " + asks("cpu: 2"): "NodeAffinity",
	} {
		pod := decode[v1.Pod](t, "{metadata: {name: new}, spec: {"+spec+"}}")
		if pod.Spec.Tolerations == nil {
			pod.Spec.Tolerations = []v1.Toleration{{Key: "repair"}}
		}
		got := "admitted"
		if victims, rejection := kubelet.Admit(node, append(running, pod), pod); rejection != nil {
			got = rejection.Reason + ": " + rejection.Message
		} else if len(victims) > 0 {
			got = "preempts"
			for _, victim := range victims {
				got += " " + victim.Name
			}
			got += ";"
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s:\n got %s\nwant %s", spec, got, want)
		}
	}

	full := append(running, decode[v1.Pod](t, "metadata: {name: fifth}"))
	if _, rejection := kubelet.Admit(node, full, &v1.Pod{}); !strings.Contains(fmt.Sprint(rejection), "pods, requested: 1, used: 5, capacity: 5") {
		t.Errorf("a sixth pod got %v", rejection)
	}
}

func TestARejectionIsReadBackFromTheStatus(t *testing.T) {
	pod := decode[v1.Pod](t, "spec: {os: {name: windows}}")
	rejection := kubelet.AdmitScheduled(&v1.Node{}, pod)
	if want := "Failed to admit pod as the OS field doesn't match node OS"; rejection.Detail != want {
		t.Errorf("the detail is %q, want %q", rejection.Detail, want)
	}
	pod.Status = v1.PodStatus{Phase: v1.PodFailed, Reason: rejection.Reason, Message: rejection.Message}
	if got := kubelet.RejectionOf(pod); got == nil || *got != *rejection {
		t.Errorf("read back %v, want %v", got, rejection)
	}
	pod.Status.Reason, pod.Status.Message = kubelet.PreemptedReason, kubelet.PreemptedMessage
	if got := kubelet.RejectionOf(pod); got != nil {
		t.Errorf("a preempted pod counts as rejected: %v", got)
	}
}
