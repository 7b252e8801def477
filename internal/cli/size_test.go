package cli

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/size"
	"github.com/berth-sched/berth/internal/kube/nodetype"
	"github.com/berth-sched/berth/internal/testing/sizing"
)

var sizeProblems = flag.Int("size-problems", 3, "how many random problems each test of berth size tries")

// A sized is what these tests read of an answer.
type sized struct {
	Verdict                                     string
	HourlyPrice, LowerBound, CurrentHourlyPrice float64
	Nodes                                       []sizedShare
	Steps                                       []string
	Stuck                                       []struct{ Workload string }
}

type sizedShare struct {
	Type  string
	Count int
}

// A sizeProblem is one that has been written to files.
type sizeProblem struct {
	sizing.Problem
	workloads, types string
}

func writeSizeProblem(t testing.TB, p sizing.Problem) sizeProblem {
	workloads, types, err := p.Write(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return sizeProblem{p, workloads, types}
}

// forEachSizeProblem names each subtest after its seed, so that -run replays it.
func forEachSizeProblem(t *testing.T, test func(t *testing.T, seed uint64)) {
	for seed := range uint64(*sizeProblems) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { test(t, seed) })
	}
}

func (p sizeProblem) size(t *testing.T, input string, flags ...string) sized {
	got, _ := answer[sized](t, append([]string{"size", "-f", input, "--node-types", p.types}, flags...)...)
	return got
}

// writeNodes returns a file with the nodes of an answer, and their price.
func (p sizeProblem) writeNodes(t testing.TB, shares []sizedShare) (path string, price float64) {
	var nodes []*v1.Node
	for _, share := range shares {
		model := p.Types[slices.IndexFunc(p.Types, func(n *v1.Node) bool { return n.Name == share.Type })]
		for i := range share.Count {
			node := nodetype.Like(model, fmt.Sprintf("%s-%d", share.Type, i+1))
			node.Labels[v1.LabelHostname] = node.Name
			nodes, price = append(nodes, node), price+must(nodetype.ParsePrice(model.Annotations[nodetype.PriceAnnotation])).Float()
		}
	}
	path = filepath.Join(t.TempDir(), "nodes.json")
	if err := sizing.WriteList(path, nodes); err != nil {
		t.Fatal(err)
	}
	return path, price
}

func holdsUnderEverySeed(t *testing.T, args ...string) bool {
	for seed := range size.Seeds {
		if status, _, _ := runBerth(t, append(slices.Clone(args), "--seed", strconv.Itoa(seed))...); status != statusYes {
			return false
		}
	}
	return true
}

func thenFlags(steps []string) (flags []string) {
	for _, line := range steps {
		flags = append(flags, "--then", line)
	}
	return flags
}

func TestSizeIsProvenByPlansOnRandomClusters(t *testing.T) {
	forEachSizeProblem(t, func(t *testing.T, seed uint64) {
		p := writeSizeProblem(t, sizing.New(seed, 15))
		got := p.size(t, p.workloads)
		nodes, price := p.writeNodes(t, got.Nodes)
		if got.Verdict != "yes" || math.Abs(price-got.HourlyPrice) > 1e-6 || got.LowerBound > price || got.LowerBound < price/2 {
			t.Errorf("the nodes cost %v, and the answer is %+v", price, got)
		}
		if !holdsUnderEverySeed(t, "plan", "-f", nodes, "-f", p.workloads) {
			t.Errorf("a plan fails on %v", got.Nodes)
		}
		if status, stdout, _ := runBerth(t, append([]string{"plan", "-f", p.workloads, "--node-types", p.types}, thenFlags(got.Steps)...)...); status != statusYes {
			t.Errorf("the steps fail:\n%s", stdout)
		}
		if again := p.size(t, p.workloads); !slices.Equal(again.Steps, got.Steps) {
			t.Errorf("the first answer was %v, and the second is %v", got.Steps, again.Steps)
		}
	})
}

func TestSizeComesNearTheBoundOnHardRandomClusters(t *testing.T) {
	for _, hard := range []struct {
		why         string
		seed        uint64
		deployments int
		most        float64
	}{
		{"the best set fails its proof, and the next best is far dearer", 3, 150, 1.12},
		{"five sets in a row fail their proof", 17, 150, 1.25},
		{"no set near the cheapest mix on paper holds", 5, 4, 1.25},
	} {
		p := writeSizeProblem(t, sizing.New(hard.seed, hard.deployments))
		if got := p.size(t, p.workloads); got.Verdict != "yes" || got.HourlyPrice > hard.most*got.LowerBound {
			t.Errorf("%s: the answer is %s for %v, and the bound is %v", hard.why, got.Verdict, got.HourlyPrice, got.LowerBound)
		}
	}
}

