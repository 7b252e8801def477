package size

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

// perNode are the kinds that come with a node.
var perNode = []*kinds.Kind{kinds.Node, kinds.CSINode, kinds.ResourceSlice}

// inputOn returns the input as if it had been written for a set of nodes.
func (s *sizer) inputOn(ctx context.Context, x set) ([]*manifest.Object, error) {
	// The new nodes are made by the same steps as in a migration, in a cluster without pods.
	c := sim.New(s.Cluster)
	if _, err := c.Load(ctx, lists.Filter(s.Objects, func(o *manifest.Object) bool { return slices.Contains(perNode, o.Kind) })); err != nil {
		return nil, err
	}
	old := sets.New(slices.Collect(c.Objects())...)
	for _, line := range s.addSteps(x) {
		if result, err := runLine(ctx, c, line); err != nil || len(result.Refusals) > 0 {
			return nil, fmt.Errorf("step %q: %w", line, errors.Join(append(result.Refusals, err)...))
		}
	}
	var objects []*manifest.Object
	for obj := range c.Objects() {
		if kind := kinds.Of(obj); slices.Contains(perNode, kind) && !old.Has(obj) {
			obj = obj.DeepCopyObject().(kinds.Object)
			obj.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind())
			obj.SetUID("")
			text, err := json.Marshal(obj)
			if err != nil {
				return nil, err
			}
			objects = append(objects, &manifest.Object{Object: obj, Kind: kind, JSON: text, Source: manifest.Source{File: "--node-types"}})
		}
	}
	leaving := sets.New(namesOf(s.leaving(x))...)
	return append(objects, lists.Filter(s.Objects, func(o *manifest.Object) bool { return o.Kind != kinds.Node || !leaving.Has(o.Object.GetName()) })...), nil
}
