package webpage_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
)

var lostZone = []string{"-f", "../../examples/", "--then", "lose nodes -l topology.kubernetes.io/zone=zone-b"}

func TestWorkloadsCountWhatRunsOfWhatIsWanted(t *testing.T) {
	b := visit(t, planPage(t, lostZone...))
	b.picture("lost-zone")
	b.shows("#workloads", "StatefulSet/db 2/3", "Deployment/web 6/6")
	b.shows(".node.down", "node02", "0 of 5 pods running")
	b.has(5, ".node.down .pod.stalled")
}

// planJSON is the part of -o json that the page shows too.
type planJSON struct {
	Verdict string
	Summary struct{ Running, Pending, NotStarted, Gated, Unsupported int }
	Groups  []struct{ Cause string }
	Nodes   []struct {
		Name                  string
		Requests, Allocatable v1.ResourceList
	}
}

// agreesWith compares the page with a plan, each node's dialog included.
func (b *browser) agreesWith(document string) {
	b.t.Helper()
	var plan planJSON
	must(b.t, json.Unmarshal([]byte(document), &plan))
	n := plan.Summary
	b.comesToShow("#verdict", map[string]string{"yes": "✓", "no": "✗", "unknown": "?"}[plan.Verdict], fmt.Sprintf(" %d pods running", n.Running))
	b.shows("#totals", fmt.Sprintf("%d nodes · %d pods running · %d waiting", len(plan.Nodes), n.Running, n.Pending+n.NotStarted+n.Gated+n.Unsupported))
	b.has(len(plan.Groups), ".problem")
	for _, g := range plan.Groups {
		b.shows(".problem", g.Cause)
	}
	for _, node := range plan.Nodes {
		b.click(".node b", node.Name)
		cpu := func(list v1.ResourceList) string {
			return strconv.FormatFloat(float64(list.Cpu().MilliValue())/1000, 'f', -1, 64)
		}
		b.shows("dialog[open]",
			fmt.Sprintf("cpu: %s of %s requested", cpu(node.Requests), cpu(node.Allocatable)),
			fmt.Sprintf("Gi requested (%d%%)", 100*node.Requests.Memory().Value()/node.Allocatable.Memory().Value()),
			fmt.Sprintf("pods: %s of %s requested", node.Requests.Pods(), node.Allocatable.Pods()))
		b.click("dialog button", "Close")
	}
}

func TestEachStepAgreesWithThePlanThatEndsThere(t *testing.T) {
	args := []string{"-f", "../../examples/"}
	steps := []string{"scale deploy/cache --replicas=4", "scale deploy/cache --replicas=1", "drain node09", "lose nodes node02", "delete node node02"}
	plans := []string{berth(t, append([]string{"plan", "-o", "json"}, args...)...)}
	for _, step := range steps {
		args = append(args, "--then", step)
		plans = append(plans, berth(t, append([]string{"plan", "-o", "json"}, args...)...))
	}
	b := visit(t, planPage(t, args...))
	for i := range plans {
		b.agreesWith(plans[len(plans)-1-i])
		b.press("ArrowLeft")
	}
}

func TestEveryResourceInUseOrInPiecesHasALine(t *testing.T) {
	pod := file(t, "pod.yaml", `{apiVersion: v1, kind: Pod, metadata: {name: train}, spec: {containers: [{name: a, image: a,
  resources: {limits: {nvidia.com/gpu: 1, ephemeral-storage: 90Gi}, requests: {memory: 8000M}}}, {name: b, image: b, resources: {requests: {memory: 512Mi}}}]}}`)
	args := []string{"--nodes", "3", "--node-size", "nvidia.com/gpu=4,ephemeral-storage=100Gi", "--gpus", "2", "-f", pod}
	b := visit(t, planPage(t, args...))
	b.picture("gpus")
	if text := strings.Join(strings.Fields(b.text(".gauges")), " "); strings.Count(text, "nvidia.com/gpu 0 of 4") != 2 || strings.Count(text, "gpu.example.com 0 of 2") != 3 {
		t.Errorf("the free GPUs are not all shown: %s", text)
	}
	b.shows(".node:has(.pod)", "nvidia.com/gpu 1 of 4", "ephemeral-storage 90%")
	b.click(".node:has(.pod) b", "")
	b.shows("dialog[open]", "memory: 7.95Gi of 16Gi requested (49%), 8.05Gi free", "gpu.example.com: 0 of 2 in use")
	for _, format := range [][]string{nil, {"-o", "wide"}} {
		if text := berth(t, append(append([]string{"plan"}, format...), args...)...); !strings.Contains(text, "NVIDIA.COM/GPU") || !strings.Contains(text, "EPHEMERAL-STORAGE") {
			t.Errorf("%v lacks a resource that is in use:\n%s", format, text)
		}
	}
}

