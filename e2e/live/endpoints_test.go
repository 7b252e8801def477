//go:build linux

package live

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/e2e/harness"
	"github.com/berth-sched/berth/e2e/scrape"
	"github.com/berth-sched/berth/internal/sandbox/controlplane"
	"github.com/berth-sched/berth/internal/sandbox/programs"
)

func stockProgram() string { return plane.Processes.Programs().Path(programs.Scheduler) }

func skipUnlessMatched(t *testing.T) {
	t.Helper()
	if !harness.ReleaseIsMatched() {
		t.Skip("berth does not match the kube-scheduler of this release")
	}
}

// startStock runs kube-scheduler with a port that the cluster guards.
func (c *cluster) startStock(flags ...string) scrape.Port {
	port, err := controlplane.FreePort()
	c.must(err)
	conf := c.schedulerKubeconfig()
	c.must(plane.Processes.Launch(c.ctx, controlplane.Process{Name: programs.Scheduler, Path: stockProgram(), Args: append(flags,
		"--bind-address=127.0.0.1", "--secure-port="+strconv.Itoa(port), "--authentication-kubeconfig="+conf, "--authorization-kubeconfig="+conf)}))
	c.Cleanup(func() { plane.Processes.Kill(programs.Scheduler) })
	return scrape.Port{Number: port, User: plane.Config}
}

// lines returns those of a path that match, sorted, each with what blank matches taken out.
func (c *cluster) lines(port scrape.Port, path, match, blank string) ([]string, error) {
	text, err := port.Text(c.ctx, path)
	lines := regexp.MustCompile(`(?m)^.*(`+match+`).*$`).FindAllString(regexp.MustCompile(`(?m)^# HELP.*|`+blank).ReplaceAllString(text, ""), -1)
	slices.Sort(lines)
	return slices.Compact(lines), err
}

func TestServesWhatKubeSchedulerServes(t *testing.T) {
	skipUnlessMatched(t)
	c := newCluster(t)
	c.addNode("only", "4")
	c.addPod("resident", "1500m", boundTo("only"), c.priority(10), func(p *v1.Pod) {
		limits := v1.ResourceList{"memory": resource.MustParse("3Gi"), "hugepages-2Mi": resource.MustParse("4Mi"), "example.com/gpu": resource.MustParse("1")}
		p.Spec.Containers[0].Resources.Limits = limits
		p.Spec.InitContainers = []v1.Container{{Name: "init", Image: "init", Resources: v1.ResourceRequirements{Requests: cpus("2")}}}
	})
	c.addPod("theirs", "100m", scheduledBy("another"))
	c.addPod("empty", "0", scheduledBy("another"))
	config := c.configFile(fmt.Sprintf("clientConnection: {kubeconfig: %q}\nleaderElection: {leaderElect: false}", c.schedulerKubeconfig()))
	stock, ours := c.startStock(config), c.launch(config).awaitReady().port

	for _, test := range []struct{ path, match, blank string }{
		{"/metrics/resources", "kube_pod", "^$"},
		{"/metrics/slis", `TYPE|^process|"(ping|shutdown|sched-handler-sync)"`, ` [0-9.e+]+$|.*"error".*|.*"ping".*"readyz".*`},
		{"/metrics", "kubernetes_build_info", `="[^"]*"`},
	} {
		c.eventually(func() error {
			for _, probe := range []string{"/healthz", "/livez", "/readyz"} {
				for _, port := range []scrape.Port{stock, ours} {
					if _, err := port.Text(c.ctx, probe); err != nil {
						return err
					}
				}
			}
			want, err := c.lines(stock, test.path, test.match, test.blank)
			if err != nil {
				return err
			}
			got, err := c.lines(ours, test.path, test.match, test.blank)
			// Older releases have fewer checks.
			if test.path == "/metrics/slis" {
				got = slices.DeleteFunc(got, func(line string) bool { return !slices.Contains(want, line) })
			}
			if diff := cmp.Diff(want, got); diff != "" || len(want) < 2 {
				return fmt.Errorf("%s (-kube-scheduler +berth; %w):\n%s", test.path, err, diff)
			}
			return nil
		})
	}

	// Before 1.36 kube-scheduler capitalises the fields, which this decoder does not mind.
	var served [2]struct {
		ComponentConfig configv1.KubeSchedulerConfiguration
	}
	for i, port := range []scrape.Port{stock, ours} {
		text, err := port.Text(c.ctx, "/configz")
		c.must(err)
		c.must(json.Unmarshal([]byte(text), &served[i]))
	}
	want, got := served[0].ComponentConfig, served[1].ComponentConfig
	if diff := cmp.Diff(want.LeaderElection, got.LeaderElection); diff != "" || *got.Profiles[0].SchedulerName != *want.Profiles[0].SchedulerName {
		t.Errorf("/configz (-kube-scheduler +berth) has %s:\n%s", *got.Profiles[0].SchedulerName, diff)
	}
}

func TestVersionHasKubeSchedulersForm(t *testing.T) {
	for flag, form := range map[string]string{
		"--version":     `^Kubernetes v1\.\d+\.\d+\S*\n$`,
		"--version=raw": `^version\.Info\{Major:"1", Minor:"\d+", .*GitVersion:"v1\.\S+", GitCommit:.* Platform:"linux/\w+"\}\n$`,
	} {
		for _, command := range []*exec.Cmd{exec.Command(stockProgram(), flag), exec.Command(harness.BerthPath(t), "run", flag)} {
			if printed := harness.MustRun(t, command); !regexp.MustCompile(form).MatchString(printed) {
				t.Errorf("%v prints %q", command, printed)
			}
		}
	}
}

func TestBothAcceptEachOthersWrittenConfig(t *testing.T) {
	skipUnlessMatched(t)
	c := newCluster(t)
	write := func(program []string, config string) (flag string, written configv1.KubeSchedulerConfiguration) {
		path := filepath.Join(t.TempDir(), "written.yaml")
		harness.MustRun(t, exec.Command(program[0], append(program[1:], config, "--secure-port=0", "--write-config-to="+path)...))
		text, err := os.ReadFile(path)
		c.must(err)
		c.must(yaml.UnmarshalStrict(text, &written))
		return "--config=" + path, written
	}
	stock, ours := []string{stockProgram()}, []string{harness.BerthPath(t), "run"}
	config := c.configFile(fmt.Sprintf(`
clientConnection: {kubeconfig: %q}
extenders: [{urlPrefix: "http://127.0.0.1:1/gpu", filterVerb: filter, managedResources: [{name: example.com/gpu}]}]
profiles:
- schedulerName: default-scheduler
- schedulerName: packer
  plugins:
    multiPoint: {disabled: [{name: ImageLocality}]}
    score: {enabled: [{name: NodeAffinity, weight: 7}]}
  pluginConfig:
  - {name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}`, c.schedulerKubeconfig()))
	byStock, want := write(stock, config)
	byBerth, _ := write(ours, config)
	byBoth, _ := write(ours, byStock)
	for _, written := range []string{byBerth, byBoth} {
		_, got := write(stock, written)
		// A weight of 0 counts as 1.
		weighted := cmp.Transformer("weight", func(p configv1.Plugin) string { return fmt.Sprint(p.Name, " ", max(*p.Weight, 1)) })
		if diff := cmp.Diff(want, got, weighted); diff != "" {
			t.Errorf("kube-scheduler reads another configuration from berth's file:\n%s", diff)
		}
	}
	write(ours, byBerth)
}
