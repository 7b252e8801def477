package sandbox_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/berth-sched/berth/e2e/harness"
)

// await repeats a kubectl command until its output, with runs of white space made one space, matches the pattern.
func await(t *testing.T, s *harness.Sandbox, pattern, command string) {
	t.Helper()
	harness.Eventually(t, func() error {
		result := s.TryKubectl(t, strings.Fields(command)...)
		if output := strings.Join(strings.Fields(result.Stdout+result.Stderr), " "); !regexp.MustCompile(pattern).MatchString(output) {
			return fmt.Errorf("kubectl %s does not match %s:\n%s%s", command, pattern, result.Stdout, result.Stderr)
		}
		return nil
	})
}

func pod(name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {%s}}\n", name, spec)
}

const nginx = "containers: [{name: app, image: nginx}]"

func needs(cpu string) string {
	return "containers: [{name: app, image: nginx, resources: {requests: {cpu: '" + cpu + "'}}}]"
}

func TestKubelets(t *testing.T) {
	s := harness.StartSandbox(t, "--nodes", "4", "--control-plane", "master", "--node-size", "cpu=2",
		"--extra-arg", "kube-controller-manager=--node-monitor-grace-period=25s")
	// The node controller takes its time, so this runs beside the other cases.
	s.Apply(t, pod("stranded", "nodeName: node04, "+nginx)+pod("lingering", "nodeName: node04, "+nginx))
	await(t, s, `1/1 Running .* 1/1 Running`, "get pods stranded lingering")
	s.Kubectl(t, "cordon", "node04")
	s.Kubectl(t, "annotate", "node", "node04", "sandbox.berth.dev/silent=true")

	t.Run("a pod looks like a real one", func(t *testing.T) {
		s.Apply(t, pod("web", "initContainers: [{name: setup, image: busybox}, {name: proxy, image: envoy, restartPolicy: Always}], "+nginx)+
			pod("host", "hostNetwork: true, "+nginx))
		await(t, s, `web 2/2 Running 0 \S+ 10\.244\.\d+\.\d+ node0`, "get pod web -o wide")
		await(t, s, `host 1/1 Running 0 \S+ 172\.18\.0\.\d+ node0`, "get pod host -o wide")
		await(t, s, `Start Time: \w.* setup: .* State: Terminated Reason: Completed .* proxy: .* State: Running .* app: .* State: Running Started: \w`, "describe pod web")
		await(t, s, `Normal Scheduled .* Normal Pulled .*"nginx".* Normal Created .* Normal Started \S+ kubelet .*Started container app`, "describe pod web")
		await(t, s, `master Ready control-plane \S+ v1\.\d+\.\d+ 172\.18\.0\.\d+`, "get nodes -o wide")
		await(t, s, `^Error from server \(BadRequest\): no container runs in a berth sandbox, so there are no logs`, "logs web -c app")
		await(t, s, `no container runs .* nothing to run a command in$`, "exec web -c app -- ls")
		await(t, s, `no container runs .* nothing to attach to$`, "attach web -c app")
		await(t, s, `no container runs .* no port to forward to$`, "port-forward web :80")
		await(t, s, `no container runs .* no pod or Service answers$`, "get --raw /api/v1/namespaces/default/pods/web/proxy/")
		s.Kubectl(t, "delete", "pods", "web", "host", "--timeout=2m")
	})
	t.Run("a node that is applied later joins", func(t *testing.T) {
		s.Apply(t, pod("early", "nodeName: late, "+nginx)+"---\n{apiVersion: v1, kind: Node, metadata: {name: late}}")
		await(t, s, `1/1 Running`, "get pod early")
		await(t, s, `late Ready`, "get node late")
		await(t, s, `^late$`, "get lease late -n kube-node-lease -o jsonpath={.spec.holderIdentity}")
		s.Kubectl(t, "delete", "pod/early", "node/late")
	})
	t.Run("a burst cannot overfill a node", func(t *testing.T) {
		var burst strings.Builder
		for i := range 12 {
			burst.WriteString(pod(fmt.Sprintf("burst-%02d, labels: {app: burst}", i), "nodeName: node01, "+needs("500m")))
		}
		s.Apply(t, burst.String())
		await(t, s, `^(Running ){4}(Failed ?){8}$`, "get pods -l app=burst -o jsonpath={..status.phase}")
		await(t, s, `Reason: OutOfcpu Message: Pod was rejected: Node didn't have enough resource: cpu.* Warning OutOfcpu \S+ kubelet Node didn't`, "describe pod burst-11")

		s.Apply(t, pod("critical, labels: {app: burst}", "nodeName: node01, priorityClassName: system-node-critical, "+needs("500m")))
		await(t, s, `critical 1/1 Running`, "get pod critical")
		await(t, s, `Preempting`, "get pods -l app=burst -o jsonpath={..status.reason}")
		s.Kubectl(t, "delete", "pods", "-l", "app=burst", "--timeout=2m")
	})
	t.Run("jobs", func(t *testing.T) {
		job := "---\n{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: {completions: 2, template: {metadata: {annotations: {%s}}, spec: {restartPolicy: Never, " + nginx + "}}}}\n"
		s.Apply(t, fmt.Sprintf(job, "endless", "")+fmt.Sprintf(job, "typo", "sandbox.berth.dev/run-time: soon")+fmt.Sprintf(job, "timed", "sandbox.berth.dev/run-time: 1s")+
			pod("hurried", "activeDeadlineSeconds: 1, "+nginx))
		s.Kubectl(t, "wait", "--timeout=2m", "--for=condition=Complete", "job/timed")
		await(t, s, `^Running Running$`, "get pods -l job-name,job-name!=timed -o jsonpath={..status.phase}")
		await(t, s, `InvalidRunTime .*"soon"`, "describe pods -l job-name=typo")
		await(t, s, `Status: Failed Reason: DeadlineExceeded`, "describe pod hurried")

		s.Kubectl(t, "delete", "pods", "-l", "job-name=endless", "--timeout=2m")
		await(t, s, `^1/$`, "get job endless -o jsonpath={.status.failed}/{.status.succeeded}")
		s.Kubectl(t, "delete", "jobs", "--all", "--cascade=foreground", "--timeout=2m")
	})
	t.Run("a hook ends by itself", func(t *testing.T) {
		job := "---\n{apiVersion: batch/v1, kind: Job, metadata: {name: %s, annotations: {helm.sh/hook: pre-install}}, spec: {template: {metadata: {labels: {app: hook}, annotations: {%s}}, spec: {restartPolicy: OnFailure, " + nginx + "}}}}\n"
		const hook = ", labels: {app: hook}, annotations: {helm.sh/hook: test}"
		s.Apply(t, fmt.Sprintf(job, "hook-job", "")+fmt.Sprintf(job, "hook-long", "sandbox.berth.dev/run-time: 1h")+
			pod("hook-pod"+hook, "restartPolicy: Never, "+nginx)+pod("hook-restarted"+hook, nginx))
		await(t, s, `^Succeeded Running Succeeded Running$`, "get pods -l app=hook -o jsonpath={..status.phase}")
		s.Kubectl(t, "delete", "job/hook-job", "job/hook-long", "pod/hook-pod", "pod/hook-restarted", "--wait=false")
	})
	t.Run("a readiness gate holds a pod back", func(t *testing.T) {
		s.Apply(t, pod("gated", "readinessGates: [{conditionType: example.com/open}], "+nginx))
		await(t, s, `^Running True False$`, `get pod gated -o jsonpath={.status.phase}{"\t"}{..conditions[?(@.type=="ContainersReady")].status}{"\t"}{..conditions[?(@.type=="Ready")].status}`)
		s.Kubectl(t, "patch", "pod", "gated", "--subresource=status", "-p", `{"status": {"conditions": [{"type": "example.com/open", "status": "True"}]}}`)
		s.Kubectl(t, "wait", "--timeout=2m", "--for=condition=Ready", "pod/gated")
	})
	t.Run("a pod waits with a reason", func(t *testing.T) {
		reasons := []string{"ContainerCreating", "CrashLoopBackOff", "ImagePullBackOff", "Init:CrashLoopBackOff", "Typo"}
		for i, reason := range reasons {
			name := fmt.Sprintf("waits-%d, labels: {app: waits}, annotations: {sandbox.berth.dev/waiting-reason: '%s'}", i, reason)
			s.Apply(t, pod(name, "initContainers: [{name: setup, image: busybox}], "+nginx))
		}
		await(t, s, `0/1 Init:0/1 .* 0/1 CrashLoopBackOff 5 .* 0/1 ImagePullBackOff 0 .* 0/1 Init:CrashLoopBackOff 5 .* 1/1 Running`, "get pods -l app=waits")
		await(t, s, `^Pending Running Pending Pending Running$`, "get pods -l app=waits -o jsonpath={..status.phase}")
		await(t, s, `InvalidWaitingReason .*"Typo"`, "describe pod waits-4")
		s.Kubectl(t, "annotate", "pods", "-l", "app=waits", "sandbox.berth.dev/waiting-reason-")
		s.Kubectl(t, "wait", "--timeout=2m", "--for=condition=Ready", "pods", "-l", "app=waits")
		s.Kubectl(t, "delete", "pods", "-l", "app=waits", "--timeout=2m")
	})
	t.Run("the default class provisions zonal volumes", func(t *testing.T) {
		s.Apply(t, pod("early", "nodeName: node02, volumes: [{name: data, persistentVolumeClaim: {claimName: data}}], "+nginx))
		await(t, s, `0/1 ContainerCreating`, "get pod early")
		s.Apply(t, "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n"+
			pod("store", "nodeSelector: {kubernetes.io/hostname: node02}, volumes: [{name: data, persistentVolumeClaim: {claimName: data}}], "+nginx))
		await(t, s, `1/1 Running .* 1/1 Running`, "get pods early store")
		await(t, s, `node02 true`, "get volumeattachments")
		await(t, s, `Status: Bound Claim: default/data .* topology.kubernetes.io/zone in \[zone-b\]`, "describe pv")
		s.Kubectl(t, "delete", "pod/early", "pod/store", "pvc/data", "--timeout=2m")
		await(t, s, `No resources found`, "get pv,volumeattachments")
	})
	t.Run("a silent node is lost, and comes back", func(t *testing.T) {
		await(t, s, `node04 NotReady`, "get node node04")
		await(t, s, `node.kubernetes.io/unreachable:NoExecute`, "describe node node04")
		s.Kubectl(t, "wait", "--timeout=2m", "--for=condition=Ready=false", "pod/stranded")
		s.Kubectl(t, "delete", "pod", "lingering", "--wait=false")
		await(t, s, `Terminating`, "get pod lingering")
		if events := s.Kubectl(t, "get", "events", "--field-selector=reason=NodeNotReady,involvedObject.kind=Node", "-o", "jsonpath={..involvedObject.name}"); !slices.Equal(strings.Fields(events), []string{"node04"}) {
			t.Errorf("these nodes turned NotReady: %q", events)
		}

		s.Kubectl(t, "annotate", "node", "node04", "sandbox.berth.dev/silent-")
		await(t, s, `node04 Ready`, "get node node04")
		await(t, s, `not found`, "get pod lingering")
		s.Kubectl(t, "wait", "--timeout=2m", "--for=condition=Ready", "pod/stranded")
	})
}