func TestThePageShowsWhatIsNotReadyNotJudgedAndAdded(t *testing.T) {
	b := visit(t, planPage(t, "-f", "testdata/cluster.yaml", "-f", file(t, "db.yaml", `{apiVersion: example.com/v1, kind: Database, metadata: {name: orders}}`)))
	b.shows("#workloads", "Pod/unready 1/1 (0 ready)")
	b.has(1, ".node .pod.unready")
	b.shows("#unjudged", "Database/orders")

	b = visit(t, planPage(t, "-f", "../../examples/size/pool.yaml", "-f", "../../examples/size/shop.yaml", "--node-types", "../../examples/size/types.yaml"))
	b.picture("added")
	b.shows("#notes", "is an estimate")
	b.click(".node .badge", "added")
	b.shows("dialog[open]", "Added by NodePool", "an hour")
}

func TestTheMapTellsStatesApartAndKeepsFullness(t *testing.T) {
	b := visit(t, planPage(t, "--nodes", "70", "-f", "testdata/shop.yaml", "--then", "lose nodes node07", "--then", "cordon node08", "--then", "scale deploy/web deploy/worker --replicas=30"))
	b.picture("map")
	look := func(selector string) string {
		return b.eval(fmt.Sprintf("((s) => [s.borderRadius, s.backgroundImage, s.outlineStyle])(getComputedStyle(document.querySelector(%q)))", ".map .tile"+selector))
	}
	looks := map[string]bool{look(".down"): true, look(".cordoned"): true, look(".changed"): true, look(":not(.changed, .down, .cordoned)"): true}
	if len(looks) != 4 {
		t.Errorf("some states look alike: %v", looks)
	}
	b.holds(`new Set([...document.querySelectorAll(".map .tile.changed")].map((e) => getComputedStyle(e).backgroundColor)).size > 1`)
}

func TestNodesSortByFreeRoom(t *testing.T) {
	b := visit(t, planPage(t, shop...))
	b.tabTo("#sort")
	b.press("most free cpu")
	b.shows(".gauges", " free")
	b.holds(`[...document.querySelectorAll(".zone")].every((zone) => {
		const free = [...zone.querySelectorAll(".node:not(.cordoned) .gauges > :nth-child(3)")].map((e) => parseFloat(e.innerText));
		return free.every((room, i) => i === 0 ? room > 0 : room <= free[i - 1]) && !zone.querySelector(".node.cordoned + .node");
	})`)
	b.reload()
	b.holds(`document.querySelector("#sort").value === "free:cpu"`)
}

func TestLongNamesLeaveWordsWhole(t *testing.T) {
	const name = "ip-192-168-101-201.ap-southeast-2.compute.internal"
	b := visit(t, planPage(t, "--node-names", name+",ip-192-168-101-202.ap-southeast-2.compute.internal", "-f", "testdata/shop.yaml", "--then", "cordon "+name))
	// A run of letters or digits that takes two lines has been broken. Some of the API's fields are longer than a phone's line.
	const brokenWords = `(() => {
		const broken = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
		while (texts.nextNode()) for (const word of texts.currentNode.data.matchAll(/[A-Za-z0-9]+/g)) {
			const range = new Range();
			range.setStart(texts.currentNode, word.index);
			range.setEnd(texts.currentNode, word.index + word[0].length);
			if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1 && word[0].length < 35) broken.push(word[0]);
		}
		return broken;
	})()`
	for _, width := range []int{1360, 360} {
		b.resize(width, 800)
		b.click(".node b", name)
		b.picture(fmt.Sprint("long-names-", width))
		if broken := b.eval(brokenWords); broken != "" {
			t.Errorf("at %d pixels these words are broken: %s", width, broken)
		}
		b.holds("document.documentElement.scrollWidth <= innerWidth")
		b.click("dialog button", "Close")
	}
}
