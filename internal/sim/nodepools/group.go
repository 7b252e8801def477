package nodepools

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth-sched/berth/internal/kube/karpenter"
	"github.com/berth-sched/berth/internal/kube/nodetype"
)

// A Group is nodes that cluster-autoscaler grows.
type Group struct {
	Selector labels.Selector
	// Min is never grown to, as by default it is not by cluster-autoscaler.
	Min, Max int
}

// ParseGroup reads SELECTOR:min=N,max=N, where min may be left out.
func ParseGroup(text string) (Group, error) {
	selector, bounds, found := strings.Cut(text, ":")
	if !found || strings.TrimSpace(selector) == "" {
		return Group{}, errors.New("write SELECTOR:min=N,max=N, such as pool=general:min=1,max=10")
	}
	var g Group
	var err error
	if g.Selector, err = labels.Parse(selector); err != nil {
		return Group{}, fmt.Errorf("invalid selector: %w", err)
	}
	if slices.ContainsFunc(g.requirements(), func(r labels.Requirement) bool { return r.Key() == v1.LabelHostname && len(r.Values()) > 0 }) {
		return Group{}, errors.New("a new node has a hostname of its own, so select by a label that the group's nodes share")
	}
	unset := map[string]*int{"min": &g.Min, "max": &g.Max}
	for bound := range strings.SplitSeq(bounds, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(bound), "=")
		target := unset[name]
		if target == nil {
			return Group{}, fmt.Errorf("after the colon come min=N and max=N, once each, and not %q", bound)
		}
		if *target, err = strconv.Atoi(value); err != nil || *target < 0 {
			return Group{}, fmt.Errorf("%s must be a number of nodes, and not %q", name, value)
		}
		delete(unset, name)
	}
	switch {
	case unset["max"] != nil:
		return Group{}, errors.New("max=N is missing")
	case g.Min > g.Max:
		return Group{}, fmt.Errorf("min=%d is more than max=%d", g.Min, g.Max)
	}
	return g, nil
}

// Pool names the group.
func (g Group) Pool() Pool { return Pool{NodeGroup, g.Selector.String()} }

// Has reports whether a node belongs to the group.
func (g Group) Has(node *v1.Node) bool { return g.Selector.Matches(labels.Set(node.Labels)) }

func (g Group) requirements() labels.Requirements {
	requirements, _ := g.Selector.Requirements()
	return requirements
}

// stem begins the names of the group's new nodes.
func (g Group) stem() string {
	for _, r := range g.requirements() {
		if values := r.ValuesUnsorted(); len(values) == 1 && r.Operator() != selection.NotIn && r.Operator() != selection.NotEquals {
			if stem := strings.ToLower(values[0]); len(validation.IsDNS1123Label(stem)) == 0 {
				return stem
			}
		}
	}
	return "pool"
}

func (c *Controller) newGroup(g Group) *pool {
	p := &pool{Pool: g.Pool(), stem: g.stem(), limits: v1.ResourceList{karpenter.ResourceNodes: *resource.NewQuantity(int64(g.Max), resource.DecimalSI)}}
	var machines []machine
	for _, m := range c.typeMachines() {
		if m.node = (nodetype.Type{Node: m.node}).Among(c.seen); g.Has(m.node) {
			machines = append(machines, m)
		}
	}
	if p.ownTypes = len(machines) == 0; p.ownTypes {
		machines = c.ownMachines(g.Has, func(key string) bool {
			return slices.ContainsFunc(g.requirements(), func(r labels.Requirement) bool { return r.Key() == key })
		})
	}
	for _, m := range machines {
		if g.Has(m.node) {
			p.offerings = append(p.offerings, c.newOffering(p, m))
		}
	}
	return p
}
