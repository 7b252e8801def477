package nodepools_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-sched/berth/internal/sim/nodepools"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func TestParseGroup(t *testing.T) {
	for text, want := range map[string]string{
		"pool=a:min=1,max=3":                 "pool=a 1 3",
		"pool=a:max=3, min=0":                "pool=a 0 3",
		"pool in (a,b),gpu:max=0":            "gpu,pool in (a,b) 0 0",
		"pool=a":                             "write SELECTOR:min=N,max=N",
		":max=3":                             "write SELECTOR:min=N,max=N",
		"pool=a b:max=3":                     "invalid selector",
		"pool=a:min=1":                       "max=N is missing",
		"pool=a:min=4,max=3":                 "min=4 is more than max=3",
		"pool=a:max=-1":                      `max must be a number of nodes, and not "-1"`,
		"pool=a:max=1,max=2":                 "after the colon come min=N and max=N, once each",
		"pool=a:size=2":                      "after the colon come min=N and max=N, once each",
		"kubernetes.io/hostname=node1:max=2": "a new node has a hostname of its own",
	} {
		g, err := nodepools.ParseGroup(text)
		got := fmt.Sprint(g.Selector, " ", g.Min, " ", g.Max)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

const zoneA = "topology.kubernetes.io/zone=a"

func TestAGroupGrowsByItsOwnLikeUpToItsMax(t *testing.T) {
	c := load(t, withGroups(t, nil, zoneA+":max=3"), simtest.Nodes("a", 1), simtest.Nodes("b", 1), web(3, "3", ""))
	wantAdded(t, c, "a-1 a1")
	c.Must("scale deploy/web --replicas 6")
	wantAdded(t, c, "a-1 a1", "a-2 a1")
	c.WantStates("Deployment/web 4/6+2")
	wantCauses(t, c, nodepools.LimitReached)
}

func TestAGroupDoesNotGrowToItsMin(t *testing.T) {
	wantAdded(t, load(t, withGroups(t, nil, zoneA+":min=3,max=5"), simtest.Nodes("a", 1), web(1, "1", "")))
}

func TestAGroupRemembersItsLastNode(t *testing.T) {
	c := load(t, withGroups(t, nil, zoneA+":max=1"), simtest.Nodes("a", 1), web(1, "1", ""))
	c.Must("delete node a1")
	wantAdded(t, c, "a-1 a1")
	c.WantStates("Deployment/web 1/1")
}

func TestANewNodeLacksWhatWasDoneToOneByHand(t *testing.T) {
	labelled := strings.Replace(simtest.Nodes("a", 2), "labels: {", "labels: {disk: ssd, ", 1)
	c := load(t, withGroups(t, nil, zoneA+":max=5"), labelled, web(2, "3", "nodeSelector: {disk: ssd}"))
	wantAdded(t, c)
	wantCauses(t, c, nodepools.Requirement)
}

func TestANodeCountsAgainstEveryGroupThatHasIt(t *testing.T) {
	c := load(t, withGroups(t, nil, zoneA+":max=9", "topology.kubernetes.io/zone:max=2"), simtest.Nodes("a", 1), web(5, "3", ""))
	c.WantStates("Deployment/web 2/5+3")
	wantCauses(t, c, nodepools.LimitReached, nodepools.LimitReached)
}

func TestAGroupGrowsFromNoNode(t *testing.T) {
	c := load(t, withGroups(t, sizes(t), zoneA+":max=2"), web(1, "1", ""))
	wantAdded(t, c, "a-1 small-a")
}

func TestANewNodeHasItsModelsStorageDrivers(t *testing.T) {
	const drivers = "apiVersion: storage.k8s.io/v1\nkind: CSINode\nmetadata: {name: a1}\nspec: {drivers: [{name: disk.example.com, nodeID: a1, allocatable: {count: 1}}]}"
	c := load(t, withGroups(t, nil, zoneA+":max=5"), simtest.Nodes("a", 1), drivers, simtest.StorageClass("WaitForFirstConsumer"),
		simtest.Workload("StatefulSet", "db", "100m", "replicas: 3, podManagementPolicy: Parallel, "+simtest.ClaimTemplate, ""))
	wantAdded(t, c, "a-1 a1", "a-2 a1")
	c.WantStates("StatefulSet/db 3/3")
}

func TestANewNodeOfAGroupRunsLinuxThoughItsTypeIsSilent(t *testing.T) {
	agent := simtest.Workload("DaemonSet", "agent", "1500m", "", "nodeSelector: {kubernetes.io/os: linux}")
	wantAdded(t, load(t, withGroups(t, sizes(t), zoneA+":max=2"), agent, web(1, "1", "")), "a-1 large-a")
}

func TestANewMachineHasTheLowestLimitOfVolumes(t *testing.T) {
	drivers := func(node string, count int) string {
		return fmt.Sprintf("apiVersion: storage.k8s.io/v1\nkind: CSINode\nmetadata: {name: %s}\nspec: {drivers: [{name: disk.example.com, nodeID: x, allocatable: {count: %d}}]}", node, count)
	}
	documents := []string{
		simtest.Nodes("x", 2), drivers("x1", 9), drivers("x2", 2), simtest.StorageClass("WaitForFirstConsumer"),
		simtest.Workload("StatefulSet", "db", "100m", "replicas: 3, podManagementPolicy: Parallel, "+simtest.ClaimTemplate, "nodeSelector: {tier: small}"),
	}
	wantAdded(t, load(t, withGroups(t, sizes(t), zoneA+":max=5"), documents...), "a-1 small-a", "a-2 small-a")
	byHand := loadWithSizes(t, documents...)
	byHand.Must("add nodes 1 --like small-a")
	byHand.WantStates("StatefulSet/db 2/3+1")
}
