package size

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/nodetype"
	"github.com/berth-sched/berth/internal/scheduler/devices"
)

// A group is nodes that no pod can tell apart: those that the cluster has, and those that can be added.
type group struct {
	index int
	// model is a type, or one of the cluster's nodes. The answer and its steps name it.
	model *v1.Node
	// flags make a node of the model from the type of its name.
	flags []string
	price *nodetype.Price
	// guessedLabel, if set, is one that its NodePool requires and its type does not state.
	guessedLabel string
	// cost is what the search counts for one node.
	cost int64
	// existing has first the nodes to keep first. The first stay of them cannot go.
	existing []*v1.Node
	stay     int
	buyable  bool
	// takesPods is false for nodes that are cordoned or down. taints are the model's lasting ones.
	takesPods bool
	taints    []v1.Taint
	// machine is the same for groups that differ only in their labels, above all their zone.
	machine string
	// twins are the groups of its machine, itself among them.
	twins []*group
	zone  string
	// weight is how much a node adds to its zone. It is the same for twins.
	weight int64
}

// findGroups makes one for each type, and one for each kind of the cluster's nodes that is not just such a type.
func (s *sizer) findGroups(ctx context.Context) (err error) {
	catalog, nodes, matters := s.Cluster.NodeTypes, lookup.List[*v1.Node](s.given, ""), s.labelsThatMatter()
	s.priced = len(catalog) > 0 && catalog[0].Price != nil
	if err := s.checkOwnPrices(); err != nil {
		return err
	}
	if s.groups, err = s.typeGroups(ctx, matters); err != nil {
		return err
	}
	ofTypes := s.groups
	for _, alike := range lists.GroupBy(nodes, s.stateOf) {
		state := s.stateOf(alike[0])
		for _, kind := range nodetype.Groups(alike, matters) {
			t, listed := catalog.TypeOf(kind.Model)
			price := catalog.PriceOf(kind.Model)
			if i := slices.IndexFunc(ofTypes, func(g *group) bool {
				return listed && g.model.Name == t.Node.Name && nodetype.Alike(g.model, kind.Model, matters) && (!s.priced || *price == *t.Price)
			}); i >= 0 && !state.outOfService && !state.system {
				s.groups[i].existing = append(s.groups[i].existing, kind.Nodes...)
				continue
			}
			_, hiddenByType := catalog.Named(kind.Model.Name) // A step would take the name for the type's.
			buyable := (listed || len(catalog) == 0) && !state.outOfService && !state.system && !hiddenByType
			s.groups = append(s.groups, &group{model: kind.Model, price: price, existing: kind.Nodes, buyable: buyable})
		}
	}
	s.completeGroups()
	return s.keepToDomains()
}

// A nodeState is what tells nodes apart beyond their labels, taints and size.
type nodeState struct {
	outOfService, system bool
	devices              string
}

func (s *sizer) stateOf(node *v1.Node) nodeState {
	state := nodeState{outOfService: node.Spec.Unschedulable || kube.IsDown(node), system: kube.IsControlPlane(node.Labels)}
	for _, count := range s.given.Engine().CountDevices(devices.Own, node) {
		state.devices += fmt.Sprintf("%s=%d,", count.Driver, count.Total)
	}
	return state
}

func labelled(node *v1.Node, key string) bool {
	_, has := node.Labels[key]
	return has
}

// checkOwnPrices reads the prices on the input's nodes. Without a catalog those are the types, so either all have one or none does.
func (s *sizer) checkOwnPrices() error {
	var errs, unpriced manifest.Errors
	hasCatalog := len(s.Cluster.NodeTypes) > 0
	for _, o := range s.Objects {
		node, isNode := o.Object.(*v1.Node)
		if !isNode {
			continue
		}
		if text, has := node.Annotations[nodetype.PriceAnnotation]; has {
			if _, err := nodetype.ParsePrice(text); err != nil {
				errs = append(errs, o.PriceError(err))
			}
			s.priced = s.priced || !hasCatalog
		} else if !kube.IsControlPlane(node.Labels) && s.Cluster.NodeTypes.PriceOf(lookup.Get[*v1.Node](s.given, "", node.Name)) == nil {
			unpriced = append(unpriced, o.PriceError(errors.New("other nodes have a price, and this one has none")))
		}
	}
	if s.priced && !hasCatalog {
		errs = append(errs, unpriced...)
	}
	if len(errs) > 0 {
		return errs
	}
	return nil
}

func (s *sizer) completeGroups() {
	dearest := int64(0)
	for _, g := range s.groups {
		if g.cost = 1; !s.priced {
			g.price = nil
		} else if g.price != nil {
			g.cost = int64(*g.price)
		}
		dearest = max(dearest, g.cost)
	}
	for i, g := range s.groups {
		if g.index = i; s.priced && g.price == nil {
			g.cost = 100 * dearest // so that it is kept only if no priced nodes will do in its place
		}
		g.takesPods, g.taints = !s.stateOf(g.model).outOfService, nodetype.LastingTaints(g.model)
		size := g.model.Status.Allocatable
		g.machine = fmt.Sprint(g.cost, g.buyable, taintsOf(g.model), s.stateOf(g.model), size.Cpu().MilliValue(), size.Memory().Value()>>28, size.Pods().Value(), len(size))
		g.zone, g.weight = kube.ZoneOf(g.model), size.Cpu().MilliValue()+size.Memory().Value()>>28*32
	}
	for _, twins := range lists.GroupBy(s.groups, func(g *group) string { return g.machine }) {
		for _, g := range twins {
			g.twins = twins
		}
	}
}

// taintsOf is the same for nodes that keep the same pods away.
func taintsOf(node *v1.Node) string {
	var taints []string
	for _, taint := range nodetype.LastingTaints(node) {
		if taint.Effect != v1.TaintEffectPreferNoSchedule {
			taints = append(taints, taint.ToString())
		}
	}
	return strings.Join(lists.Distinct(taints), ",")
}

// keepToDomains buys no node that is in no domain, since never to be lost would be a cheap way to survive.
func (s *sizer) keepToDomains() error {
	if s.Survive == "" {
		return nil
	}
	models := &lookup.Nodes{}
	for _, g := range s.groups {
		g.buyable, models.All = g.buyable && labelled(g.model, s.Survive), append(models.All, g.model)
	}
	if slices.ContainsFunc(models.All, func(node *v1.Node) bool { return labelled(node, s.Survive) }) {
		return nil
	}
	if meant, ok := models.Labels().CorrectKey(s.Survive); ok {
		return fmt.Errorf("--survive: no node or type has the label %q (did you mean %q?)", s.Survive, meant)
	}
	return fmt.Errorf("--survive: no node or type has the label %q", s.Survive)
}
