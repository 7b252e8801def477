package engine

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// This rule reads the zone and region labels of volumes, which came before their node affinity.
var volumeZoneRule = rule{name: VolumeZone, preFilter: refuseClaimsWithoutVolume, filter: filterVolumeZone, perPod: true}

// zoneLabels pairs each label with the one that stands in for it on a node that lacks it.
var zoneLabels = [...]struct{ key, successor string }{
	{corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyZone},
	{corev1.LabelFailureDomainBetaRegion, corev1.LabelTopologyRegion},
	{corev1.LabelTopologyZone, corev1.LabelTopologyZone},
	{corev1.LabelTopologyRegion, corev1.LabelTopologyRegion},
}

func refuseClaimsWithoutVolume(a *attempt) *refusal {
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
			return claimNotFound(use.name)
		}
		if reason := s.whyNoVolume(claim); reason != "" {
			return &refusal{reason: reason, claim: use.name}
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

type zoneConstraint struct {
	nodes   nodeset.Set
	blocker Blocker
}

type volumeZoneFilter struct {
	storageFilter
	filter
}

func filterVolumeZone(a *attempt) filter {
	if a.pod.volumes == 0 {
		return nil
	}
	var constraints []zoneConstraint
	s := &a.engine.storage
	for use := range claimsOf(a.pod.obj) {
		if claim := s.claims[use.key]; claim != nil && !use.ephemeral && s.volumes[claim.Spec.VolumeName] != nil {
			constraints = append(constraints, a.layout.zoneConstraints(use.name, s.volumes[claim.Spec.VolumeName].obj)...)
		}
	}
	if constraints == nil {
		return nil
	}
	admitted, zoneless := a.layout.all.Clone(), a.layout.all.Clone()
	for _, constraint := range constraints {
		admitted.And(constraint.nodes)
	}
	// A node with none of the labels is taken to be in a cluster of one zone.
	for _, label := range zoneLabels {
		zoneless.AndNot(a.layout.topology(label.key).labelled)
	}
	admitted.Or(zoneless)
	why := func(n *node) (blockers []Blocker) {
		for _, constraint := range constraints {
			if !constraint.nodes.Has(n.index) {
				blockers = append(blockers, constraint.blocker)
			}
		}
		return blockers
	}
	return &volumeZoneFilter{storageFilter{a}, &fixedFilter{admitted, "node(s) had no available volume zone", why}}
}

func (l *layout) zoneConstraints(claim string, obj *corev1.PersistentVolume) (constraints []zoneConstraint) {
	for _, label := range zoneLabels {
		// A volume that spans zones lists them all in one value.
		zones := strings.Split(obj.Labels[label.key], "__")
		if slices.Contains(zones, "") {
			continue
		}
		own, successor := isIn(label.key, zones...), isIn(label.successor, zones...)
		nodes, others := l.all.Clone(), l.all.Clone()
		l.keepLabelled(nodes, &own)
		l.keepLabelled(others, &successor)
		others.AndNot(l.topology(label.key).labelled)
		nodes.Or(others)
		detail := fmt.Sprintf("claim %s is bound to volume %s, which is tied to %s", claim, obj.Name, DescribeRequirement(&own))
		constraints = append(constraints, zoneConstraint{nodes, Blocker{Kind: VolumeElsewhere, Claim: claim, Volume: obj.Name, Detail: detail}})
	}
	return constraints
}
