package rules

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/text/suggest"
)

// The actions for claims and volumes.
const (
	RestoreNode      fix.Action = "RestoreNode"
	DeleteClaim      fix.Action = "DeleteClaim"
	CorrectClaimName fix.Action = "CorrectClaimName"
	CreateClaim      fix.Action = "CreateClaim"
	CreateClass      fix.Action = "CreateClass"
	MakeClassDefault fix.Action = "MakeClassDefault"
	SetClaimClass    fix.Action = "SetClaimClass"
	CreateVolume     fix.Action = "CreateVolume"
)

func volumeCandidates(p *problem.Problem, b *engine.Blocker, group []*problem.Miss) (candidates []fix.Candidate) {
	claim := lookup.Get[*v1.PersistentVolumeClaim](p.Cluster, p.Pod.Namespace, b.Claim)
	switch {
	case claim == nil:
		return supplyClaim(p, b.Claim)
	case claim.Spec.VolumeName == "":
		return append(supplyClass(p, claim), supplyVolume(p, claim, group)...)
	case renamedHost(p, claim.Spec.VolumeName) != nil:
		return nil // The data is there, and the label is the kubelet's to set.
	}
	if key, value, ok := volumeDomain(p, b.Volume); ok && !p.Nodes.Labels()[key][value] && group != nil && p.Nodes.Get(group[0].Node) != nil {
		c := fix.Change{
			Does: "add a node in " + phrase.Domains(key, []string{value}), GivesUp: fix.PaysFor(1),
			Prepare: []fix.Command{fix.AddNodes(1, group[0].Node, "--labels", key+"="+value)},
		}
		if key == v1.LabelHostname {
			c.Does, c.GivesUp = "bring back "+value+" with its disk", fix.LosesNothing("if the disk still has the data; the step stands in for its return")
		}
		candidates = append(candidates, fix.Single(RestoreNode.On(key, value), fix.CostNodes, c))
	}
	// Only a StatefulSet creates its claim again.
	if p.Workload.Kind == kinds.StatefulSet.Name && strings.HasSuffix(claim.Name, "-"+p.Pod.Name) && isOutOfReach(p, claim) {
		candidates = append(candidates, fix.Single(DeleteClaim.On(claim.Name), fix.CostData, fix.Change{
			Does:    fmt.Sprintf("give up the data by deleting claim %s and then the pod", claim.Name),
			GivesUp: fix.Loses("ALL DATA on volume %s, since the pod starts with an empty one", claim.Spec.VolumeName),
			Warning: "this destroys data for good, so do it only if the volume will never be back and there is a backup or another replica", Destroys: true,
			Finish: []fix.Command{
				{Verb: "delete pvc", Names: []string{claim.Name}, Args: []string{"--wait=false"}, Namespace: claim.Namespace},
				fix.OnPods("delete", []*v1.Pod{p.Pod}),
			},
		}))
	}
	return candidates
}

// isOutOfReach reports whether a claim's data is on a node's own disk and that node is gone, or in a place where no
// node answers. A network disk in a zone without nodes only waits for one, and so does one whose driver is missing.
func isOutOfReach(p *problem.Problem, claim *v1.PersistentVolumeClaim) bool {
	volume := lookup.Get[*v1.PersistentVolume](p.Cluster, "", claim.Spec.VolumeName)
	if volume == nil || volume.Spec.NodeAffinity == nil || p.MissingDriver() != nil {
		return false
	}
	reach := lists.Filter(p.Nodes.All, func(node *v1.Node) bool { return storagehelpers.CheckNodeAffinity(volume, node.Labels) == nil })
	if len(reach) > 0 {
		return !slices.ContainsFunc(reach, func(node *v1.Node) bool {
			return kube.NodeCondition(node, v1.NodeReady, v1.ConditionTrue) != v1.ConditionUnknown
		})
	}
	key, _, _ := volumeDomain(p, volume.Name)
	return volume.Spec.Local != nil || volume.Spec.HostPath != nil || slices.ContainsFunc(suggest.Words(key), func(word string) bool {
		return word == "hostname" || word == "node" || word == "nodename"
	})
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
	if classes := likelyClasses(p, claim); len(classes) > 0 && classes[0].Annotations[isDefault] != "true" {
		claim.Spec.StorageClassName = &classes[0].Name
	}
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
	if len(group) == 0 || p.Nodes.Get(group[0].Node) == nil || hasProvisioner(p, claim) || isShared(claim) {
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
		Does:    fmt.Sprintf("add a %s volume for claim %s (such as a local one on %s)", claim.Spec.Resources.Requests.Storage(), claim.Name, p.Nodes.Short(node.Name)),
		GivesUp: fix.Loses("a local volume needs a disk at its path, and ties the pod to that node"), Adds: volume,
	})}
}
