package live

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
)

func (p *proxy) claimVersion(version string) {
	p.inject(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/version" {
			fmt.Fprintf(w, `{"gitVersion":%q}`, version)
		}
		return r.URL.Path == "/version"
	})
}

func dedicated(node *v1.Node) {
	node.Spec.Taints = []v1.Taint{{Key: "team", Value: "red", Effect: v1.TaintEffectNoSchedule}}
}

func TestFollowsAnUpgradeOfTheAPIServer(t *testing.T) {
	c := newCluster(t)
	c.addNode("a", "1", dedicated)
	c.addPod("web", "1")
	p := c.startProxy()
	p.claimVersion("v1.31.2")
	b := c.startBerth(p.flag)
	c.awaitUnschedulable("web", "1 node(s) had untolerated taint {team: red}. preemption")

	p.claimVersion("v1.34.1-vendor.7")
	c.awaitUnschedulable("web", "1 node(s) had untolerated taint(s). no new claims to deallocate, preemption")
	b.awaitLog("kubernetesVersion=1.34")
	if log := b.log(); strings.Count(log, "and not 1.31; it decides as 1.32") != 1 || strings.Count(log, "Reading the cluster") != 1 {
		t.Errorf("want one warning, and the cluster to be read once:\n%s", log)
	}
	c.patchNode("a", `{"spec":{"taints":null}}`)
	c.awaitBound("web", "a")
}

func TestAGivenReleaseOverridesTheAPIServers(t *testing.T) {
	c := newCluster(t)
	c.addNode("a", "1", dedicated)
	c.addPod("web", "1")
	c.startBerth("--kubernetes-version", "1.37")
	c.awaitUnschedulable("web", "1 node(s) had untolerated taint(s). preemption")
}
