package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

var (
	volumeReach = rule{
		kinds: []engine.BlockerKind{engine.VolumeElsewhere}, place: placeVolumes,
		clause: volumeClause, details: bindingModeDetails, leaves: "within reach of the pod's volume", candidates: volumeCandidates,
	}
	volumeSupply = rule{
		kinds: []engine.BlockerKind{engine.VolumeUnavailable, engine.ClaimUnusable}, place: placeConflicts,
		clause: unavailableClause, generalClause: claimClause, candidates: volumeCandidates,
	}
)

func volumeClause(p *problem.Problem, o Obstacle) string {
	bound := "claim " + o.Claim + " is bound to a volume"
	if volume := lookup.Get[*v1.PersistentVolume](p.Cluster, "", o.Volume); volume != nil && volume.Spec.Local != nil {
		bound = fmt.Sprintf("claim %s is bound to local volume %s", o.Claim, o.Volume)
	}
	key, value, simple := volumeDomain(p, o.Volume)
	switch reach := p.Fit.NodesWithout(engine.VolumeElsewhere); {
	case len(reach) > 0 && simple && key != v1.LabelHostname:
		return fmt.Sprintf("%s in %s, which leaves only %s", bound, phrase.Domains(key, []string{value}), nameNodes(p.Nodes, reach))
	case len(reach) > 0:
		return fmt.Sprintf("%s, which only %s can reach", bound, nameNodes(p.Nodes, reach))
	case renamedHost(p, o.Volume) != nil:
		node := renamedHost(p, o.Volume)
		return fmt.Sprintf("%s, which asks for the hostname label %s, but that of node %s is %q", bound, value, p.Nodes.Short(node.Name), node.Labels[key])
	case simple && key == v1.LabelHostname && !p.Nodes.Labels()[key][value]:
		return fmt.Sprintf("%s, whose node %s no longer exists", bound, value)
	case simple && !p.Nodes.Labels()[key][value]:
		return fmt.Sprintf("%s in %s, which has no node", bound, phrase.Domains(key, []string{value}))
	}
	if claims := claimsOutOfReach(p); len(claims) > 1 {
		var names, places []string
		for _, b := range claims {
			names = append(names, b.Claim)
			if key, value, simple := volumeDomain(p, b.Volume); simple {
				places = append(places, phrase.Domains(key, []string{p.Nodes.Short(value)}))
			}
		}
		where := "different places"
		if len(places) == len(names) {
			where = phrase.Some(places)
		}
		return fmt.Sprintf("claims %s are bound to volumes in %s, so no node can reach %s", phrase.Some(names), where, phrase.Agree(len(names)-1, "both", "all"))
	}
	return o.Detail + ", and no node matches that"
}

// renamedHost returns the node that a volume is plainly on, although no node has the hostname label that it asks for, or nil.
func renamedHost(p *problem.Problem, volume string) *v1.Node {
	key, value, simple := volumeDomain(p, volume)
	if !simple || key != v1.LabelHostname || p.Nodes.Labels()[key][value] {
		return nil
	}
	isSame := func(name string) bool {
		a, b := strings.ToLower(name)+".", strings.ToLower(value)+"."
		return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
	}
	if i := slices.IndexFunc(p.Nodes.All, func(node *v1.Node) bool { return isSame(node.Name) || isSame(node.Labels[key]) }); i >= 0 {
		return p.Nodes.All[i]
	}
	return nil
}

// claimsOutOfReach returns a blocker for each claim that some node cannot reach, in order of name.
func claimsOutOfReach(p *problem.Problem) (blockers []engine.Blocker) {
	for _, m := range problem.OnePerClass(p.Fit.Misses) {
		blockers = append(blockers, lists.Filter(m.Blockers, func(b engine.Blocker) bool { return b.Kind == engine.VolumeElsewhere })...)
	}
	slices.SortStableFunc(blockers, func(a, b engine.Blocker) int { return cmp.Compare(a.Claim, b.Claim) })
	return slices.CompactFunc(blockers, func(a, b engine.Blocker) bool { return a.Claim == b.Claim })
}

// bindingModeDetails blames the class of a volume that was made before anybody knew where its pod could run.
func bindingModeDetails(p *problem.Problem, o Obstacle) []string {
	claim := lookup.Get[*v1.PersistentVolumeClaim](p.Cluster, p.Pod.Namespace, o.Claim)
	if claim == nil || !hasProvisioner(p, claim) || ptr.Deref(classOf(p, claim).VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer {
		return nil
	}
	return []string{fmt.Sprintf("StorageClass %s makes a volume before a node is chosen; a class with volumeBindingMode WaitForFirstConsumer "+
		"makes it where the pod can run, but data that exists has to be copied", classOf(p, claim).Name)}
}

func classOf(p *problem.Problem, claim *v1.PersistentVolumeClaim) *storagev1.StorageClass {
	return lookup.Get[*storagev1.StorageClass](p.Cluster, "", ptr.Deref(claim.Spec.StorageClassName, ""))
}

func unavailableClause(_ *problem.Problem, o Obstacle) string {
	if o.Unprovided == nil {
		return o.Detail
	}
	o.only = "" // The nodes come in the middle of the clause.
	u, where := o.Unprovided, "on "+o.where()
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
	case claim.Spec.StorageClassName == nil && len(provisioningClasses(p)) > 0:
		return fmt.Sprintf("claim %s names no StorageClass and none is the default (the cluster has %s)", claim.Name, phrase.Some(classNames(provisioningClasses(p))))
	case class == "":
		return unbound + " and it has no StorageClass to provision one"
	case lookup.Get[*storagev1.StorageClass](p.Cluster, "", class) == nil:
		clause := fmt.Sprintf("claim %s is not bound, because its StorageClass %s does not exist", claim.Name, class)
		if others := provisioningClasses(p); len(others) > 0 {
			clause += " (the cluster has " + phrase.Some(classNames(others)) + ")"
		}
		return clause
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
	return provisions(classOf(p, claim))
}

func provisions(class *storagev1.StorageClass) bool {
	return class != nil && class.Provisioner != "kubernetes.io/no-provisioner"
}

func provisioningClasses(p *problem.Problem) []*storagev1.StorageClass {
	return lists.Filter(lookup.List[*storagev1.StorageClass](p.Cluster, ""), provisions)
}

func classNames(classes []*storagev1.StorageClass) (names []string) {
	for _, class := range classes {
		names = append(names, class.Name)
	}
	return names
}
