package webpage_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/berth-sched/berth/e2e/harness"
	"github.com/berth-sched/berth/internal/sandbox/controlplane"
	"github.com/berth-sched/berth/internal/sandbox/programs"
)

// A watch is a process of berth watch.
type watch struct {
	address string
	pid     int
	log     string // the path of its standard error
	// interrupt returns its exit status.
	interrupt func() int
}

func startWatch(t testing.TB, c *harness.Cluster, env ...string) watch {
	t.Helper()
	log, err := os.Create(t.TempDir() + "/log")
	must(t, err)
	defer log.Close()
	printed, out, err := os.Pipe()
	must(t, err)
	defer printed.Close()
	command := c.Command(t.Context(), harness.BerthPath(t), "watch")
	command.Stdout, command.Stderr, command.Env = out, log, append(command.Env, env...)
	exited, err := controlplane.StartTied(command)
	must(t, err)
	out.Close()
	w := watch{pid: command.Process.Pid, log: log.Name(), interrupt: func() int {
		_ = command.Process.Signal(os.Interrupt)
		<-exited
		return command.ProcessState.ExitCode()
	}}
	t.Cleanup(func() { w.interrupt() })
	if w.address, err = bufio.NewReader(printed).ReadString('\n'); err != nil {
		said, _ := os.ReadFile(w.log)
		t.Fatalf("berth watch printed no address: %s", said)
	}
	w.address = strings.TrimSpace(w.address)
	return w
}

// visitLive opens the page, and at the end of the test checks that it asked nobody else and threw nothing.
func visitLive(t testing.TB, w watch) *browser {
	b := startBrowser(t)
	b.open(w.address)
	t.Cleanup(func() {
		b.eval("0")
		b.askedOnlyFor(w.address)
		for _, complaint := range b.complaints {
			if !strings.Contains(complaint, `"source":"network"`) {
				t.Errorf("the browser complains: %s", complaint)
			}
		}
	})
	return b
}

