package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/testing/benchload"
)

func writeDump(b *testing.B, name string, nodes int) string {
	path := filepath.Join(b.TempDir(), name)
	file := must(os.Create(path))
	if err := errors.Join(benchload.WriteDump(file, nodes, filepath.Ext(name) == ".yaml"), file.Close()); err != nil {
		b.Fatal(err)
	}
	return path
}

// BenchmarkLoad plans a dump of 5,000 nodes and 150,000 full pods in a process of its own.
func BenchmarkLoad(b *testing.B) {
	for _, name := range []string{"dump.json", "dump.yaml"} {
		b.Run(name, func(b *testing.B) {
			large, small := writeDump(b, name, 5000), writeDump(b, name, 500)
			for b.Loop() {
				seconds, peak := timePlan(b, large, `"running": 150000`, 1)
				tenth, _ := timePlan(b, small, `"running": 15000`, 3)
				b.ReportMetric(float64(must(os.Stat(large)).Size())/1e9, "GB")
				b.ReportMetric(seconds, "s/plan")
				atMost(b, "MiB", peak, 1536)
				atMost(b, "time@10xinput", seconds/tenth, 12)
				if name == "dump.json" {
					atMost(b, "time/encoding-json", seconds/standardDecoding(b, large), 1)
				}
			}
		})
	}
}

// standardDecoding times encoding/json at its fastest: one pass that takes the few nodes for pods too.
func standardDecoding(b *testing.B, path string) float64 {
	file := must(os.Open(path))
	defer file.Close()
	start := time.Now()
	var list v1.PodList
	if err := json.NewDecoder(bufio.NewReader(file)).Decode(&list); err != nil {
		b.Fatal(err)
	}
	return time.Since(start).Seconds()
}
