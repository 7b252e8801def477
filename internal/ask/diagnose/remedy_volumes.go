package diagnose

import (
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/text/suggest"
)

func (t *trouble) volumeRemedies(b *engine.Blocker, group []*miss) (remedies []remedy) {
	claim := get[*v1.PersistentVolumeClaim](t.cluster, t.pod.Namespace, b.Claim)
	switch {
	case claim == nil:
		return t.missingClaimRemedies(b.Claim)
	case claim.Spec.VolumeName == "":
		return t.unboundClaimRemedies(claim, group)
	}
	if key, value, ok := t.vanishedHome(b.Volume); ok && group != nil {
		model := group[0].node
		stand := t.nextNameLike(model)
		does := fmt.Sprintf("bring back a node with %s=%s", key, value)
		if key == v1.LabelHostname {
			does = "bring back " + value + " with its disk"
		}
		remedies = append(remedies, single(does, costNodes, change{
			does: does, givesUp: "nothing, if the node can still reach the data; the steps stand in for its return",
			prepare: []string{addNodesStep(1, model), t.kubectl("", "label", "node", stand, key+"="+value, "--overwrite")},
		}))
	}
	// Only a StatefulSet makes its claim again.
	if t.workload.Kind == kinds.StatefulSet.Name && strings.HasSuffix(claim.Name, "-"+t.pod.Name) {
		remedies = append(remedies, single("give up the claim "+claim.Name, costData, change{
			does:    fmt.Sprintf("give up the data by deleting claim %s and then the pod", claim.Name),
			givesUp: fmt.Sprintf("ALL DATA on volume %s, since the pod starts with an empty one", claim.Spec.VolumeName),
			finish:  []string{t.kubectl(claim.Namespace, "delete", "pvc", claim.Name, "--wait=false"), t.deletePods([]*v1.Pod{t.pod})},
		}))
	}
	return remedies
}

// nextNameLike is the name that the step "add nodes" gives its first node.
func (t *trouble) nextNameLike(model string) string {
	stem, _, _ := strings.Cut(model, ".")
	for serial := 1; ; serial++ {
		if name := fmt.Sprintf("%s-%d", stem, serial); t.node(name) == nil {
			return name
		}
	}
}

// homeOf returns the one label that a volume is tied to, if its node affinity is as simple as that.
func (t *trouble) homeOf(volumeName string) (key, value string, ok bool) {
	volume := get[*v1.PersistentVolume](t.cluster, "", volumeName)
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

// vanishedHome is homeOf for a label that no node has.
func (t *trouble) vanishedHome(volumeName string) (key, value string, ok bool) {
	key, value, ok = t.homeOf(volumeName)
	return key, value, ok && !t.nodeLabels()[key][value]
}

func (t *trouble) missingClaimRemedies(name string) (remedies []remedy) {
	var known []string
	for _, claim := range t.cluster.List(kinds.PersistentVolumeClaim, t.pod.Namespace) {
		known = append(known, claim.GetName())
	}
	if meant, ok := suggest.Nearest(name, known); ok && isSlip(name, meant) {
		remedies = append(remedies, t.editPod(costSlip, fmt.Sprintf("change the claimName %s to %s", name, meant), "nothing, if that is the claim that was meant",
			func(spec *v1.PodSpec) {
				for _, volume := range spec.Volumes {
					if source := volume.PersistentVolumeClaim; source != nil && source.ClaimName == name {
						source.ClaimName = meant
					}
				}
			}))
	}
	claim := kinds.PersistentVolumeClaim.New().(*v1.PersistentVolumeClaim)
	claim.Namespace, claim.Name = t.pod.Namespace, name
	claim.Spec.AccessModes = []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce}
	claim.Spec.Resources.Requests = v1.ResourceList{v1.ResourceStorage: resource.MustParse("1Gi")}
	does := "create the claim " + name
	return append(remedies, single(does, costRefine, change{does: does, givesUp: "the volume starts empty, and its size is a guess", adds: claim}))
}

// unboundClaimRemedies write the volume that no provisioner will make.
func (t *trouble) unboundClaimRemedies(claim *v1.PersistentVolumeClaim, group []*miss) []remedy {
	if group == nil {
		for _, v := range t.survey.verdicts {
			if len(v.Blockers) == 0 {
				group = append(group, &miss{node: v.Node})
			}
		}
	}
	if len(group) == 0 || t.node(group[0].node) == nil || t.provisions(claim) {
		return nil
	}
	node := t.node(group[0].node)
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
	return []remedy{single("add a volume for "+claim.Name, costNodes, change{
		does:    fmt.Sprintf("add a %s volume for claim %s, such as a local one on %s", claim.Spec.Resources.Requests.Storage(), claim.Name, node.Name),
		givesUp: "a local volume needs a disk at its path, and ties the pod to that node", adds: volume,
	})}
}

func (t *trouble) provisions(claim *v1.PersistentVolumeClaim) bool {
	class := get[*storagev1.StorageClass](t.cluster, "", ptr.Deref(claim.Spec.StorageClassName, ""))
	return class != nil && class.Provisioner != "kubernetes.io/no-provisioner"
}