func TestTheLivePageFollowsKubectl(t *testing.T) {
	s := harness.NewSandbox(t)
	// The nodes have room for the drained pods in whatever order those come.
	if said := s.Up(t, "--nodes", "6", "--node-size", "cpu=6,memory=24Gi").Stdout; !strings.Contains(said, "berth watch") {
		t.Errorf("sandbox up does not mention the page:\n%s", said)
	}
	w := startWatch(t, &s.Cluster)
	b := visitLive(t, w)
	b.comesToShow("#verdict", "✓ 0 pods running")
	s.Kubectl(t, "apply", "-f", "testdata/shop.yaml")
	b.comesToShow("#verdict", "✓ 47 pods running.")
	b.shows("#workloads", "Deployment/web 12/12", "DaemonSet/logs 6/6")

	t.Log("A running pod has its scores.")
	b.click(".node .pod", "db-0")
	b.comesToShow("#chosen", "db-0", "Scores today", "NodeResourcesFit", "total")
	b.click("#chosen button", "Close")

	t.Log("A drain, a taint and a pod that fits nowhere.")
	harness.Eventually(t, func() error {
		if marked := b.count(".node .pod.arrived"); marked > 0 {
			return fmt.Errorf("%d pods are still marked as new", marked)
		}
		return nil
	})
	s.Kubectl(t, "drain", "node02", "--ignore-daemonsets")
	b.comesToShow("#feed", "node02: cordoned", "evicted from node02", "placed on")
	b.comesToShow(".node.cordoned", "node02", "1 pod")
	b.comesToShow("#verdict", "✓ 47 pods running.")
	s.Kubectl(t, "taint", "node", "node04", "pool=batch:NoSchedule")
	b.comesToShow(".node.tainted", "node04", "pool=batch:NoSchedule")
	s.Kubectl(t, "run", "picky", "--image=a", `--overrides={"spec": {"nodeSelector": {"disk": "ssd"}}}`)
	b.comesToShow("#problems", "Pod/picky: Pending")
	b.resize(1360, 640)
	b.picture("watch")
	b.agreesWith(s.Berth(t, "plan", "-o", "json").Stdout)

	b.click("#unplaced button", "picky")
	var explained struct {
		Pods []struct {
			Cause string
			Fixes []struct{ Summary string }
		}
	}
	must(t, json.Unmarshal([]byte(s.Berth(t, "explain", "picky", "-o", "json").Stdout), &explained))
	b.comesToShow("#chosen", explained.Pods[0].Cause, "6 nodes do not fit", "Fix 1. "+explained.Pods[0].Fixes[0].Summary, "--context=berth-sandbox")
	b.has(6, ".node .blockers")
	b.picture("watch-explain")

	t.Log("What the reader has done outlasts a change.")
	b.resize(1360, 400)
	b.click("#chosen summary", "do not fit")
	b.tabTo(".workload")
	b.eval(`(scrollTo(0, 120), document.querySelector("aside").scrollTop = 90, window.focusedBefore = document.activeElement)`)
	s.Kubectl(t, "scale", "deploy/web", "--replicas=10")
	b.comesToShow("#workloads", "Deployment/web 10/10")
	b.shows("#chosen", "picky")
	b.holds(`scrollY === 120 && document.querySelector("aside").scrollTop === 90`)
	b.holds(`document.activeElement === focusedBefore && !document.querySelector("#chosen [data-key=misses]").open`)

	t.Log("The sandbox goes and comes back.")
	harness.MustRun(t, s.Sandbox(t, "down"))
	b.comesToShow("#trouble", "cannot be read")
	b.shows("#verdict", "?")
	b.picture("watch-away")
	s.Up(t)
	b.comesToShow("#trouble", "!cannot be read")
	b.shows("#chosen", "picky")

	t.Log("berth itself is suspended for a while.")
	must(t, syscall.Kill(w.pid, syscall.SIGSTOP))
	t.Cleanup(func() { _ = syscall.Kill(w.pid, syscall.SIGCONT) })
	b.comesToShow("#trouble", "berth watch does not answer")
	must(t, syscall.Kill(w.pid, syscall.SIGCONT))
	b.comesToShow("#trouble", "!does not answer")

	t.Log("The fix from the page works.")
	b.comesToShow("#chosen", "Fix 1.")
	harness.MustRun(t, s.Command(t.Context(), "sh", "-c", fmt.Sprintf("kubectl() { %q \"$@\"; }; %s", s.KubectlPath, b.text(`#chosen [data-key="fix 0"] pre`))))
	s.Kubectl(t, "wait", "pod/picky", "--for=condition=Ready")
	b.comesToShow("#chosen", "running on", "Scores today")
	b.comesToShow("#verdict", "✓ 46 pods running.")

	if status := w.interrupt(); status != 0 {
		t.Errorf("after an interrupt the status is %d", status)
	}
	b.comesToShow("#trouble", "berth watch does not answer")
	b.shows("#verdict", "?")
}

