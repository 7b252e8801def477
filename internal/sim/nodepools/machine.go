package nodepools

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/nodetype"
)

// unnamed is the name of a node that is yet to be bought.
const unnamed = "new-node"

// A machine is a kind of node, before a pool has labelled it.
type machine struct {
	node *v1.Node // named unnamed
	// typeName is that of a type, or of a node that stands for its like.
	typeName string
	price    *nodetype.Price
	// models name the nodes of its kind, whose storage drivers and devices a new one has.
	models []string
}

func blank(model *v1.Node) *v1.Node {
	node := nodetype.Like(model, unnamed)
	if node.Labels == nil {
		node.Labels = map[string]string{}
	}
	node.Labels[v1.LabelHostname] = unnamed
	return node
}

func names(nodes []*v1.Node) (all []string) {
	for _, node := range nodes {
		all = append(all, node.Name)
	}
	return all
}

// typeMachines returns one for each type that can be bought.
func (c *Controller) typeMachines() []machine {
	if c.catalog.typeMachines != nil || len(c.Types) == 0 {
		return c.catalog.typeMachines
	}
	models := map[string][]string{}
	for _, alike := range nodetype.Groups(c.seen, func(string) bool { return false }) {
		if t, ok := c.Types.TypeOf(alike.Model); ok {
			models[t.Node.Name] = append(models[t.Node.Name], names(alike.Nodes)...)
		}
	}
	for _, t := range c.Types {
		c.catalog.typeMachines = append(c.catalog.typeMachines, machine{blank(t.Node), t.Node.Name, t.Price, models[t.Node.Name]})
	}
	return c.catalog.typeMachines
}

// ownMachines returns one for each kind of node that a pool has had. A label that only some nodes of a kind have was
// put there afterwards, so a new node lacks it.
func (c *Controller) ownMachines(belongs func(*v1.Node) bool, matters func(labelKey string) bool) (machines []machine) {
	own := slices.DeleteFunc(slices.Clone(c.seen), func(node *v1.Node) bool { return !belongs(node) })
	for _, alike := range nodetype.Groups(own, matters) {
		m := machine{blank(alike.Model), alike.Model.Name, c.Types.PriceOf(alike.Model), names(alike.Nodes)}
		if t, ok := c.Types.TypeOf(alike.Model); ok {
			m.typeName = t.Node.Name
		}
		for _, other := range alike.Nodes {
			maps.DeleteFunc(m.node.Labels, func(key, value string) bool {
				shared, has := other.Labels[key]
				return key != v1.LabelHostname && (!has || value != shared && value != unnamed)
			})
		}
		machines = append(machines, m)
	}
	return machines
}
