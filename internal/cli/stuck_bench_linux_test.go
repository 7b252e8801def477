package cli

import (
	"bytes"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/testing/benchload"
)

var stuckNodes = flag.Int("stuck-nodes", 5000, "how many nodes the larger cluster of BenchmarkStuck has")

// A question is a command line, and how to recognise its answer.
type question struct {
	name string
	most float64 // times the cost of a plain plan
	args []string
	step string // if set, it is played for each of a tenth of the nodes, with the node's name for %s

	statuses []int
	says     string // a regular expression
}

var plainPlan = question{args: []string{"plan", "-o", "json"}, statuses: []int{statusYes, statusNo}, says: `"running": [1-9]`}

var stuckQuestions = []question{
	{name: "Plan", most: 1.5, args: plainPlan.args, statuses: []int{statusNo}, says: `"pending": [1-9]`},
	{
		name: "Relabel", most: 2, args: plainPlan.args, step: "label node %s checked=yes",
		statuses: []int{statusNo}, says: `"pending": [1-9]`,
	},
	{
		name: "Drain", most: 4, args: plainPlan.args, step: "drain %s --ignore-daemonsets --delete-emptydir-data --force",
		statuses: []int{statusNo}, says: `"evicted": [1-9]`,
	},
	{
		name: "LoseZone", most: 4, args: []string{"plan", "-o", "json", "--then", "lose nodes -l " + v1.LabelTopologyZone + "=zone-a"},
		statuses: []int{statusNo}, says: `"evicted": [1-9]`,
	},
	{name: "Explain", most: 4, args: []string{"explain"}, statuses: []int{statusYes}, says: `Pending \(Deployment/stuck-`},
	{name: "Page", most: 4, args: []string{"plan", "-o", "html"}, statuses: []int{statusNo}, says: `(?s)stuck-0.*</html>`},
	{
		name: "SurviveZones", most: 8, args: []string{"survive", "--by", v1.LabelTopologyZone},
		statuses: []int{statusNo}, says: `The loss of \d of \d domains is not survived`,
	},
	{
		name: "SurviveNodes", most: 10, args: []string{"survive", "--by", v1.LabelHostname},
		statuses: []int{statusNo}, says: `The loss of [\d,]+ of [\d,]+ domains is not survived`,
	},
}

// A clusterFile is a cluster, and where its manifests are.
type clusterFile struct {
	benchload.HelmShaped
	path string
}

func newClusterFile(b *testing.B, cluster benchload.HelmShaped) clusterFile {
	path := filepath.Join(b.TempDir(), "cluster.json")
	if err := manifest.SaveList(b.Context(), path, cluster.Manifests()); err != nil {
		b.Fatal(err)
	}
	return clusterFile{cluster, path}
}

// ask returns the CPU time and the peak memory of a whole process.
func (q question) ask(b *testing.B, cluster clusterFile) (seconds, mebibytes float64) {
	args, steps := append(slices.Clone(q.args), "-f", cluster.path), 0
	for ; q.step != "" && steps < cluster.Nodes/10; steps++ {
		args = append(args, "--then", fmt.Sprintf(q.step, cluster.NodeName(steps)))
	}
	var out, complaints bytes.Buffer
	cmd := exec.CommandContext(b.Context(), "berth", args...)
	cmd.Stdout, cmd.Stderr = &out, &complaints
	mebibytes = runWatchingMemory(b, cmd, q.statuses...)
	if !regexp.MustCompile(q.says).Match(out.Bytes()) {
		b.Fatalf("the answer does not say %s\n%s", q.says, &complaints)
	}
	if played := bytes.Count(out.Bytes(), []byte(`"startSeconds"`)); played < steps {
		b.Fatalf("%d of %d steps were played", played, steps)
	}
	return (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), mebibytes
}

// BenchmarkStuck asks questions about a cluster in which some workloads are stuck. It measures each against a plan of
// that cluster without them, and against the same question about a cluster a tenth the size.
func BenchmarkStuck(b *testing.B) {
	for _, variant := range []struct {
		name    string
		cluster benchload.HelmShaped
	}{
		{"Usual", benchload.UsualHelmShaped(*stuckNodes)},
		{"Other", benchload.HelmShaped{
			Nodes: *stuckNodes, Seed: 7, Deployments: 1.5, StatefulSets: 0.3, Stuck: 0.15, Namespaces: 0.02, DaemonSets: 5, Pinned: 0.5,
		}},
	} {
		b.Run(variant.name, func(b *testing.B) { askAll(b, variant.cluster) })
	}
}

func askAll(b *testing.B, cluster benchload.HelmShaped) {
	unstuck, tenth := cluster, cluster
	unstuck.Stuck, tenth.Nodes = 0, cluster.Nodes/10
	plain, large, small := newClusterFile(b, unstuck), newClusterFile(b, cluster), newClusterFile(b, tenth)
	for _, q := range stuckQuestions {
		b.Run(q.name, func(b *testing.B) {
			for b.Loop() {
				// The three take turns, since a shared machine's speed drifts.
				var seconds, peaks, plans, growths []float64
				for range 3 {
					plainSeconds, _ := plainPlan.ask(b, plain)
					largeSeconds, peak := q.ask(b, large)
					smallSeconds, _ := q.ask(b, small)
					seconds, peaks = append(seconds, largeSeconds), append(peaks, peak)
					plans, growths = append(plans, largeSeconds/plainSeconds), append(growths, largeSeconds/smallSeconds)
				}
				b.ReportMetric(median(seconds), "cpu-s")
				b.ReportMetric(median(peaks), "MiB")
				atMost(b, "time/plain", median(plans), q.most)
				atMost(b, "time@10xnodes", median(growths), 15)
				if b.Failed() { // A benchmark that fails prints no figures.
					b.Logf("%.1f cpu-s, %.1f time/plain, %.1f time@10xnodes, %.0f MiB", median(seconds), median(plans), median(growths), median(peaks))
				}
			}
		})
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