func TestTheLivePageShowsWhatFailsOrOnlySeemsToRun(t *testing.T) {
	s := harness.StartSandbox(t, "--nodes", "2")
	b := visitLive(t, startWatch(t, &s.Cluster))
	const three = `containers: [{name: a, image: a, resources: {requests: {cpu: 3}}}]`
	s.Apply(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: big}, spec: {replicas: 2, selector: {matchLabels: {app: big}},
  template: {metadata: {labels: {app: big}}, spec: {`+three+`}}}}`)
	b.comesToShow("#verdict", "✓ 2 pods running.")

	s.Apply(t, `{apiVersion: v1, kind: Pod, metadata: {name: vetoed}, spec: {nodeName: node01, `+three+`}}`)
	b.comesToShow("#feed", "vetoed: failed (OutOfcpu) on node01")
	b.shows("#verdict", "1 failed")
	b.click(".node .pod.finished", "vetoed")
	b.comesToShow("#chosen", "failed (OutOfcpu)", "Fix 1.")

	s.Kubectl(t, "run", "slow", "--image=a", "--annotations=sandbox.berth.dev/waiting-reason=ContainerCreating")
	b.comesToShow("#verdict", "?", "Pod/slow has 0 of 1 pod ready")
	b.comesToShow("#feed", "slow: placed on")
	b.click(".node .pod.stalled", "slow")
	b.comesToShow("#chosen", "not started", "berth expects it to become ready")
	s.Kubectl(t, "delete", "pod", "slow")

	s.Apply(t, `{apiVersion: batch/v1, kind: Job, metadata: {name: late}, spec: {activeDeadlineSeconds: 1, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}`)
	b.comesToShow("#workloads .bad", "Failed")
	b.shows("#feed", "Job/late: Failed")

	t.Log("The pod garbage collector takes a minute to notice a deleted node.")
	s.Kubectl(t, "delete", "node", "node02")
	b.comesToShow("#verdict", "✗", "1 unreachable")
	b.shows("#workloads", "Deployment/big 1/2")
	b.comesToShow("#unplaced", "node02, which does not exist")
	if plan := s.Berth(t, "plan"); plan.Status != 1 || !strings.Contains(plan.Stdout, "Deployment/big: 1 pod Pending") {
		t.Errorf("the plan gives %+v", plan)
	}
	s.Kubectl(t, "delete", "deployment", "big")
	b.comesToShow("#feed", "Deployment/big: deleted", "!scaled")
}

func TestWatchNeedsOnlyToReadAndNoticesAServerThatHangs(t *testing.T) {
	plane := harness.Start(t, harness.Options{})
	plane.Kubectl(t, "create", "clusterrole", "reader", "--verb=list,watch", "--resource=nodes,pods")
	plane.Kubectl(t, "create", "clusterrole", "lister", "--verb=list", "--resource=deployments")
	for _, role := range []string{"reader", "lister"} {
		plane.Kubectl(t, "create", "clusterrolebinding", role, "--clusterrole="+role, "--user=reader")
	}
	reader := plane.As(t, "reader")
	harness.Eventually(t, func() error {
		if result := reader.TryKubectl(t, "get", "nodes,deployments"); result.Status != 0 {
			return fmt.Errorf("%+v", result)
		}
		return nil
	})
	w := startWatch(t, reader)
	b := visitLive(t, w)
	b.comesToShow("#unjudged", "you may not list csinodes")
	b.click("#unjudged button", "more")
	b.comesToShow("#unjudged", "you may not list statefulsets", "you may not watch deployments")
	b.shows("#verdict", "? 0 pods running")
	plane.Apply(t, `{apiVersion: v1, kind: Node, metadata: {name: first}}`)
	b.comesToShow("#feed", "first: joined")

	pid := plane.Processes.PID(programs.APIServer)
	must(t, syscall.Kill(pid, syscall.SIGSTOP))
	b.comesToShow("#trouble", "does not answer")
	must(t, syscall.Kill(pid, syscall.SIGCONT))
	plane.Kubectl(t, "delete", "node", "first")
	b.comesToShow("#totals", "0 nodes")
	b.shows("#trouble", "!cannot be read")

	plane.Kubectl(t, "patch", "clusterrole", "reader", "--type=json", `-p=[{"op": "replace", "path": "/rules/0/verbs", "value": ["list"]}]`)
	harness.Eventually(t, func() error {
		if result := reader.TryKubectl(t, "auth", "can-i", "watch", "pods"); result.Status == 0 {
			return errors.New("the right is still there")
		}
		return nil
	})
	if result := reader.Berth(t, "watch"); result.Status != 2 || !strings.Contains(result.Stderr, "cannot watch") {
		t.Errorf("a user who may only list gets %+v", result)
	}
	if result := plane.As(t, "stranger").Berth(t, "watch"); result.Status != 2 || !strings.Contains(result.Stderr, "cannot list the cluster's nodes") || result.Stdout != "" {
		t.Errorf("a user with no rights gets %+v", result)
	}
}
