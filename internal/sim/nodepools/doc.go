// Package nodepools plays the autoscalers that add nodes when pods wait: Karpenter for each NodePool, and
// cluster-autoscaler for each [Group]. It never takes a node away.
//
// Its turn comes when every other actor is quiet. It then works out one batch in the engine alone, and undoes that:
//
//  1. each waiting pod, the largest first, goes to a node of the batch, or opens one of the largest type that would take it;
//  2. each node shrinks to the cheapest type that still holds its pods;
//  3. the scheduler's own choices are rehearsed, and a node that gets no pod is dropped.
//
// The nodes that remain are created, and the scheduler places the pods as it would any others. Those that it leaves
// waiting make the next batch.
package nodepools
