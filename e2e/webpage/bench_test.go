package webpage_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/e2e/harness"
)

var (
	benchNodes = flag.Int("nodes", 1000, "nodes in BenchmarkWatch")
	benchPods  = flag.Int("pods", 20000, "pods in BenchmarkWatch")
	benchChurn = flag.Duration("churn", 21*time.Minute, "how long BenchmarkWatch goes on")
)

const (
	replicas = 100
	// restartEvery makes 25 pods come and go in a second.
	restartEvery = replicas * time.Second / 25
	// flatGrowth is the most that a heap may grow from the middle third of the churn to the last.
	flatGrowth = 1.1
)

// BenchmarkWatch keeps the live page open on a large sandbox, whose Deployments are restarted one after another.
// Meanwhile it times cordons from the API server's answer to the page, and keys in the search box.
func BenchmarkWatch(b *testing.B) {
	for b.Loop() {
		s := largeSandbox(b)
		w := startWatch(b, &s.Cluster, "GODEBUG=gctrace=1")
		page := visitLive(b, w)
		page.comesToShow("#problems", "picky")
		ctx, stop := context.WithCancel(b.Context())
		go restartInTurn(ctx, s)

		var shown, typed []time.Duration
		var serverHeap, pageHeap [3]float64
		for third := range serverHeap {
			logged := len(liveHeaps(b, w))
			for end := time.Now().Add(*benchChurn / 3); time.Now().Before(end); time.Sleep(1700 * time.Millisecond) {
				shown = append(shown, timeCordon(b, s, page, len(shown)%2 == 0))
				milliseconds, err := strconv.ParseFloat(page.eval(timeSearch), 64)
				must(b, err)
				typed = append(typed, time.Duration(milliseconds*float64(time.Millisecond)))
			}
			// The least is that of a collection between two simulations.
			serverHeap[third] = slices.Min(liveHeaps(b, w)[logged:])
			var usage struct{ UsedSize float64 }
			page.call("HeapProfiler.collectGarbage", object{}, nil)
			page.call("Runtime.getHeapUsage", object{}, &usage)
			pageHeap[third] = usage.UsedSize / (1 << 20)
		}
		page.picture("watch-large")
		began := time.Now()
		page.click("#unplaced button", "picky")
		page.comesToShow("#chosen", "Fix 1.")
		b.ReportMetric(time.Since(began).Seconds(), "s-to-explain")
		s.Kubectl(b, "run", "late", "--image=a", `--overrides={"spec": {"nodeSelector": {"gpu": "yes"}}}`)
		began = time.Now()
		page.comesToShow("#problems", "late")
		b.ReportMetric(time.Since(began).Seconds(), "s-to-problem")
		stop()
		checkKeptUp(b, s)

		slices.Sort(shown)
		slices.Sort(typed)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(shown[len(shown)/2].Seconds(), "s-to-show-median")
		b.ReportMetric(shown[len(shown)*99/100].Seconds(), "s-to-show-p99")
		b.ReportMetric(typed[len(typed)/2].Seconds(), "s-to-search-median")
		b.ReportMetric(serverHeap[2]/serverHeap[1], "x-server-heap")
		b.ReportMetric(pageHeap[2]/pageHeap[1], "x-page-heap")
		b.Logf("%d cordons, the slowest in %v; by thirds, berth's live heap is %.0f MiB and the page's %.1f MiB; berth's largest is %.0f MiB",
			len(shown), shown[len(shown)-1], serverHeap, pageHeap, slices.Max(liveHeaps(b, w)))
		if shown[len(shown)*99/100] > time.Second || max(serverHeap[2]/serverHeap[1], pageHeap[2]/pageHeap[1]) > flatGrowth {
			b.Error("a target is missed")
		}
	}
}

func largeSandbox(b *testing.B) *harness.Sandbox {
	s := harness.StartSandbox(b, "--nodes", strconv.Itoa(*benchNodes))
	var manifests strings.Builder
	manifests.WriteString("---\n{apiVersion: v1, kind: Pod, metadata: {name: picky}, spec: {nodeSelector: {disk: ssd}, containers: [{name: a, image: a}]}}\n")
	for i := range *benchPods / replicas {
		fmt.Fprintf(&manifests, "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: app-%[1]d}, spec: {replicas: %d, revisionHistoryLimit: 0, selector: {matchLabels: {app: app-%[1]d}},"+
			" template: {metadata: {labels: {app: app-%[1]d}}, spec: {containers: [{name: a, image: a, resources: {requests: {cpu: 100m}}}]}}}}\n", i, replicas)
	}
	s.Apply(b, manifests.String())
	s.Kubectl(b, "wait", "deployments", "--all", fmt.Sprintf("--for=jsonpath={.status.readyReplicas}=%d", replicas), "--timeout=14m")
	return s
}

func restartInTurn(ctx context.Context, s *harness.Sandbox) {
	for i, tick := 0, time.Tick(restartEvery); ctx.Err() == nil; i++ {
		patch := fmt.Appendf(nil, `{"spec": {"template": {"metadata": {"annotations": {"restart": "%d"}}}}}`, i)
		// A restart that fails only makes the churn a little less.
		_, _ = s.Client.AppsV1().Deployments(metav1.NamespaceDefault).Patch(ctx, fmt.Sprint("app-", i%(*benchPods/replicas)), types.MergePatchType, patch, metav1.PatchOptions{})
		<-tick
	}
}

// checkKeptUp fails if the control plane has not made the churn that was asked of it.
func checkKeptUp(b *testing.B, s *harness.Sandbox) {
	const underWay = 5
	deployments, err := s.Client.AppsV1().Deployments(metav1.NamespaceDefault).List(b.Context(), metav1.ListOptions{})
	must(b, err)
	behind := 0
	for _, d := range deployments.Items {
		if d.Status.ObservedGeneration < d.Generation || d.Status.UpdatedReplicas < replicas {
			behind++
		}
	}
	if behind > underWay {
		b.Errorf("%d restarts have not finished", behind)
	}
}

func timeCordon(b *testing.B, s *harness.Sandbox, page *browser, cordon bool) time.Duration {
	_, err := s.Client.CoreV1().Nodes().Patch(b.Context(), "node01", types.MergePatchType, fmt.Appendf(nil, `{"spec": {"unschedulable": %t}}`, cordon), metav1.PatchOptions{})
	must(b, err)
	began := time.Now()
	page.eval(fmt.Sprintf(`new Promise(function look(done) {
		requestAnimationFrame(() => (Boolean(document.querySelector(".map .tile.cordoned")) === %t ? setTimeout(done) : look(done)));
	})`, cordon))
	return time.Since(began)
}

// timeSearch gives the milliseconds from a key in the search box until the result is painted.
const timeSearch = `(async () => {
	const box = document.querySelector("#search"), began = performance.now();
	const type = (text) => ((box.value = text), box.dispatchEvent(new Event("input")), new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
	await type("app-17");
	const took = performance.now() - began;
	await type("");
	return took;
})()`

var collection = regexp.MustCompile(`\d+->\d+->(\d+) MB`)

// liveHeaps returns the MiB that were left after each collection so far.
func liveHeaps(b *testing.B, w watch) (heaps []float64) {
	log, err := os.ReadFile(w.log)
	must(b, err)
	for _, match := range collection.FindAllSubmatch(log, -1) {
		heap, err := strconv.ParseFloat(string(match[1]), 64)
		must(b, err)
		heaps = append(heaps, heap)
	}
	return heaps
}
