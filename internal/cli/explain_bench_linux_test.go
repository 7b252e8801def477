package cli

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/berth-sched/berth/internal/ask/explain"
	"github.com/berth-sched/berth/internal/ask/survive"
	"github.com/berth-sched/berth/internal/kube"
)

// stuckWorkload is kept off most nodes by its selector, and off the rest by its size.
const stuckWorkload = `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"stuck"},"spec":{"replicas":3,"selector":{"matchLabels":{"app":"stuck"}},
"template":{"metadata":{"labels":{"app":"stuck"}},"spec":{"nodeSelector":{"pool":"pool-1"},"containers":[{"name":"main","image":"nginx","resources":{"requests":{"cpu":"63"}}}]}}}}`

// BenchmarkInquiry measures explain and survive against loading the same dump of 5,000 nodes and 150,000 running pods.
func BenchmarkInquiry(b *testing.B) {
	for _, mixed := range []bool{false, true} {
		b.Run(map[bool]string{false: "Replicas", true: "Mix"}[mixed], func(b *testing.B) {
			streams := genericiooptions.IOStreams{Out: io.Discard, ErrOut: io.Discard}
			dump, stuck := filepath.Join(b.TempDir(), "dump.json"), filepath.Join(b.TempDir(), "stuck.json")
			if err := os.WriteFile(stuck, []byte(stuckWorkload), 0o600); err != nil {
				b.Fatal(err)
			}
			if status := Run(b.Context(), []string{"plan", "-f", planLoad{5000, 150_000, mixed}.write(b), "--save", dump}, streams); status != statusYes {
				b.Fatalf("making the dump: status %d", status)
			}
			timed := func(job func() error) float64 {
				start := time.Now()
				if err := job(); err != nil {
					b.Fatal(err)
				}
				return time.Since(start).Seconds()
			}
			for b.Loop() {
				var s *simulation
				var d explain.Diagnosis
				byNode := survive.Options{By: "kubernetes.io/hostname"}
				var survival survive.Result
				load := timed(func() (err error) {
					var flags simulationFlags
					flags.input.read.Files = []string{dump, stuck}
					if s, err = flags.read(b.Context(), streams); err != nil {
						return err
					}
					return s.play(b.Context())
				})
				explaining := timed(func() (err error) {
					d, err = explain.New(s.cluster, explain.Options{}).Explain(b.Context(), kube.Ref{Kind: "Deployment", Namespace: "default", Name: "stuck"})
					return err
				})
				surviving := timed(func() (err error) {
					survival, err = survive.Run(b.Context(), s.cluster, byNode)
					return err
				})
				if len(d.Fixes) == 0 || len(d.Nodes) != 5000 || len(survival.Domains) != 5000 {
					b.Fatalf("%d fixes and %d nodes for %q, and %d domains", len(d.Fixes), len(d.Nodes), d.Cause, len(survival.Domains))
				}
				b.ReportMetric(load, "s/load")
				atMost(b, "explain/load", explaining/load, 1)
				atMost(b, "survive/load", surviving/load, 10)
			}
		})
	}
}
