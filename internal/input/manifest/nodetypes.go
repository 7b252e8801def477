package manifest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/nodetype"
)

const priceField = "metadata.annotations[" + nodetype.PriceAnnotation + "]"

// ReadNodeTypes reads a file or folder of Nodes that can be bought. Nodes from a cluster will do, whatever state they were in.
func ReadNodeTypes(ctx context.Context, path string, stdin io.Reader) (_ nodetype.Catalog, warnings []string, _ error) {
	input, err := Read(ctx, Options{Files: []string{path}, Stdin: stdin})
	if err != nil {
		return nil, nil, err
	}
	priced := slices.ContainsFunc(input.Objects, func(o *Object) bool {
		_, has := o.Object.GetAnnotations()[nodetype.PriceAnnotation]
		return has
	})
	var catalog nodetype.Catalog
	var errs Errors
	places := map[string]Source{}
	for _, o := range input.Objects {
		t, field, err := nodeTypeOf(o, priced)
		if earlier, twice := places[o.Object.GetName()]; twice && err == nil {
			field, err = "metadata.name", fmt.Errorf("a type of this name is at %s already", earlier)
		}
		if places[o.Object.GetName()] = o.Source; err != nil {
			errs = append(errs, o.errorAt(field, err))
		}
		catalog = append(catalog, t)
	}
	for _, skipped := range input.Skipped {
		errs = append(errs, &Error{Source: Source{File: path}, Object: skipped.Kind, Err: errNotANode})
	}
	if len(errs) > 0 {
		return nil, nil, errs
	}
	if len(catalog) == 0 {
		return nil, nil, Errors{{Source: Source{File: path}, Err: errNoObjects}}
	}
	return catalog, input.Warnings, nil
}

func (o *Object) errorAt(field string, err error) *Error {
	return &Error{Source: o.Source.at(o.JSON, offsetOf(o.JSON, field, "")), Object: o.String(), Field: field, Err: err}
}

// PriceError places a mistake in a node's price.
func (o *Object) PriceError(err error) *Error { return o.errorAt(priceField, err) }

var errNotANode = errors.New("node types are Nodes; pass other objects to -f")

// nodeTypeOf returns an object as a type, or else the field that is wrong with it and why.
func nodeTypeOf(o *Object, priced bool) (t nodetype.Type, field string, _ error) {
	written, ok := o.Object.(*v1.Node)
	switch {
	case !ok:
		return t, "kind", errNotANode
	case written.Name == "":
		return t, "metadata.name", errors.New("a type needs a name")
	}
	t.Node = nodetype.Like(written, written.Name)
	// Every kubelet sets this label, and a pod that keeps apart from its like needs it.
	t.Node.Labels = labels.Merge(t.Node.Labels, labels.Set{v1.LabelHostname: written.Name})
	if len(t.Node.Status.Allocatable) == 0 {
		t.Node.Status.Allocatable = t.Node.Status.Capacity // as the API server does
	}
	kube.FillResources(&t.Node.Status.Capacity, t.Node.Status.Allocatable)
	for _, name := range []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory, v1.ResourcePods} {
		if amount := t.Node.Status.Allocatable[name]; amount.Sign() <= 0 {
			return t, "status.allocatable." + string(name), errors.New("a type needs an amount of cpu, memory and pods")
		}
	}
	text, has := written.Annotations[nodetype.PriceAnnotation]
	if !priced {
		return t, "", nil
	} else if !has {
		return t, priceField, errors.New("other types have a price, and this one has none")
	}
	price, err := nodetype.ParsePrice(text)
	t.Price = &price
	return t, priceField, err
}
