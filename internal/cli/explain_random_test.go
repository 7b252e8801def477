package cli

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth-sched/berth/internal/ask/capacity"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/survive"
)

var clusters = flag.Int("clusters", 60, "how many random clusters TestRandomClusters tries; TestFixesDoNoHarm tries half as many")

const (
	capacityType = "karpenter.sh/capacity-type"
	controlPlane = "node-role.kubernetes.io/control-plane"
)

// A randomCluster is a few small nodes, and workloads that are likely to get in each other's way.
type randomCluster struct {
	*rand.Rand
	nodes     int
	workloads []string // as kind/name
	manifests []string
	steps     []string
	// resourceClaims has what a pod's list of them may be.
	resourceClaims []string
}

func (c *randomCluster) pick(options ...string) string { return options[c.IntN(len(options))] }

// maybe returns the text once in so many times.
func (c *randomCluster) maybe(odds int, text string) string {
	if c.IntN(odds) == 0 {
		return text
	}
	return ""
}

func (c *randomCluster) add(format string, args ...any) {
	c.manifests = append(c.manifests, fmt.Sprintf(format, args...))
}

func (c *randomCluster) node() string { return fmt.Sprint("n", c.IntN(c.nodes)) }

func newRandomCluster(seed uint64, additions ...func(*randomCluster)) *randomCluster {
	c := &randomCluster{Rand: rand.New(rand.NewPCG(seed, 6))}
	c.nodes = 2 + c.IntN(5)
	for i := range c.nodes {
		c.add(`{apiVersion: v1, kind: Node, metadata: {name: n%[1]d, labels: {kubernetes.io/hostname: n%[1]d, topology.kubernetes.io/zone: %[2]s%[3]s}},
  spec: {%[4]s%[5]s}, status: {allocatable: {cpu: %[6]s, memory: %[7]s, pods: %[8]s}}}`,
			i, c.pick("east", "west", "north"), c.maybe(2, ", disk: "+c.pick("ssd", "hdd"))+c.maybe(3, ", "+capacityType+": on-demand"),
			c.maybe(8, "unschedulable: true, "), c.maybe(5, "taints: [{key: "+c.pick("team, value: red", "team, value: blue", controlPlane)+", effect: NoSchedule}]"),
			c.pick("2", "4", "8"), c.pick("4Gi", "8Gi"), c.pick("5", "20", "110"))
	}
	c.add(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disk}, provisioner: disk.example.com, volumeBindingMode: WaitForFirstConsumer}`)
	c.add(`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 1000}`)
	if c.IntN(6) == 0 {
		c.add(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: share}, spec: {hard: {%s}}}`, c.pick("requests.cpu: 5", "pods: 7", "requests.memory: 6Gi"))
	}
	for _, add := range additions {
		add(c)
	}
	for i := range 2 + c.IntN(4) {
		c.addWorkload(fmt.Sprint("w", i), fmt.Sprint("w", c.IntN(i+1)))
	}
	for range c.IntN(3) {
		c.steps = append(c.steps, c.randomStep())
	}
	return c
}

func (c *randomCluster) podSpec(name, other string) string {
	key := func() string { return c.pick("kubernetes.io/hostname", "topology.kubernetes.io/zone") }
	term := func(rule, app string) string {
		return fmt.Sprintf("%s: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: %s, labelSelector: {matchLabels: {app: %s}}}]}, ", rule, key(), app)
	}
	return fmt.Sprintf("containers: [{name: main, image: app, %sresources: {requests: {cpu: %s, memory: %s}}}], ",
		c.maybe(8, "ports: [{containerPort: 80, hostPort: 80}], "), c.pick("100m", "500m", "1", "3"), c.pick("128Mi", "1Gi", "3Gi")) +
		c.maybe(5, "nodeSelector: {"+c.pick("disk: ssd", "disk: SSD", "disk: nvme", capacityType+": spot")+"}, ") +
		c.maybe(5, "tolerations: [{key: team, value: red}], ") +
		c.maybe(8, "priorityClassName: urgent, ") +
		c.maybe(25, "schedulingGates: [{name: example.com/approval}], ") +
		c.maybe(4, fmt.Sprintf("topologySpreadConstraints: [{maxSkew: 1, topologyKey: %s, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: %s}}}], ", key(), name)) +
		"affinity: {" + c.maybe(4, term("podAntiAffinity", c.pick(name, other))) + c.maybe(8, term("podAffinity", other)) +
		c.maybe(8, "nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: "+
			c.pick("In", "NotIn")+", values: [east]}]}]}}") + "}"
}

