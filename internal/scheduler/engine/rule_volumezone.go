package engine

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// VolumeZone applies the zone and region labels of volumes, which came before their node affinity.
const VolumeZone = "VolumeZone"

var volumeZoneRule = rule{
	name:        VolumeZone,
	points:      PreFilter | Filter,
	filterNeeds: PreFilter,
	podFields:   []*podField{&volumesField},
	watches:     storageWatches,
	preFilter:   refuseClaimsWithoutVolume,
	filter:      filterVolumeZone,
	awaits:      awaitClaims,
}

// zoneLabels pairs each label with the one that stands in for it on a node that lacks it.
var zoneLabels = [...]struct{ key, successor string }{
	{corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyZone},
	{corev1.LabelFailureDomainBetaRegion, corev1.LabelTopologyRegion},
	{corev1.LabelTopologyZone, corev1.LabelTopologyZone},
	{corev1.LabelTopologyRegion, corev1.LabelTopologyRegion},
}

func refuseClaimsWithoutVolume(a *attempt) *Blocker {
	if a.pod.volumes == 0 {
		return nil
	}
	s := &a.engine.storage
	for use := range claimsOf(a.pod.obj) {
		if use.ephemeral {
			continue
		}
		claim := s.claims[use.key]
		if claim == nil {
			return refuseClaim(use.name, reasonClaimNotFound(use.name))
		}
		if reason := s.whyNoVolume(claim); reason != "" {
			return refuseClaim(use.name, reason)
		}
	}
	return nil
}

func (s *storage) whyNoVolume(claim *corev1.PersistentVolumeClaim) string {
	name, className := claim.Spec.VolumeName, volumehelpers.GetPersistentVolumeClaimClass(claim)
	switch {
	case name != "" && s.volumes[name] == nil:
		return fmt.Sprintf("persistentvolume %q not found", name)
	case name != "" || s.waiting(claim):
		return ""
	case className == "":
		return "PersistentVolumeClaim had no pv name and storageClass name"
	case s.classes[className] == nil:
		return fmt.Sprintf("storageclass.storage.k8s.io %q not found", className)
	default:
		return "PersistentVolume had no name"
	}
}

// A zoneConstraint is one zone or region label of a volume. A node that lacks the label is held to its successor.
type zoneConstraint struct {
	claim, volume  string
	own, successor corev1.NodeSelectorRequirement
}

func filterVolumeZone(a *attempt) filter {
	if a.pod.volumes == 0 {
		return nil
	}
	var constraints []zoneConstraint
	s := &a.engine.storage
	for use := range claimsOf(a.pod.obj) {
		if claim := s.claims[use.key]; claim != nil && !use.ephemeral && s.volumes[claim.Spec.VolumeName] != nil {
			constraints = append(constraints, zoneConstraints(use.name, s.volumes[claim.Spec.VolumeName].obj)...)
		}
	}
	if constraints == nil {
		return nil
	}
	isElsewhere := func(n *node) bool {
		return slices.ContainsFunc(constraints, func(c zoneConstraint) bool { return !c.allows(n.obj.Labels) })
	}
	unmet := func(n *node) (blockers []Blocker) {
		for _, c := range constraints {
			if !c.allows(n.obj.Labels) {
				detail := fmt.Sprintf("claim %s is bound to volume %s, which is tied to %s", c.claim, c.volume, DescribeRequirement(&c.own))
				blockers = append(blockers, Blocker{Kind: VolumeElsewhere, Claim: c.claim, Volume: c.volume, Detail: detail})
			}
		}
		return blockers
	}
	return a.layout.filterBy(nodeFilter{
		reason: "node(s) had no available volume zone", rejects: isElsewhere, admitted: a.layout.inZones(constraints), blockers: unmet,
		reads: func(n *node, key *fingerprinter) {
			for i := range constraints {
				key.flag(constraints[i].allows(n.obj.Labels))
			}
		},
	})
}

func zoneConstraints(claim string, obj *corev1.PersistentVolume) (constraints []zoneConstraint) {
	for _, label := range zoneLabels {
		// A volume that spans zones lists them all in one value.
		if zones := strings.Split(obj.Labels[label.key], "__"); !slices.Contains(zones, "") {
			constraints = append(constraints, zoneConstraint{claim, obj.Name, isIn(label.key, zones...), isIn(label.successor, zones...)})
		}
	}
	return constraints
}

func (c *zoneConstraint) allows(labels map[string]string) bool {
	if _, ok := labels[c.own.Key]; ok {
		return labelsMeet(labels, &c.own)
	}
	for _, label := range zoneLabels {
		if _, ok := labels[label.key]; ok {
			return labelsMeet(labels, &c.successor)
		}
	}
	// A node with none of the labels is taken to be in a cluster of one zone.
	return true
}

// inZones returns the nodes that every constraint allows.
func (l *layout) inZones(constraints []zoneConstraint) nodeset.Set {
	admitted, zoneless := l.all.Clone(), l.all.Clone()
	for _, c := range constraints {
		nodes, others := l.all.Clone(), l.all.Clone()
		l.keepLabelled(nodes, &c.own)
		l.keepLabelled(others, &c.successor)
		others.AndNot(l.topology(c.own.Key).labelled)
		nodes.Or(others)
		admitted.And(nodes)
	}
	for _, label := range zoneLabels {
		zoneless.AndNot(l.topology(label.key).labelled)
	}
	admitted.Or(zoneless)
	return admitted
}
