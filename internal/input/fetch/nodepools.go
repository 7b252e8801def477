package fetch

import (
	"context"
	"encoding/json"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/karpenter"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// goWithoutNodePools says nothing of a cluster that shows no sign of Karpenter. Most have none, and a server
// forbids a list before it looks whether it has the kind.
func (c *Cluster) goWithoutNodePools(ctx context.Context, refusal error) {
	switch matters := c.hasKarpenterNode(ctx); {
	case matters && apierrors.IsForbidden(refusal):
		c.goWithout(kinds.NodePool, "you may not list nodepools")
	case matters:
		c.goWithout(kinds.NodePool, "the cluster has nodes of Karpenter's but does not serve nodepools in "+karpenter.APIVersion)
	case apierrors.IsNotFound(refusal):
		c.Listed = append(c.Listed, kinds.NodePool)
	}
}

// hasKarpenterNode is also true if the server does not tell.
func (c *Cluster) hasKarpenterNode(ctx context.Context) bool {
	page, err := c.page(ctx, collectionOf(kinds.Node), metav1.ListOptions{LabelSelector: karpenter.NodePoolLabel, Limit: 1})
	var list metav1.PartialObjectMetadataList
	return err != nil || json.Unmarshal(page, &list) != nil ||
		slices.ContainsFunc(list.Items, func(node metav1.PartialObjectMetadata) bool { return node.Labels[karpenter.NodePoolLabel] != "" })
}
