package rules

import (
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/text/suggest"
)

var (
	volumeReach  = rule{kinds: []engine.BlockerKind{engine.VolumeElsewhere}, place: placeVolumes, clause: volumeClause, candidates: volumeCandidates}
	volumeSupply = rule{
		kinds: []engine.BlockerKind{engine.VolumeUnavailable, engine.ClaimUnusable}, place: placeConflicts,
		clause: unavailableClause, generalClause: claimClause, candidates: volumeCandidates,
	}
)

// The actions for claims and volumes.
const (
	RestoreNode      fix.Action = "RestoreNode"
	DeleteClaim      fix.Action = "DeleteClaim"
	CorrectClaimName fix.Action = "CorrectClaimName"
	CreateClaim      fix.Action = "CreateClaim"
	CreateVolume     fix.Action = "CreateVolume"
)

func volumeClause(p *problem.Problem, o Obstacle) string {
	bound := fmt.Sprintf("claim %s is bound to volume %s", o.Claim, o.Volume)
	if volume := lookup.Get[*v1.PersistentVolume](p.Cluster, "", o.Volume); volume != nil && volume.Spec.Local != nil {
		bound = fmt.Sprintf("claim %s is bound to local volume %s", o.Claim, o.Volume)
	}
	key, value, simple := volumeDomain(p, o.Volume)
	switch reach := p.Fit.NodesWithout(engine.VolumeElsewhere); {
	case len(reach) > 0 && simple && key != v1.LabelHostname:
		return fmt.Sprintf("%s in %s, which leaves only %s", bound, phrase.Domains(key, []string{value}), phrase.Nodes(reach))
	case len(reach) > 0:
		return fmt.Sprintf("%s, which only %s can reach", bound, phrase.Nodes(reach))
	case simple && key == v1.LabelHostname && !p.Nodes.Labels()[key][value]:
		return fmt.Sprintf("%s, whose node %s no longer exists", bound, value)
	case simple && !p.Nodes.Labels()[key][value]:
		return fmt.Sprintf("%s in %s, which has no node", bound, phrase.Domains(key, []string{value}))
	}
	return "no node can reach all of the pod's volumes: " + o.Detail
}

func unavailableClause(_ *problem.Problem, o Obstacle) string {
	u, where := o.Unprovided, "on "+o.where()
	if u == nil {
		return o.Detail
	}
	if o.Everywhere {
		where = "on any node"
	}
	needs := fmt.Sprintf("claim %s needs %s of class %s", o.Claim, &u.Size, u.Class)
	switch u.Cause {
	case engine.NoCapacity:
		return needs + ", and the driver reports less room " + where
	case engine.TopologyNotAllowed:
		return needs + ", whose allowedTopologies leave " + o.where() + " out"
	case engine.NoProvisioner:
		return needs + ", which has no provisioner and no such volume free " + where
	}
	return o.Detail
}

// claimClause is for a claim that stops the pod whatever the node.
func claimClause(p *problem.Problem, b *engine.Blocker) string {
	claim := lookup.Get[*v1.PersistentVolumeClaim](p.Cluster, p.Pod.Namespace, b.Claim)
	if claim == nil {
		return fmt.Sprintf("the pod mounts claim %s, which does not exist in namespace %s", b.Claim, p.Pod.Namespace)
	}
	if claim.Spec.VolumeName != "" || claim.DeletionTimestamp != nil {
		return b.Detail
	}
	unbound := fmt.Sprintf("claim %s is not bound, because no free volume offers it %s", claim.Name, claim.Spec.Resources.Requests.Storage())
	switch class := ptr.Deref(claim.Spec.StorageClassName, ""); {
	case class == "":
		return unbound + " and it has no StorageClass to provision one"
	case lookup.Get[*storagev1.StorageClass](p.Cluster, "", class) == nil:
		return fmt.Sprintf("%s and its StorageClass %s does not exist", unbound, class)
	case !hasProvisioner(p, claim):
		return fmt.Sprintf("%s and its StorageClass %s has no provisioner", unbound, class)
	}
	return b.Detail
}

// volumeDomain returns the one label that a volume is tied to, if its node affinity is as simple as that.
func volumeDomain(p *problem.Problem, volumeName string) (key, value string, ok bool) {
	volume := lookup.Get[*v1.PersistentVolume](p.Cluster, "", volumeName)
	if volume == nil || volume.Spec.NodeAffinity == nil || volume.Spec.NodeAffinity.Required == nil {
		return "", "", false
	}
	terms := volume.Spec.NodeAffinity.Required.NodeSelectorTerms
	if len(terms) != 1 || len(terms[0].MatchExpressions) != 1 {
		return "", "", false
	}
	r := terms[0].MatchExpressions[0]
	if r.Operator != v1.NodeSelectorOpIn || len(r.Values) != 1 {
		return "", "", false
	}
	return r.Key, r.Values[0], true
}

func hasProvisioner(p *problem.Problem, claim *v1.PersistentVolumeClaim) bool {
	class := lookup.Get[*storagev1.StorageClass](p.Cluster, "", ptr.Deref(claim.Spec.StorageClassName, ""))
	return class != nil && class.Provisioner != "kubernetes.io/no-provisioner"
}

