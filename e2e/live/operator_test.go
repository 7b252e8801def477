//go:build linux

package live

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"

	"github.com/berth-sched/berth/e2e/scrape"
	"github.com/berth-sched/berth/internal/live"
	"github.com/berth-sched/berth/internal/live/lease"
	"github.com/berth-sched/berth/internal/live/serve"
	"github.com/berth-sched/berth/internal/sandbox/programs"
)

func (c *cluster) token(namespace, account string) string {
	return strings.TrimSpace(plane.Kubectl(c.T, "-n", namespace, "create", "token", account))
}

func TestDeployBesideKubeScheduler(t *testing.T) {
	c := newCluster(t)
	for _, node := range []string{"a", "b"} {
		c.addNode(node, "1", func(n *v1.Node) { n.Labels[v1.LabelOSStable] = "linux" })
	}
	c.must(plane.Processes.StartScheduler(c.ctx, []byte("apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\nleaderElection: {leaderElect: true}\n")))
	t.Cleanup(func() { plane.Processes.Kill(programs.Scheduler) })
	plane.Kubectl(t, "apply", "-k", "../../deploy")
	t.Cleanup(func() {
		c.must(plane.Client.AppsV1().Deployments(metav1.NamespaceSystem).DeleteCollection(c.ctx, immediately, everything))
		c.must(plane.Client.AppsV1().ReplicaSets(metav1.NamespaceSystem).DeleteCollection(c.ctx, immediately, everything))
		c.must(c.Pods(metav1.NamespaceSystem).DeleteCollection(c.ctx, immediately, everything))
	})
	c.eventually(func() error {
		nodes := plane.Kubectl(t, "-n", "kube-system", "get", "pods", "-o", "jsonpath={.items[*].spec.nodeName}")
		if nodes != "a b" && nodes != "b a" {
			return fmt.Errorf("the replicas are on %q", nodes)
		}
		return nil
	})
	stockLeader := c.holder("kube-scheduler")

	// The two replicas, as their pods would run.
	account := c.writeKubeconfig(
		&clientcmdapi.Cluster{Server: plane.Config.Host, CertificateAuthorityData: plane.Config.CAData},
		&clientcmdapi.AuthInfo{Token: c.token(metav1.NamespaceSystem, "berth")})
	leader := c.launch("--kubeconfig=" + account).awaitReady()
	leader.awaitMetric(`leader_election_master_status{name="berth"}`, 1)
	standby := c.launch("--kubeconfig=" + account).awaitReady()

	stock, ours := c.bindAndPreempt(v1.DefaultSchedulerName), c.bindAndPreempt("berth")
	if diff := cmp.Diff(stock, ours); diff != "" {
		t.Errorf("what was written differs (-kube-scheduler +berth):\n%s", diff)
	}

	c.wantDevicesAsKubeScheduler()

	leader.terminate()
	c.addClass("local", "kubernetes.io/no-provisioner")
	c.addClass("dynamic", provisioner)
	c.addLocalVolume("disk", "a")
	c.addClaim("static", "local")
	c.addClaim("data", "dynamic")
	c.addPod("db", "0", scheduledBy("berth"), mounting("static"), mounting("data"))
	c.awaitSelectedNode("data", "a")
	c.provisionData("a")
	c.awaitBound("db", "a")

	standby.awaitQuiet()
	if log := leader.log() + standby.log(); strings.Contains(log, "forbidden") {
		t.Errorf("the service account lacks a right:\n%s", log)
	}
	leader.wantInLog(map[string]int{"Another scheduler": 0})
	standby.wantInLog(map[string]int{"Another scheduler": 0})
	if holder := c.holder("kube-scheduler"); holder != stockLeader {
		t.Errorf("kube-scheduler's Lease went from %q to %q", stockLeader, holder)
	}
}

// bindAndPreempt has a scheduler bind a pod and then preempt it, and returns all that it wrote, in terms that do not name the scheduler.
func (c *cluster) bindAndPreempt(scheduler string) []string {
	node, victim, urgent := "of-"+scheduler, "victim-"+scheduler, "urgent-"+scheduler
	c.addNode(node, "1")
	mine := []podChange{scheduledBy(scheduler), selecting(v1.LabelHostname, node)}
	c.addPod(victim, "1", mine...)
	c.awaitBound(victim, node)
	c.addPod(urgent, "1", append(mine, c.priority(10))...)
	c.awaitNominated(urgent, node)
	waiting, evicted := c.awaitUnschedulable(urgent, "Insufficient cpu"), c.awaitTerminating(victim)

	var lines []string
	neutral := strings.NewReplacer(scheduler, "SCHEDULER", string(waiting.UID), "UID")
	for _, cond := range []v1.PodCondition{condition(waiting, v1.PodScheduled), condition(evicted, v1.DisruptionTarget)} {
		lines = append(lines, neutral.Replace(fmt.Sprintln(cond.Type, cond.Status, cond.Reason, cond.Message,
			cond.ObservedGeneration, cond.LastProbeTime.IsZero(), cond.LastTransitionTime.IsZero())))
	}
	for _, about := range [][2]string{{victim, "Scheduled"}, {urgent, "FailedScheduling"}, {victim, "Preempted"}} {
		e := c.awaitEvent(about[0], about[1], "")
		related := e.Related != nil && e.Related.UID == waiting.UID
		lines = append(lines, neutral.Replace(fmt.Sprintln(e.Type, e.Reason, e.Action, e.Note,
			e.ReportingController, e.ReportingInstance, e.Regarding.APIVersion, e.Regarding.Kind, e.Regarding.Name, related)))
	}
	c.removePod(victim)
	c.awaitBound(urgent, node)
	c.removePod(urgent)
	c.must(c.Nodes().Delete(c.ctx, node, immediately))
	return lines
}

