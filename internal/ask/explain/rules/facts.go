package rules

import (
	"slices"
	"strings"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/text/suggest"
)

// providerDomains are those under which Kubernetes, clouds, autoscalers and device plugins keep their labels.
var providerDomains = []string{
	"kubernetes.io", "k8s.io", "x-k8s.io", "openshift.io", "karpenter.sh", "k8s.aws", "amazonaws.com", "amazon.com", "eksctl.io", "google.com", "gke.io", "azure.com",
	"oraclecloud.com", "digitalocean.com", "hetzner.cloud", "linode.com", "alibabacloud.com", "aliyun.com", "spotinst.io", "nvidia.com", "amd.com", "intel.com",
}

// adminDomains are the parts of Kubernetes' own that it leaves to administrators.
var adminDomains = []string{"node-role.kubernetes.io", "node-restriction.kubernetes.io"}

// factWords show that a label of any domain tells of a node's hardware, its place or how it was bought.
var factWords = []string{
	"arch", "architecture", "os", "gpu", "tpu", "accelerator", "instance", "instancetype", "machine", "sku", "agentpool",
	"amd64", "arm64", "arm", "aarch64", "x86", "linux", "windows", "nvidia",
	"zone", "az", "region", "datacenter", "topology", "csi", "hostname", "spot", "preemptible", "lifecycle", "capacity", "ondemand",
}

// statesAFact reports whether a label says what a node is, or is its provider's. To change it would make
// it false, and whoever set it would change it back.
func statesAFact(p *problem.Problem, key string) bool {
	domain, _, prefixed := strings.Cut(key, "/")
	isIn := func(owner string) bool { return prefixed && (domain == owner || strings.HasSuffix(domain, "."+owner)) }
	if slices.Contains(kube.ControlPlaneRoles, key) || slices.ContainsFunc(providerDomains, isIn) && !slices.ContainsFunc(adminDomains, isIn) {
		return true
	}
	if slices.ContainsFunc(suggest.Words(key), func(word string) bool { return slices.Contains(factWords, word) }) {
		return true
	}
	return slices.ContainsFunc(lookup.List[*storagev1.CSINode](p.Cluster, ""), func(node *storagev1.CSINode) bool {
		return slices.ContainsFunc(node.Spec.Drivers, func(driver storagev1.CSINodeDriver) bool { return slices.Contains(driver.TopologyKeys, key) })
	})
}