func volumeCandidates(p *problem.Problem, b *engine.Blocker, group []*problem.Miss) (candidates []fix.Candidate) {
	claim := lookup.Get[*v1.PersistentVolumeClaim](p.Cluster, p.Pod.Namespace, b.Claim)
	switch {
	case claim == nil:
		return supplyClaim(p, b.Claim)
	case claim.Spec.VolumeName == "":
		return supplyVolume(p, claim, group)
	}
	if key, value, ok := volumeDomain(p, b.Volume); ok && !p.Nodes.Labels()[key][value] && group != nil {
		does := fmt.Sprintf("bring back a node with %s=%s", key, value)
		if key == v1.LabelHostname {
			does = "bring back " + value + " with its disk"
		}
		relabel := labelCommand(key+"="+value, "--overwrite")
		relabel.Names = []string{nextNameLike(p, group[0].Node)}
		candidates = append(candidates, fix.Single(RestoreNode.On(key, value), fix.CostNodes, fix.Change{
			Does: does, GivesUp: fix.LosesNothing("if the node can still reach the data; the steps stand in for its return"),
			Prepare: []fix.Command{fix.AddNodes(1, group[0].Node), relabel},
		}))
	}
	// Only a StatefulSet creates its claim again.
	if p.Workload.Kind == kinds.StatefulSet.Name && strings.HasSuffix(claim.Name, "-"+p.Pod.Name) {
		candidates = append(candidates, fix.Single(DeleteClaim.On(claim.Name), fix.CostData, fix.Change{
			Does:    fmt.Sprintf("give up the data by deleting claim %s and then the pod", claim.Name),
			GivesUp: fix.Loses("ALL DATA on volume %s, since the pod starts with an empty one", claim.Spec.VolumeName),
			Finish: []fix.Command{
				{Verb: "delete pvc", Names: []string{claim.Name}, Args: []string{"--wait=false"}, Namespace: claim.Namespace},
				fix.OnPods("delete", []*v1.Pod{p.Pod}),
			},
		}))
	}
	return candidates
}

// nextNameLike is the name that the step "add nodes" gives its first node.
func nextNameLike(p *problem.Problem, model string) string {
	stem, _, _ := strings.Cut(model, ".")
	for serial := 1; ; serial++ {
		if name := fmt.Sprintf("%s-%d", stem, serial); p.Nodes.Get(name) == nil {
			return name
		}
	}
}

// supplyClaim is for a claim that does not exist.
func supplyClaim(p *problem.Problem, name string) (candidates []fix.Candidate) {
	var known []string
	for _, claim := range p.Cluster.List(kinds.PersistentVolumeClaim, p.Pod.Namespace) {
		known = append(known, claim.GetName())
	}
	if meant, ok := suggest.Nearest(name, known); ok && suggest.IsTypo(name, meant) {
		candidates = append(candidates, fix.EditPod(p, CorrectClaimName.On(name, meant), fix.CostTypo, fmt.Sprintf("change the claimName %s to %s", name, meant), fix.IfMeant("claim"),
			func(spec *v1.PodSpec) {
				for _, volume := range spec.Volumes {
					if source := volume.PersistentVolumeClaim; source != nil && source.ClaimName == name {
						source.ClaimName = meant
					}
				}
			}))
	}
	claim := kinds.PersistentVolumeClaim.New().(*v1.PersistentVolumeClaim)
	claim.Namespace, claim.Name = p.Pod.Namespace, name
	claim.Spec.AccessModes = []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce}
	claim.Spec.Resources.Requests = v1.ResourceList{v1.ResourceStorage: resource.MustParse("1Gi")}
	return append(candidates, fix.Single(CreateClaim.On(name), fix.CostRefine, fix.Change{
		Does: "create the claim " + name, GivesUp: fix.Loses("the volume starts empty, and its size is a guess"), Adds: claim,
	}))
}

// supplyVolume proposes a volume for a claim that no provisioner serves.
func supplyVolume(p *problem.Problem, claim *v1.PersistentVolumeClaim, group []*problem.Miss) []fix.Candidate {
	if group == nil {
		for _, v := range p.Fit.Verdicts {
			if len(v.Blockers) == 0 {
				group = append(group, &problem.Miss{Node: v.Node})
			}
		}
	}
	if len(group) == 0 || p.Nodes.Get(group[0].Node) == nil || hasProvisioner(p, claim) {
		return nil
	}
	node := p.Nodes.Get(group[0].Node)
	volume := kinds.PersistentVolume.New().(*v1.PersistentVolume)
	volume.Name = claim.Namespace + "-" + claim.Name
	volume.Spec = v1.PersistentVolumeSpec{
		Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, VolumeMode: claim.Spec.VolumeMode,
		StorageClassName:       ptr.Deref(claim.Spec.StorageClassName, ""),
		PersistentVolumeSource: v1.PersistentVolumeSource{Local: &v1.LocalVolumeSource{Path: "/mnt/" + volume.Name}},
		NodeAffinity: &v1.VolumeNodeAffinity{Required: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{
			MatchExpressions: []v1.NodeSelectorRequirement{{Key: v1.LabelHostname, Operator: v1.NodeSelectorOpIn, Values: []string{node.Labels[v1.LabelHostname]}}},
		}}}},
	}
	if claim.Spec.Selector != nil {
		volume.Labels = claim.Spec.Selector.MatchLabels
	}
	return []fix.Candidate{fix.Single(CreateVolume.On(claim.Name), fix.CostNodes, fix.Change{
		Does:    fmt.Sprintf("add a %s volume for claim %s, such as a local one on %s", claim.Spec.Resources.Requests.Storage(), claim.Name, node.Name),
		GivesUp: fix.Loses("a local volume needs a disk at its path, and ties the pod to that node"), Adds: volume,
	})}
}
