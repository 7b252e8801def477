package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// A planLoad is a file of nodes and Deployments.
type planLoad struct {
	nodes, pods int
	mixed       bool // sets of 1 to 20 with their own requests and rules, in place of sets of 500
}

func (l planLoad) write(b *testing.B) string {
	path := filepath.Join(b.TempDir(), "cluster.json")
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	out := bufio.NewWriter(file)
	for i := range l.nodes {
		fmt.Fprintf(out, `{"apiVersion":"v1","kind":"Node","metadata":{"name":"node%[1]d","labels":{"kubernetes.io/hostname":"node%[1]d",`+
			`"topology.kubernetes.io/zone":"zone-%[2]d","pool":"pool-%[3]d"}},"status":{"allocatable":{"cpu":"%[4]d","memory":"%[5]dGi","pods":"110"}}}`+"\n",
			i, i%3, i%4, 16<<(i%5%3), 64<<(i%5%3))
	}
	rules := []string{
		``,
		`,"topologySpreadConstraints":[{"maxSkew":1,"topologyKey":"topology.kubernetes.io/zone","whenUnsatisfiable":"DoNotSchedule","labelSelector":{"matchLabels":{"app":"NAME"}}}]`,
		`,"affinity":{"nodeAffinity":{"preferredDuringSchedulingIgnoredDuringExecution":[{"weight":50,"preference":{"matchExpressions":[{"key":"topology.kubernetes.io/zone","operator":"In","values":["zone-1"]}]}}]}}`,
		`,"affinity":{"podAntiAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":[{"topologyKey":"kubernetes.io/hostname","labelSelector":{"matchLabels":{"app":"NAME"}}}]}}`,
	}
	random := rand.New(rand.NewPCG(1, 1))
	for i, left := 0, l.pods; left > 0; i++ {
		name, replicas, cpu, memory := fmt.Sprint("web-", i), 500, 100, 256
		rule := strings.ReplaceAll(rules[i%len(rules)], "NAME", name)
		if l.mixed {
			replicas, cpu, memory = 1+random.IntN(20), 50+random.IntN(500), 64+random.IntN(1024)
			if i%3 == 0 {
				rule += fmt.Sprintf(`,"nodeSelector":{"pool":"pool-%d"}`, random.IntN(4))
			}
		}
		replicas = min(replicas, left)
		left -= replicas
		fmt.Fprintf(out, `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":%[1]q},"spec":{"replicas":%[2]d,"selector":{"matchLabels":{"app":%[1]q}},`+
			`"template":{"metadata":{"labels":{"app":%[1]q}},"spec":{"containers":[{"name":"main","image":"nginx","resources":{"requests":{"cpu":"%[3]dm","memory":"%[4]dMi"}}}]%[5]s}}}}`+"\n",
			name, replicas, cpu, memory, rule)
	}
	if err := errors.Join(out.Flush(), file.Close()); err != nil {
		b.Fatal(err)
	}
	return path
}

func (l planLoad) plan(b *testing.B, runs int) (seconds, mebibytes float64) {
	return timePlan(b, l.write(b), fmt.Sprintf(`"running": %d,`, l.pods), runs)
}

// timePlan times whole processes, from reading the file to writing -o json, and returns the median
// time and the highest peak of memory.
func timePlan(b *testing.B, path, says string, runs int) (seconds, mebibytes float64) {
	var times []float64
	for range runs {
		var out bytes.Buffer
		cmd := exec.CommandContext(b.Context(), "berth", "plan", "-f", path, "-o", "json")
		cmd.Stdout = &out
		start := time.Now()
		mebibytes = max(mebibytes, runWatchingMemory(b, cmd, statusYes))
		times = append(times, time.Since(start).Seconds())
		if !bytes.Contains(out.Bytes(), []byte(says)) {
			b.Fatalf("the plan does not say %s", says)
		}
	}
	slices.Sort(times)
	return times[runs/2], mebibytes
}

// runWatchingMemory returns the peak resident size in MiB. The one that wait reports would count this process's too.
func runWatchingMemory(b *testing.B, cmd *exec.Cmd, statuses ...int) float64 {
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	exited := make(chan error)
	go func() { exited <- cmd.Wait() }()
	for kibibytes := 0.0; ; {
		select {
		case err := <-exited:
			if !slices.Contains(statuses, cmd.ProcessState.ExitCode()) {
				b.Fatalf("ended with %v, and not with a status among %v", err, statuses)
			}
			return kibibytes / 1024
		case <-time.After(20 * time.Millisecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)) // It may have just ended.
			if _, peak, found := strings.Cut(string(status), "VmHWM:"); found {
				_, _ = fmt.Sscan(peak, &kibibytes)
			}
		}
	}
}

func atMost(b *testing.B, unit string, value, most float64) {
	b.ReportMetric(value, unit)
	if value > most {
		b.Errorf("%s is %.1f, and should be at most %v", unit, value, most)
	}
}

// BenchmarkPlan measures how the time of a whole plan grows with pods and with nodes.
func BenchmarkPlan(b *testing.B) {
	for _, mixed := range []bool{false, true} {
		b.Run(map[bool]string{false: "Replicas", true: "Mix"}[mixed], func(b *testing.B) {
			for b.Loop() {
				full, _ := planLoad{5000, 100_000, mixed}.plan(b, 3)
				fewPods, _ := planLoad{5000, 10_000, mixed}.plan(b, 3)
				fewNodes, _ := planLoad{500, 10_000, mixed}.plan(b, 3)
				b.ReportMetric(full, "s/plan")
				atMost(b, "time@10xpods", full/fewPods, 12)
				atMost(b, "time@10xnodes", fewPods/fewNodes, 10)
			}
		})
	}
}

// BenchmarkPlanMemory measures the peak resident memory of a whole plan.
func BenchmarkPlanMemory(b *testing.B) {
	for _, test := range []struct {
		name string
		planLoad
		most float64
	}{
		{"Replicas150k", planLoad{5000, 150_000, false}, 1 << 10},
		{"Mix150k", planLoad{5000, 150_000, true}, 1 << 10},
		{"Replicas1M", planLoad{50_000, 1_000_000, false}, 8 << 10},
	} {
		b.Run(test.name, func(b *testing.B) {
			for b.Loop() {
				seconds, peak := test.plan(b, 1)
				b.ReportMetric(seconds, "s/plan")
				atMost(b, "MiB", peak, test.most)
			}
		})
	}
}
