package whatif_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/e2e/harness"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/admission"
)

// Within these steps this seed meets a volume in use, a missing image and a missing account.
const defaultSeed, defaultSteps = 6, 12

var (
	firstSeed = flag.Uint64("seed", defaultSeed, "the seed of the first random cluster")
	clusters  = flag.Uint64("clusters", 1, "how many random clusters to play")
	stepCount = flag.Int("steps", defaultSteps, "how many random steps to play on each")
)

func TestRandomStepsEndAsInASandbox(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*clusters; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			playRandomSteps(t, seed)
		})
	}
}

// A game is a sandbox, and the plans that must end each step as it does.
type game struct {
	sandbox
	// first has played every step, and resumed those since a later snapshot, if there has been one.
	first, resumed plan
	story          string
	// met has the ways of being stuck that the steps have led to.
	met sets.Set[string]
	// scored counts the pods whose node the scores chose.
	scored int
}

func playRandomSteps(t *testing.T, seed uint64) {
	w := &randomCluster{Rand: rand.New(rand.NewPCG(seed, 0)), scored: scoredParts{rand.New(rand.NewPCG(seed, 1))}, accountFile: writeFile(t, "account.yaml", account)}
	cluster, broken, shards := w.cluster(), w.brokenWorkload(), w.shardsJob()
	w.shardsFile = writeFile(t, "shards.yaml", shards)
	workloads := w.pick("", account+"\n---\n", account+"\n---\n") + w.workloads() + "\n---\n" + shards
	g := &game{
		sandbox: newSandbox(t),
		met:     sets.New[string](),
		story:   fmt.Sprintf("replay: go test ./e2e/whatif -run TestRandomSteps -seed %d -steps %d\n%s\n---\n%s\n", seed, *stepCount, broken, workloads),
	}
	g.start(t, cluster, broken)
	g.playStep(t, "apply -f "+writeFile(t, "workloads.yaml", workloads))

	moves, snapshots, resumes := 0, 0, 0
	for i := range *stepCount {
		// At least one step in three moves a pod.
		if g.playStep(t, w.fairStep(t, g.first, moves < (i+1)/3)) {
			moves++
		}
		if i%3 == 0 {
			g.playScoredStep(t, w)
		}
		if w.IntN(3) > 0 && i < *stepCount-1 {
			continue
		}
		snapshots++
		fresh, aged := g.planSnapshot(t, g.story)
		if next := []plan{fresh, aged, {}}[w.IntN(3)]; next.Cluster != nil && next.showsWhatIsBroken() {
			g.resumed = next
			resumes++
			g.story += "\n# a plan goes on from a snapshot"
		}
	}
	t.Logf("seed %d: %d steps moved a pod, scores placed %d pods, %d snapshots were planned, and %d plans went on from one; they met %s",
		seed, moves, g.scored, snapshots, resumes, strings.Join(sets.List(g.met), ", "))
	if seed == defaultSeed && *stepCount >= defaultSteps && g.scored == 0 {
		t.Error("no score has decided anything")
	}
}

// start has the first plan begin with a snapshot, from which it learns which service accounts exist and which pods fail.
func (g *game) start(t *testing.T, cluster, broken string) {
	t.Helper()
	g.addNodes(t, writeFile(t, "cluster.yaml", cluster))
	g.Apply(t, broken)
	g.Kubectl(t, "wait", "--timeout=2m", "--for=jsonpath={.status.phase}=Bound", "pvc/store")
	want := 2
	if strings.Contains(broken, "kind: StatefulSet") && !strings.Contains(broken, "Parallel") {
		want = 1
	}
	harness.Eventually(t, func() error {
		if failing := slices.DeleteFunc(g.pods(t), isFine); len(failing) != want {
			return fmt.Errorf("%s\n%d pods fail, want %d", g.story, len(failing), want)
		}
		return nil
	})
	g.first, _ = g.planSnapshot(t, g.story)
}

// playStep reports whether the step has changed anything.
func (g *game) playStep(t *testing.T, command string) (changed bool) {
	t.Helper()
	before := g.first.state()
	ours := g.first.play(t, command)
	g.scored += len(*g.first.scored)
	refused, limit := len(ours.Refusals) > 0, ""
	// A plan sees that a drain is stuck for good; kubectl has to be told when to give up.
	if strings.HasPrefix(command, "drain") {
		limit = map[bool]string{true: " --timeout=8s", false: " --timeout=2m"}[refused]
	}
	g.story += "\n" + command + limit
	if theirs := g.play(t, command+limit); refused != (theirs.Status != 0) {
		t.Fatalf("%s\nkubectl ends with %d: %s\nberth refuses: %v", g.story, theirs.Status, theirs.Stderr, ours.Refusals)
	}
	if strings.Contains(command, "pod-security") || strings.Contains(command, "account.yaml") {
		g.endBackOff(t)
	}
	context := g.story + "\n\nbefore the last step:\n" + before
	g.await(t, g.first, context)
	if g.resumed.Cluster != nil {
		again := g.resumed.play(t, command)
		if diff := diffLines(g.first.state(), g.resumed.state()); diff != "" || refused != (len(again.Refusals) > 0) {
			t.Fatalf("%s\nthe plan from the last snapshot refuses %v, and differs (-sandbox +plan):\n%s", context, again.Refusals, diff)
		}
	}
	g.noteWhatIsStuck()
	return g.first.state() != before
}

func (g *game) noteWhatIsStuck() {
	for _, d := range g.first.Waiting() {
		if d.Outcome == sim.NotStarted {
			g.met.Insert(d.Reason)
		}
	}
	for _, f := range g.first.Findings() {
		if refusal, ok := errors.AsType[*admission.ForbiddenError](f.Err); ok {
			g.met.Insert("a refusal by a " + refusal.By.Kind)
		} else {
			g.met.Insert(string(f.Kind))
		}
	}
}

// endBackOff has the controllers try again at once. After many refusals they would wait for minutes.
func (g *game) endBackOff(t *testing.T) {
	t.Helper()
	g.Kubectl(t, "annotate", "replicasets,statefulsets,daemonsets", "-n", guarded, "--all", "--overwrite", "retry="+time.Now().Format(time.RFC3339Nano))
}

func isFine(pod *v1.Pod) bool { return kube.FailingContainer(pod) == nil }

// showsWhatIsBroken is false of a snapshot in which no pod of a template that fails has reached a node, since nothing then tells of the failure.
func (p plan) showsWhatIsBroken() bool {
	pods := p.podsOf("broken")
	return slices.ContainsFunc(pods, func(pod *v1.Pod) bool { return !isFine(pod) }) ||
		len(pods) > 0 && !slices.ContainsFunc(pods, func(pod *v1.Pod) bool { return pod.Spec.Containers[0].Image != curedImage })
}