func (c *randomCluster) addWorkload(name, other string) {
	spec, replicas := c.podSpec(name, other), 1+c.IntN(5)
	if c.resourceClaims != nil {
		spec += ", resourceClaims: [" + c.pick(c.resourceClaims...) + "]"
	}
	controller := func(apiVersion, kind, fields, podFields string) {
		c.workloads = append(c.workloads, strings.ToLower(kind)+"/"+name)
		c.add(`{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {%s template: {metadata: {labels: {app: %[3]s}}, spec: {%[5]s%[6]s}}}}`,
			apiVersion, kind, name, fields, podFields, spec)
	}
	selector := "selector: {matchLabels: {app: " + name + "}},"
	budget := func(odds int) {
		if c.IntN(odds) == 0 {
			c.add(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s}, spec: {%s %s}}`, name, selector, c.pick("maxUnavailable: 1", "minAvailable: 2"))
		}
	}
	switch c.IntN(10) {
	case 0:
		c.add(`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, labels: {app: %[1]s}}, spec: {%[2]s}}`, name, spec)
	case 1:
		controller("apps/v1", "DaemonSet", selector, "")
	case 2:
		controller("batch/v1", "Job", fmt.Sprintf("parallelism: %d,", replicas), "restartPolicy: Never, ")
	case 3, 4:
		claims := c.maybe(2, "volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: disk, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],")
		controller("apps/v1", "StatefulSet", fmt.Sprintf("replicas: %d, %s %s", replicas, selector, claims), "")
		budget(2)
	default:
		controller("apps/v1", "Deployment", fmt.Sprintf("replicas: %d, %s", replicas, selector), "")
		budget(3)
	}
}

func (c *randomCluster) randomStep() string {
	rollable := slices.DeleteFunc(slices.Clone(c.workloads), func(w string) bool { return strings.HasPrefix(w, "job/") })
	switch choice := c.IntN(5); {
	case choice == 0 && len(rollable) > 0:
		return "rollout restart " + c.pick(rollable...)
	case choice == 1 && len(rollable) > 0:
		return "set resources " + c.pick(rollable...) + " --requests=cpu=" + c.pick("2", "5")
	case choice == 2:
		return "lose nodes " + c.node()
	}
	return "drain " + c.node() + " --ignore-daemonsets --force"
}

// input writes the cluster down, and returns the flags that play it.
func (c *randomCluster) input(t *testing.T) []string {
	path := filepath.Join(t.TempDir(), "cluster.yaml")
	if err := os.WriteFile(path, []byte("---\n"+strings.Join(c.manifests, "\n---\n")+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	input := []string{"-f", path}
	for _, step := range c.steps {
		input = append(input, "--then", step)
	}
	return input
}

// logIfFailed takes the value of -clusters with which the test gets as far as this one.
func (c *randomCluster) logIfFailed(t *testing.T, clusters uint64) {
	if t.Failed() {
		t.Logf("%s\nsteps: %q\nreplay: go test ./internal/cli -run '%s$' -clusters %d", strings.Join(c.manifests, "\n---\n"), c.steps, t.Name(), clusters)
	}
}

// TestRandomClusters holds explain, capacity and survive to what berth plan makes of their answers.
func TestRandomClusters(t *testing.T) {
	var waiting, fixed, ran int
	for seed := range uint64(*clusters) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			c := newRandomCluster(seed)
			input := c.input(t)
			defer c.logIfFailed(t, seed+1)
			ran++
			for _, d := range explainAll(t, input) {
				replayFixes(t, input, d)
				t.Log(len(d.Fixes), d.Outcome, d.Cause, d.Tried)
				if d.Outcome == problem.Pending {
					waiting, fixed = waiting+1, fixed+min(len(d.Fixes), 1)
				}
			}
			checkCapacity(t, input, c.workloads)
			checkSurvival(t, input, c.pick("--drain=false", "--drain"))
		})
	}
	t.Logf("%d of %d Pending pods got a fix", fixed, waiting)
	if ran == *clusters && (waiting < ran || fixed < waiting*9/10) {
		t.Errorf("%d of %d Pending pods in %d clusters got a fix; want one a cluster at least, and nine in ten fixed", fixed, waiting, ran)
	}
}

// checkCapacity scales a Deployment by hand to the capacity, and to one more.
func checkCapacity(t *testing.T, input, workloads []string) {
	before := planOf(t, input)
	for _, workload := range workloads {
		name, isDeployment := strings.CutPrefix(workload, "deployment/")
		key := "default/Deployment/" + name
		if !isDeployment || before.stuck()[key] > 0 {
			continue
		}
		room, _ := answer[capacity.Result](t, append([]string{"capacity", workload}, input...)...)
		if strings.Contains(room.Cause, "stuck already") {
			continue
		}
		scale := func(more int) planned {
			return planOf(t, input, fmt.Sprintf("scale %s --replicas=%d", workload, room.Running+more))
		}
		if n := scale(room.More).stuck()[key]; n > 0 {
			t.Errorf("%s is said to have room for %d more, of which %d are stuck", workload, room.More, n)
		}
		// A plan may preempt where capacity does not.
		if over := scale(room.More + 1); over.stuck()[key] == 0 && over.Summary.Evicted == before.Summary.Evicted {
			t.Errorf("%s is said to have room for %d more, but one more than that runs", workload, room.More)
		}
	}
}

// checkSurvival plays each domain's step by itself, and so without a rollback before it.
func checkSurvival(t *testing.T, input []string, how string) {
	survival, status := answer[survive.Result](t, append([]string{"survive", "--by", "topology.kubernetes.io/zone", how}, input...)...)
	if slices.ContainsFunc(survival.Domains, func(d survive.Domain) bool { return d.Survives != nil && !*d.Survives }) == (status == statusYes) {
		t.Errorf("status %d for %+v", status, survival)
	}
	before := planOf(t, input)
	for _, domain := range survival.Domains {
		after := planOf(t, input, domain.Step)
		if completed := after.Steps[len(before.Steps)].Completed; completed != (domain.Message == "") {
			t.Errorf("%s: completed is %v in a plan, and survive says %q", domain.Step, completed, domain.Message)
		}
		for workload, n := range after.stuck() {
			reported := slices.ContainsFunc(domain.Workloads, func(c survive.Impact) bool { return c.Namespace+"/"+c.Workload == workload && c.Final < c.Wanted })
			if !reported && n > 0 && before.stuck()[workload] == 0 && !strings.Contains(workload, "DaemonSet") {
				t.Errorf("%s leaves %d pods of %s stuck, and survive does not say so: %+v", domain.Step, n, workload, domain)
			}
		}
	}
}