// TestSizeFindsTheCheapestOfRandomClusters plans every set of four types in order of price.
func TestSizeFindsTheCheapestOfRandomClusters(t *testing.T) {
	forEachSizeProblem(t, func(t *testing.T, seed uint64) {
		problem := sizing.New(seed, 3)
		problem.Types = slices.DeleteFunc(problem.Types, func(n *v1.Node) bool {
			return !slices.Contains([]string{"c-4x-zone-a", "m-8x-zone-a", "r-8x-zone-a", "c-16x-zone-a"}, n.Name)
		})
		p := writeSizeProblem(t, problem)
		got := p.size(t, p.workloads)
		type candidate struct {
			shares []sizedShare
			price  float64
		}
		cheaper := []candidate{{}}
		for _, model := range p.Types {
			each := must(nodetype.ParsePrice(model.Annotations[nodetype.PriceAnnotation])).Float()
			for _, from := range cheaper {
				for n := 1; from.price+float64(n)*each < got.HourlyPrice-1e-6; n++ {
					cheaper = append(cheaper, candidate{append(slices.Clone(from.shares), sizedShare{model.Name, n}), from.price + float64(n)*each})
				}
			}
		}
		slices.SortStableFunc(cheaper, func(a, b candidate) int { return cmp.Compare(a.price, b.price) })
		for _, c := range cheaper[1:] {
			if nodes, _ := p.writeNodes(t, c.shares); holdsUnderEverySeed(t, "plan", "-f", nodes, "-f", p.workloads) {
				t.Fatalf("%v holds for %v, and the answer is %+v", c.shares, c.price, got)
			}
		}
		if got.Verdict != "yes" {
			t.Errorf("the answer is %+v", got)
		}
	})
}

func TestSizeLeadsRunningRandomClustersToItsAnswer(t *testing.T) {
	forEachSizeProblem(t, func(t *testing.T, seed uint64) {
		p, dump := writeSizeProblem(t, sizing.New(seed, 12)), filepath.Join(t.TempDir(), "cluster.json")
		nodes, price := p.writeNodes(t, []sizedShare{{"r-16x-zone-a", 5}, {"r-16x-zone-b", 5}, {"r-16x-zone-c", 5}})
		if status, stdout, _ := runBerth(t, "plan", "-f", nodes, "-f", p.workloads, "--save", dump); status != statusYes {
			t.Fatalf("the cluster is too small to start with:\n%s", stdout)
		}
		got := p.size(t, dump)
		if got.Verdict != "yes" || math.Abs(got.CurrentHourlyPrice-price) > 1e-6 || got.HourlyPrice > (price+got.LowerBound)/2 || got.LowerBound > got.HourlyPrice {
			t.Errorf("the cluster costs %v, and the answer is %+v", price, got)
		}
		steps := append([]string{"plan", "-f", dump, "--node-types", p.types}, thenFlags(got.Steps)...)
		if !holdsUnderEverySeed(t, steps...) {
			t.Errorf("the steps fail: %q", got.Steps)
		}
		end, _ := answer[struct{ Nodes []struct{ Name string } }](t, steps...)
		for _, share := range got.Nodes {
			end.Nodes = slices.DeleteFunc(end.Nodes, func(n struct{ Name string }) bool {
				matches := strings.HasPrefix(n.Name, share.Type+"-")
				if matches {
					share.Count--
				}
				return matches
			})
			if share.Count != 0 {
				t.Errorf("the steps leave %d too few of %s", share.Count, share.Type)
			}
		}
		if len(end.Nodes) > 0 {
			t.Errorf("the steps also leave %v", end.Nodes)
		}
	})
}

func TestSizeAgreesWithSurviveOnRandomClusters(t *testing.T) {
	forEachSizeProblem(t, func(t *testing.T, seed uint64) {
		p, label := writeSizeProblem(t, sizing.New(seed, 6)), []string{v1.LabelTopologyZone, v1.LabelHostname}[seed%2]
		got := p.size(t, p.workloads, "--survive", label)
		nodes, _ := p.writeNodes(t, got.Nodes)
		type impact struct{ Workload, Severity string }
		losses, _ := answer[struct {
			Domains []struct{ Workloads []impact }
		}](t, "survive", "--by", label, "-f", nodes, "-f", p.workloads)
		for _, domain := range losses.Domains {
			for _, w := range domain.Workloads {
				if named := slices.Contains(got.Stuck, struct{ Workload string }{w.Workload}); w.Severity != "interrupted" && (!named || got.Verdict != "no") {
					t.Errorf("survive finds %v, and the answer is %+v", w, got)
				}
			}
		}
		if len(losses.Domains) < 2 {
			t.Errorf("%v has one domain", got.Nodes)
		}
	})
}
