package conformance

import (
	"encoding/json"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/testing/benchload"
)

// BenchmarkHelmShapedPlan times a berth plan process on many small workloads, beside upstream on the same cluster half full.
func BenchmarkHelmShapedPlan(b *testing.B) {
	const target = 700
	berth, input, saved := buildBerth(b), filepath.Join(b.TempDir(), "input.json"), filepath.Join(b.TempDir(), "saved.json")
	cluster := benchload.UsualHelmShaped(benchNodes)
	cluster.Stuck = 0
	if err := manifest.SaveList(b.Context(), input, cluster.Manifests()); err != nil {
		b.Fatal(err)
	}
	planRate(b, berth, "-f", input, "--save", saved)
	ours := medianOf(func() float64 { return planRate(b, berth, "-f", input) })

	load := halfFull(b, saved)
	others := *load
	others.Pods = slices.DeleteFunc(slices.Clone(load.Pods), isDaemon)
	reportRatio(b, ours, medianOf(func() float64 { return upstreamRate(b, &others) }), target)
	// Upstream looks at one node only for a DaemonSet's pod, so it is faster on the plan's own mix of pods.
	b.ReportMetric(ours/medianOf(func() float64 { return upstreamRate(b, load) }), "×-with-daemons")
}

// planRate returns how many pods a whole process places in a second.
func planRate(b *testing.B, berth string, args ...string) float64 {
	runtime.GC()
	start := time.Now()
	output, err := exec.CommandContext(b.Context(), berth, append([]string{"plan", "-o", "json"}, args...)...).Output()
	took := time.Since(start)
	var plan struct{ Summary struct{ Running int } }
	if json.Unmarshal(output, &plan) != nil || plan.Summary.Running == 0 {
		b.Fatalf("placed no pods: %v", err)
	}
	return float64(plan.Summary.Running) / took.Seconds()
}

// halfFull reads a saved plan, and takes a random half of the pods off their nodes, to be placed again.
func halfFull(b *testing.B, path string) *benchload.Load {
	input, err := manifest.Read(b.Context(), manifest.Options{Files: []string{path}})
	if err != nil {
		b.Fatal(err)
	}
	var load benchload.Load
	var pods []*corev1.Pod
	for _, read := range input.Objects {
		switch obj := read.Object.(type) {
		case *appsv1.Deployment, *appsv1.DaemonSet, *appsv1.ControllerRevision, *schedulingv1.PriorityClass: // Upstream does not watch these.
		case *corev1.Pod:
			if obj.Spec.NodeName != "" {
				pods = append(pods, obj)
			}
		default:
			load.Cluster = append(load.Cluster, obj)
		}
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	for _, pod := range pods[:len(pods)/2] {
		load.Cluster = append(load.Cluster, pod)
	}
	for _, pod := range pods[len(pods)/2:] {
		pod.Spec.NodeName, pod.Status = "", corev1.PodStatus{}
		load.Pods = append(load.Pods, pod)
	}
	return &load
}

func isDaemon(pod *corev1.Pod) bool { return pod.OwnerReferences[0].Kind == "DaemonSet" }
