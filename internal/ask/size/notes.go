package size

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/nodetype"
)

// notes are what the user should know about a set that holds.
func (s *sizer) notes(x set, shown evidence) (notes []string) {
	names := func(refs []kube.Ref) (names []string) {
		for _, ref := range refs {
			names = append(names, phrase.Object(ref))
		}
		return lists.Distinct(names)
	}
	if len(s.Cluster.NodeTypes) == 0 {
		notes = append(notes, "the types are those of the nodes that are there; --node-types offers others")
	}
	notes = append(notes, slices.Concat(s.poolNotes(x), s.platformNotes(x), s.taintNotes(x), s.daemonNotes(shown.daemons))...)
	if slices.ContainsFunc(s.Skipped, func(skipped manifest.Skipped) bool { return skipped.NotPlayed }) {
		notes = append(notes, "CronJobs are not played, so these nodes may have no place for their pods; --then 'create job NAME --from=cronjob/NAME' asks for one")
	}
	var unpriced []string
	for _, g := range s.groups {
		if s.priced && g.price == nil {
			unpriced = append(unpriced, namesOf(g.existing)...)
		}
	}
	if len(unpriced) > 0 {
		notes = append(notes, fmt.Sprintf("no price is known for %s, so no price here includes %s, and priced nodes take %s place where they can",
			phrase.Nodes(unpriced), phrase.Agree(len(unpriced), "it", "them"), phrase.Agree(len(unpriced), "its", "their")))
	}
	if confined := names(shown.confined); len(confined) > 0 {
		notes = append(notes, fmt.Sprintf("some zones get no node, and a spread counts only zones that have one, so %s %s in fewer than on offer; minDomains would ask for more",
			phrase.Some(confined), phrase.Agree(len(confined), "runs", "run")))
	}
	if shaken := names(shown.shaken); len(shaken) > 0 {
		notes = append(notes, fmt.Sprintf("%s %s from a loss, but can be down or under budget meanwhile; berth survive says more",
			phrase.Some(shaken), phrase.Agree(len(shaken), "recovers", "recover")))
	}
	if slices.ContainsFunc(s.leaving(x), func(node *v1.Node) bool { return s.loads[node.Name].hasEmptyDir }) {
		notes = append(notes, "the drains delete the data in some pods' emptyDir volumes")
	}
	return notes
}

// platformNotes warn of nodes for which the images may not be built, which no manifest says.
func (s *sizer) platformNotes(x set) (notes []string) {
	for _, key := range slices.Sorted(maps.Keys(nodetype.Platform)) {
		var given, added []string
		for i, g := range s.groups {
			value := cmp.Or(g.model.Labels[key], nodetype.Platform[key])
			if len(g.existing) > 0 && taintsOf(g.model) == "" {
				given = append(given, value)
			} else if x[i] > len(g.existing) && taintsOf(g.model) == "" {
				added = append(added, value)
			}
		}
		if len(given) == 0 {
			given = []string{nodetype.Platform[key]}
		}
		for _, value := range lists.Distinct(added) {
			if !slices.Contains(given, value) {
				notes = append(notes, fmt.Sprintf("some new nodes are %s, and berth cannot see whether the images are built for that; if not, leave those types out, or have the pods select %s", value, key))
			}
		}
	}
	return notes
}

// taintNotes warn of a type that lacks the taints of its machines in the cluster, which a file of types easily leaves out.
func (s *sizer) taintNotes(x set) (notes []string) {
	nodes := lists.Filter(lookup.List[*v1.Node](s.given, ""), func(node *v1.Node) bool { return !kube.IsControlPlane(node.Labels) })
	untainted := lists.Filter(nodes, func(node *v1.Node) bool { return taintsOf(node) == "" })
	lacking := map[string][]string{}
	for i, g := range s.groups {
		if t := (nodetype.Type{Node: g.model}); x[i] > len(g.existing) && taintsOf(g.model) == "" && !s.hasNodePools() && t.Twin(untainted) == nil {
			if twin := t.Twin(nodes); twin != nil {
				lacking[taintsOf(twin)] = append(lacking[taintsOf(twin)], g.model.Name)
			}
		}
	}
	for _, taints := range slices.Sorted(maps.Keys(lacking)) {
		notes = append(notes, fmt.Sprintf("the cluster's nodes like %s have the taint %s; if new ones get it too, add it in --node-types", phrase.Some(lacking[taints]), taints))
	}
	return notes
}