func TestKubeadmsCommandLine(t *testing.T) {
	c := newCluster(t)
	c.addNode("only", "1")
	c.addPod("ours", "1")
	c.addPod("theirs", "0", scheduledBy("another"))
	conf := c.schedulerKubeconfig()
	b := c.launch("--authentication-kubeconfig="+conf, "--authorization-kubeconfig="+conf, "--bind-address=127.0.0.1",
		"--kubeconfig="+conf, "--leader-elect=true", "--profiling=false", "--feature-gates=Example=true", "--logging-format=json",
		"--scheduler-name", "default-scheduler").awaitReady()
	c.awaitBound("ours", "only")
	b.awaitMetric(leading, 1)
	b.awaitMetric(`scheduler_schedule_attempts_total{profile="default-scheduler",result="scheduled"}`, 1)
	b.awaitMetric(`scheduler_pod_scheduling_sli_duration_seconds_count{attempts="1"}`, 1)
	if status, _, _ := b.port.Get(c.ctx, "/debug/pprof/"); status != http.StatusNotFound {
		t.Errorf("/debug/pprof/ answers %d with profiling off", status)
	}
	b.terminate()
	c.wantUntouched("theirs")
	b.awaitLog(`"flag":"--feature-gates"`)
	for line := range strings.Lines(b.log()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("a line of the log is not JSON: %s", line)
		}
	}
}

func TestConfigFile(t *testing.T) {
	c := newCluster(t)
	c.addNode("empty", "4")
	c.addNode("busy", "4")
	c.addPod("resident", "2", boundTo("busy"))
	c.addPod("spread", "100m", scheduledBy("spreader"))
	c.addPod("packed", "100m", scheduledBy("packer"))
	c.addPod("theirs", "0")
	b := c.launch("--secure-port=0", c.configFile(fmt.Sprintf(`
clientConnection: {kubeconfig: %q, qps: 100}
leaderElection: {resourceName: custom}
profiles:
- schedulerName: spreader
- schedulerName: packer
  pluginConfig:
  - {name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}`, plane.Kubeconfig)))
	c.awaitBound("spread", "empty")
	c.awaitBound("packed", "busy")
	if c.holder("custom") == "" || strings.Contains(b.log(), "Serving") {
		t.Error("want the Lease custom held, and nothing served")
	}
	b.terminate()
	c.wantUntouched("theirs")
}

func TestMetricsNeedAuthorisation(t *testing.T) {
	c := newCluster(t)
	plane.Kubectl(t, "-n", c.namespace, "create", "serviceaccount", "prometheus")
	plane.Kubectl(t, "create", "clusterrolebinding", c.namespace, "--clusterrole=system:monitoring", "--serviceaccount="+c.namespace+":prometheus")
	strangerCert, strangerKey, err := certutil.GenerateSelfSignedCertKey("admin", nil, nil)
	c.must(err)
	b := c.startBerth()
	for name, test := range map[string]struct {
		user *rest.Config
		want int
	}{
		"nobody":                       {&rest.Config{}, http.StatusForbidden},
		"an invalid token":             {&rest.Config{BearerToken: "nonsense"}, http.StatusUnauthorized},
		"a token with no rights":       {&rest.Config{BearerToken: c.token(c.namespace, "default")}, http.StatusForbidden},
		"a monitoring token":           {&rest.Config{BearerToken: c.token(c.namespace, "prometheus")}, http.StatusOK},
		"a certificate with no rights": {plane.As(t, "intern").Config, http.StatusForbidden},
		"a monitoring certificate":     {plane.As(t, "scraper", "system:monitoring").Config, http.StatusOK},
		"another authority's":          {&rest.Config{TLSClientConfig: rest.TLSClientConfig{CertData: strangerCert, KeyData: strangerKey}}, http.StatusUnauthorized},
	} {
		port := scrape.Port{Number: b.port.Number, User: test.user}
		for path, want := range map[string]int{"/metrics": test.want, "/metrics/slis": test.want, "/healthz": http.StatusOK, "/livez": http.StatusOK, "/readyz": http.StatusOK} {
			if status, body, err := port.Get(c.ctx, path); status != want || want != http.StatusOK && strings.Contains(body, "scheduler_") {
				t.Errorf("%s, %s: %d, %v; want %d", name, path, status, err, want)
			}
		}
		// The role system:monitoring has none of these.
		for _, path := range []string{"/debug/pprof/heap", "/metrics/resources", "/configz"} {
			if status, _, _ := port.Get(c.ctx, path); status != http.StatusForbidden && status != http.StatusUnauthorized {
				t.Errorf("%s, %s: %d", name, path, status)
			}
		}
	}
}

func TestRunLeavesNoGoroutine(t *testing.T) {
	c := newCluster(t)
	c.addNode("only", "1")
	c.addPod("web", "1", scheduledBy(live.SchedulerName))
	c.addPod("large", "2", scheduledBy(live.SchedulerName))
	// client-go keeps idle connections for the whole process.
	before, connections := goleak.IgnoreCurrent(), goleak.IgnoreAnyFunction("golang.org/x/net/http2.(*ClientConn).readLoop")
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		ended <- live.Run(ctx, plane.Config, live.Options{
			Lease:   &lease.Options{Namespace: metav1.NamespaceSystem, Name: "berth", Duration: time.Hour, RenewDeadline: time.Minute, RetryPeriod: time.Second},
			Serving: &serve.Options{Address: "127.0.0.1:0", Authentication: plane.Config, Authorization: plane.Config},
		})
	}()
	c.awaitBound("web", "only")
	c.awaitUnschedulable("large", "Insufficient cpu")
	stop()
	c.must(<-ended)
	c.eventually(func() error { return goleak.Find(before, connections) })
}
