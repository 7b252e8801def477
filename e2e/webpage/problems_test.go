package webpage_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-sched/berth/e2e/harness"
)

func fourReasons(nodes int) []string {
	return []string{
		"--nodes", strconv.Itoa(nodes), "-f", "testdata/shop.yaml", "--then", fmt.Sprint("scale deploy/web --replicas=", 5*nodes),
		"--then", "label nodes -l topology.kubernetes.io/zone!=zone-a disk=ssd", "--then", "taint nodes -l topology.kubernetes.io/zone=zone-b pool=db:NoSchedule",
		"--then", "cordon node03", "--then", "apply -f testdata/picky.yaml",
	}
}

func TestEachNodeShowsItsBlockers(t *testing.T) {
	var explained struct {
		Pods []struct {
			Nodes []struct {
				Name     string
				Blockers []struct{ Rule, Detail string }
			}
		}
	}
	must(t, json.Unmarshal([]byte(berth(t, append([]string{"explain", "picky", "-o", "json"}, fourReasons(40)...)...)), &explained))
	b := visit(t, planPage(t, fourReasons(40)...))
	b.picture("blockers")
	b.shows(".problem", "picky", "40 nodes do not fit", "NodeAffinity", "TaintToleration", "NodeUnschedulable", "NodeResourcesFit")
	b.has(40, ".node .blockers")
	for _, node := range explained.Pods[0].Nodes {
		b.shows(fmt.Sprintf(".node[data-key=%s]", node.Name), node.Blockers[0].Detail)
		b.click(".node b", node.Name)
		for _, blocker := range node.Blockers {
			b.shows("dialog[open]", "picky", blocker.Detail+" "+blocker.Rule)
		}
		b.click("dialog button", "Close")
	}

	b = visit(t, planPage(t, fourReasons(90)...))
	b.click("#unplaced button", "picky")
	b.picture("blockers-on-the-map")
	b.has(90, ".map .tile.blocked")
	b.shows("#key", "NodeAffinity + NodeResourcesFit (30)", "NodeResourcesFit (29)")
}

// paste runs a command from the page in a shell.
func paste(t *testing.T, line string) string {
	command := exec.Command("sh", "-c", line)
	command.Env = append(os.Environ(), "PATH="+filepath.Dir(harness.BerthPath(t))+":"+os.Getenv("PATH"))
	return harness.MustRun(t, command)
}

func TestEveryProblemHasFixesOrTheCommandForThem(t *testing.T) {
	var pods strings.Builder
	for i := range 14 {
		fmt.Fprintf(&pods, "---\n{apiVersion: v1, kind: Pod, metadata: {name: p%d, namespace: jobs}, spec: {nodeSelector: {key%[1]d: a}, containers: [{name: a, image: a}]}}\n", i)
	}
	path := file(t, "it's stuck.yaml", pods.String())

	b := visit(t, planPage(t, "--nodes", "3", "-f", path, "--then", "cordon node01"))
	b.click("#problems > button", "more")
	b.has(14, `.problem:has([data-key="fix 0"])`)
	b.press("ArrowLeft")
	b.has(14, `.problem:has([data-key=command])`)
	b.shows(".problem", "for the last step only", "!--then")

	b = visit(t, planPage(t, "--nodes", "2500", "-f", path, "--token", "secret"))
	b.click("#problems > button", "more")
	b.has(10, `.problem:has([data-key="fix 0"])`)
	b.has(4, `.problem:has([data-key=command])`)
	b.shows(".problem", "for the first problems only", "!secret")
	if answer := paste(t, b.text(".problem:last-child pre")); !strings.Contains(answer, "jobs/p13: Pending") || !strings.Contains(answer, "kubectl label") {
		t.Errorf("the command gives:\n%s", answer)
	}
}

func TestAChangeHasABeforeAndItsProblemsComeFirst(t *testing.T) {
	changed := file(t, "changed.yaml", `
{apiVersion: v1, kind: Pod, metadata: {name: fits}, spec: {containers: [{name: a, image: a}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: vast}, spec: {containers: [{name: a, image: a, resources: {requests: {cpu: 9}}}]}}`)
	b := visit(t, planPage(t, "-f", "testdata/cluster.yaml", "-f", changed, "--fail-on", "new"))
	b.picture("new-and-old")
	b.shows(".problem:first-of-type.no", "Pod/vast: Pending new")
	b.shows(".problem.old", "Pod/stuck: Pending already stuck", "!vast")
	b.has(1, ".node .pod.arrived")
	b.click("#steps button", "Before")
	b.shows("#problems", "Pod/stuck", "!vast")
	b.shows("#workloads", "!fits")
}

func TestADiffSaysWhatToDoWithItAndCanBeCopied(t *testing.T) {
	pod := file(t, "pod.yaml", `{apiVersion: v1, kind: Pod, metadata: {name: vast}, spec: {containers: [{name: a, image: a, resources: {requests: {cpu: 9}}}]}}`)
	b := visit(t, planPage(t, "--nodes", "1", "-f", pod))
	b.click("summary", "request")
	b.eval(`document.querySelectorAll(".problem details").forEach((e) => (e.open = true))`)
	b.picture("diff")
	b.shows(".fix:has(pre .bad)", "edit the manifest", "kubectl replace --force")

	b.call("Emulation.setFocusEmulationEnabled", object{"enabled": true}, nil)
	b.call("Browser.grantPermissions", object{"permissions": []string{"clipboardReadWrite", "clipboardSanitizedWrite"}}, nil)
	b.tabTo(".code:has(.bad) button")
	b.press("Enter")
	b.comesToShow(".code:has(.bad) button", "Copied")
	if copied := b.eval("navigator.clipboard.readText()"); !strings.HasPrefix(copied, "--- pod/vast\n+++ pod/vast\n") {
		t.Errorf("the clipboard has %q", copied)
	}
}

func TestStepsWarnAndProblemsAreInWords(t *testing.T) {
	b := visit(t, planPage(t, "--nodes", "1", "--then", "run bare --image=a", "--then", "drain node01 --force", "--then", "create quota none --hard=pods=0",
		"--then", "create deployment web --image=a", "--then", "drain node09"))
	b.shows("#problems", "Step 5, drain node09: refused", "Deployment/web: 1 pod not created", "!StepRefused", "!NotCreated")
	b.click("#steps button", "drain node01")
	b.shows("#changes", "Warning:", "default/bare")
}
