package whatif_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	askplan "github.com/berth-sched/berth/internal/ask/plan"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/sim"
)

// planSnapshot plans a snapshot of a settled sandbox with no steps, which must change nothing. It does so twice: as the
// snapshot is, and as it would be an hour later, when a plan takes whatever has not happened to be stuck.
func (s sandbox) planSnapshot(t *testing.T, context string) (fresh, aged plan) {
	t.Helper()
	snapshot := s.Berth(t, "snapshot")
	if snapshot.Status != 0 {
		t.Fatalf("%s\nberth snapshot: %s", context, snapshot.Stderr)
	}
	pods := s.pods(t)
	want := listPods(pods) + countPods(pods).String() + jobFailures(s.jobs(t))
	load := func(age time.Duration) (plan, string) {
		p, answer := loadSnapshot(t, snapshot.Stdout, age)
		var faults []string
		if diff := diffLines(want, listPods(p.pods())+p.state()); diff != "" {
			faults = append(faults, "the pods differ (-sandbox +plan):\n"+diff)
		}
		for _, d := range p.Decisions() {
			if d.Outcome == sim.Scheduled || d.Outcome == sim.Evicted || d.Outcome == sim.Rejected {
				faults = append(faults, fmt.Sprintf("%s is %s: %s", d.Pod, d.Outcome, d.Message))
			}
		}
		for _, u := range answer.Unjudged {
			faults = append(faults, fmt.Sprintf("not judged: %+v", u))
		}
		for _, f := range answer.Findings {
			if _, unexplained := errors.AsType[*sim.RefusalError](f.Err); unexplained {
				faults = append(faults, "unexplained: "+f.Message)
			}
		}
		for _, w := range answer.Workloads {
			if mutations := p.Mutations(w.Ref); mutations != "" {
				faults = append(faults, fmt.Sprintf("no webhook runs, but the pods of %s are taken to get %s", w.Ref, mutations))
			}
		}
		if len(faults) > 0 {
			t.Fatalf("%s\nin the plan of a snapshot, settled for %v:\n%s\n%s", context, age, strings.Join(faults, "\n"), keep(t, snapshot.Stdout))
		}
		var waits string
		for _, w := range answer.Waiting {
			waits += fmt.Sprintf("%s %s %s: %s\n", w.Pod, w.Outcome, w.Reason, w.Message)
		}
		return p, waits
	}
	fresh, freshWaits := load(0)
	aged, agedWaits := load(time.Hour)
	if diff := diffLines(freshWaits, agedWaits); diff != "" {
		t.Fatalf("%s\npods wait for other reasons in an older snapshot (-fresh +aged):\n%s\n%s", context, diff, keep(t, snapshot.Stdout))
	}
	return fresh, aged
}

// loadSnapshot ages a snapshot by its nodes' heartbeats, which are all that moves on in a settled cluster.
func loadSnapshot(t *testing.T, snapshot string, age time.Duration) (plan, *askplan.Plan) {
	t.Helper()
	input, err := manifest.Read(t.Context(), manifest.Options{Files: []string{"-"}, Stdin: strings.NewReader(snapshot)})
	if err != nil {
		t.Fatal(err)
	}
	for _, o := range input.Objects {
		if node, ok := o.Object.(*v1.Node); ok && age > 0 {
			node = node.DeepCopy()
			node.Status.Conditions[0].LastHeartbeatTime.Time = time.Now().Add(age)
			o.Object = node
		}
	}
	p := newPlanOf(release.Nearest(input.Kubernetes))
	result, err := p.Load(t.Context(), input.Objects)
	if err != nil {
		t.Fatal(err)
	}
	return p, askplan.New(p.Cluster, []sim.Result{result}, input.Skipped, nil)
}

func listPods(pods []*v1.Pod) (lines string) {
	for _, pod := range pods {
		lines += fmt.Sprintf("%s/%s %s on %q: %s, ready=%t\n", pod.Namespace, pod.Name, pod.UID, pod.Spec.NodeName, pod.Status.Phase, kube.IsReady(pod))
	}
	return lines
}

// keep saves a snapshot among the test's artifacts, and says where.
func keep(t *testing.T, snapshot string) string {
	t.Helper()
	path := filepath.Join(t.ArtifactDir(), "snapshot.yaml")
	if err := os.WriteFile(path, []byte(snapshot), 0o600); err != nil {
		t.Fatal(err)
	}
	return "with -artifacts the snapshot stays in " + path
}
