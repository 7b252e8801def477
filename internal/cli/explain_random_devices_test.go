package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
)

// addDevices gives most nodes a few GPUs, and all of them the links of one network.
func (c *randomCluster) addDevices() {
	const api = "apiVersion: resource.k8s.io/v1"
	slice := func(driver, pool, nodes string, devices ...string) {
		c.add(`{%s, kind: ResourceSlice, metadata: {name: %s}, spec: {driver: %s.example.com, %s, pool: {name: %[2]s, resourceSliceCount: 1}, devices: [%[5]s]}}`,
			api, pool, driver, nodes, strings.Join(devices, ", "))
	}
	for _, driver := range []string{"gpu", "link"} {
		c.add(`{%s, kind: DeviceClass, metadata: {name: %s}, spec: {selectors: [{cel: {expression: 'device.driver == "%[2]s.example.com"'}}]}}`, api, driver)
	}
	for n := range c.nodes {
		var devices []string
		model := c.pick("large", "small")
		for i := range c.IntN(7) {
			devices = append(devices, fmt.Sprintf("{name: gpu-%d, attributes: {model: {string: %s}, board: {int: %d}%s}}", i, model, i/2, c.maybe(2, ", cooling: {string: air}")))
		}
		slice("gpu", fmt.Sprint("n", n), fmt.Sprint("nodeName: n", n), devices...)
	}
	slice("link", "network", c.pick("allNodes: true", "nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [east]}]}]}"),
		"{name: link-0}", "{name: link-1}", "{name: link-2, allowMultipleAllocations: true, capacity: {rate: {value: 10, requestPolicy: {default: 4}}}}")
	if c.IntN(4) == 0 {
		c.add(`{%s, kind: DeviceTaintRule, metadata: {name: repair}, spec: {deviceSelector: {pool: %s}, taint: {key: repair, effect: %s}}}`, api, c.node(), c.pick("NoSchedule", "NoExecute"))
	}
	c.resourceClaims = []string{"", "{name: a, resourceClaimName: shared}", "{name: a, resourceClaimTemplateName: t0}", "{name: a, resourceClaimTemplateName: t1}",
		"{name: a, resourceClaimTemplateName: t0}, {name: b, resourceClaimTemplateName: t1}"}
	c.add(`{%s, kind: ResourceClaim, metadata: {name: shared}, spec: %s}`, api, c.claimSpec())
	for _, name := range []string{"t0", "t1"} {
		c.add(`{%s, kind: ResourceClaimTemplate, metadata: {name: %s}, spec: {spec: %s}}`, api, name, c.claimSpec())
	}
}

func (c *randomCluster) claimSpec() string {
	gpus := func() string {
		return "deviceClassName: " + c.pick("gpu", "gpu", "gpu", "gpu", "gpu", "gpu", "gpu", "gpus") + ", " + c.pick("count: 1", "count: 1", "count: 2", "count: 3", "allocationMode: All") +
			c.maybe(3, `, selectors: [{cel: {expression: 'device.attributes["gpu.example.com"].`+c.pick(`model == "large"`, `model == "Small"`, `cooling == "air"`)+`'}}]`)
	}
	switch c.IntN(6) {
	case 0:
		return "{devices: {requests: [{name: r, exactly: {deviceClassName: link}}]}}"
	case 1:
		return "{devices: {requests: [{name: r, firstAvailable: [{name: one, " + gpus() + "}, {name: other, " + gpus() + "}]}]}}"
	case 2:
		return "{devices: {requests: [{name: r, exactly: {deviceClassName: gpu, count: 2}}], constraints: [{" + c.pick("match", "distinct") + "Attribute: gpu.example.com/board}]}}"
	}
	return "{devices: {requests: [{name: r, exactly: {" + gpus() + "}}]}}"
}

func TestRandomClustersWithDevices(t *testing.T) {
	var waiting, fixed, allocated, ran int
	for seed := range uint64(*clusters / 2) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			c := newRandomCluster(2<<32+seed, (*randomCluster).addDevices)
			input := c.input(t)
			defer c.logIfFailed(t, 2*seed+2)
			ran++
			for _, d := range explainAll(t, input) {
				replayFixes(t, input, d)
				t.Log(len(d.Fixes), d.Outcome, d.Cause, d.Tried)
				if d.Outcome == problem.Pending {
					waiting, fixed = waiting+1, fixed+min(len(d.Fixes), 1)
				}
			}
			checkCapacity(t, input, c.workloads)
			checkSurvival(t, input, c.pick("--drain=false", "--drain"))
			allocated += checkAllocations(t, input)
		})
	}
	t.Logf("%d of %d Pending pods got a fix; %d devices were given", fixed, waiting, allocated)
	if ran == *clusters/2 && (waiting < ran || fixed < waiting*2/3 || allocated < ran) {
		t.Error("want a Pending pod and a device for each cluster at least, and two in three pods fixed")
	}
}

// checkAllocations reads the saved plan, in which no device may be given twice or to nobody. It counts those that are given.
func checkAllocations(t *testing.T, input []string) int {
	path := filepath.Join(t.TempDir(), "saved.json")
	planned := planOf(t, append(slices.Clip(input), "--save", path))
	if again := planOf(t, []string{"-f", path}); again.Summary.Running != planned.Summary.Running {
		t.Errorf("%d pods run in the saved plan, and %d in the plan", again.Summary.Running, planned.Summary.Running)
	}
	var saved struct {
		Items []struct {
			metav1.PartialObjectMetadata
			Status struct {
				Allocation  *resourcev1.AllocationResult
				ReservedFor []resourcev1.ResourceClaimConsumerReference
			}
		}
	}
	if err := json.Unmarshal(must(os.ReadFile(path)), &saved); err != nil {
		t.Fatal(err)
	}
	holders, users := map[string]string{}, map[string]bool{}
	for _, item := range saved.Items {
		if item.Status.Allocation == nil {
			continue
		}
		if len(item.Status.ReservedFor) == 0 {
			t.Errorf("claim %s has devices and no pod", item.Name)
		}
		for _, user := range item.Status.ReservedFor {
			users[user.Name] = true
		}
		for _, r := range item.Status.Allocation.Devices.Results {
			device := r.Pool + "/" + r.Device
			if holders[device] != "" && r.ShareID == nil {
				t.Errorf("claims %s and %s both have %s", holders[device], item.Name, device)
			}
			holders[device] = item.Name
		}
	}
	for _, item := range saved.Items {
		if item.Kind == "Pod" {
			delete(users, item.Name)
		}
	}
	if len(users) > 0 {
		t.Errorf("claims are reserved for pods that have gone: %v", slices.Sorted(maps.Keys(users)))
	}
	return len(holders)
}
