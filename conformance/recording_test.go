package conformance

import (
	"compress/gzip"
	"encoding/json"
	"flag"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/berth-sched/berth/internal/input/atomicfile"
	"github.com/berth-sched/berth/internal/kube/release"
)

var record = flag.Bool("record", false, "with -build, write testdata anew")

// recordedDecisions is how many each older release has at least.
const recordedDecisions = 700

// recordingOf names a file of exchanges. It has the objects too, so it stays true when the generator changes.
func recordingOf(r release.Release) string { return filepath.Join("testdata", r.String()+".jsonl.gz") }

// changesAround returns the behaviours in which a release differs from the one before it or the one after it.
func changesAround(r release.Release) []release.Behaviour {
	next := release.All[slices.Index(release.All, r)+1]
	changes := slices.Concat(schedulerChanges(r), apiServerChanges(r), schedulerChanges(next), apiServerChanges(next))
	// Some could show only together with another.
	return slices.DeleteFunc(changes, func(b release.Behaviour) bool {
		return b == release.ClaimsRemark && !r.Has(release.DynamicResources) || b == release.EmptyResourcesAreBestEffort && !r.Has(release.PodLevelResources)
	})
}

func TestRecordedReleases(t *testing.T) {
	for _, r := range release.All[:len(release.All)-1] {
		t.Run(r.String(), func(t *testing.T) {
			exchanges, seen := readRecording(t, r), coverage{}
			if err := replay(r, exchanges, seen); err != nil {
				t.Fatal(err)
			}
			if t.Log(seen[decisions], decisions); seen[decisions] < recordedDecisions {
				t.Errorf("want at least %d", recordedDecisions)
			}
			if unproven := withoutProven(changesAround(r), r, exchanges); len(unproven) > 0 {
				t.Errorf("nothing in the recording depends on %v; run make record-judges", unproven)
			}
		})
	}
}

func readRecording(t *testing.T, r release.Release) (exchanges []exchange) {
	file, err := os.Open(recordingOf(r))
	must(t, err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	must(t, err)
	for lines := json.NewDecoder(text); lines.More(); {
		var x exchange
		must(t, lines.Decode(&x))
		exchanges = append(exchanges, x)
	}
	return exchanges
}

// TestRecord keeps the first small clusters that show each behaviour of the table, and more until there are enough decisions.
func TestRecord(t *testing.T) {
	if !*record {
		t.Skip("needs -record")
	}
	forEachJudge(t, func(t *testing.T, r release.Release, ask judgeFunc) {
		if r == release.Newest {
			return
		}
		const mostNodes, mostClusters = 25, 500
		kept := createAll(t, r, ask)
		unproven, decided := withoutProven(changesAround(r), r, kept), 0
		for seed := uint64(1); len(unproven) > 0 || decided < recordedDecisions; seed++ {
			if seed > mostClusters {
				t.Fatalf("no decision depends on %v", unproven)
			}
			seen := coverage{}
			c := newCase(t, seed)
			if c.Nodes > mostNodes {
				continue
			}
			exchanges := playCase(t, c, r, ask, seen)
			if left := withoutProven(unproven, r, exchanges); len(left) < len(unproven) || len(unproven) == 0 {
				kept, unproven, decided = append(kept, exchanges...), left, decided+seen[decisions]
			}
		}
		must(t, atomicfile.Write(t.Context(), recordingOf(r), 0o644, func(w io.Writer) error {
			packed := gzip.NewWriter(w)
			lines := json.NewEncoder(packed)
			for _, x := range kept {
				must(t, lines.Encode(x))
			}
			return packed.Close()
		}))
	})
}
