package extender

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// scoreScale brings an extender's scores to the range of the rules', which ends at 100.
const scoreScale = 100 / extenderv1.MaxExtenderPriority

// Decides reports whether any of the extenders has a say before the pod is bound.
func (c Chain) Decides() bool {
	return slices.ContainsFunc(c, func(x *Client) bool { return x.FilterVerb != "" || x.PrioritizeVerb != "" || x.PreemptVerb != "" })
}

// Ask has the extenders filter the nodes, and score them if more than one is left.
func (c Chain) Ask(ctx context.Context, pod *v1.Pod, offer engine.Offer) *engine.Answer {
	answer := &engine.Answer{Rejections: map[string]engine.Rejection{}}
	if offer.Nominated != nil {
		// After an error here, kube-scheduler too goes on to offer all the nodes.
		if passed, _ := c.filter(ctx, pod, []*v1.Node{offer.Nominated}, answer.Rejections); len(passed) > 0 {
			answer.Offered, answer.Passed = sets.New(offer.Nominated.Name), sets.New(offer.Nominated.Name)
			return answer
		}
	}
	passed, err := c.filter(ctx, pod, offer.Nodes, answer.Rejections)
	answer.Offered, answer.Passed, answer.Err = sets.New(namesOf(offer.Nodes)...), sets.New(namesOf(passed)...), err
	if len(passed) > 1 {
		answer.Scores = c.prioritize(ctx, pod, passed)
	}
	return answer
}

// filter offers each extender the nodes that the one before has left.
func (c Chain) filter(ctx context.Context, pod *v1.Pod, nodes []*v1.Node, rejections map[string]engine.Rejection) ([]*v1.Node, error) {
	for _, x := range c {
		if x.FilterVerb == "" || len(nodes) == 0 {
			continue
		}
		if passed, err := x.filter(ctx, pod, nodes, rejections); err == nil {
			nodes = passed
		} else if !x.Ignores(pod, err) {
			return nil, err
		}
	}
	return nodes, nil
}

// filter adds to the rejections only if it succeeds.
func (x *Client) filter(ctx context.Context, pod *v1.Pod, nodes []*v1.Node, rejections map[string]engine.Rejection) (passed []*v1.Node, _ error) {
	result, err := call[extenderv1.ExtenderFilterResult](ctx, x, x.FilterVerb, x.args(pod, nodes))
	if err != nil {
		return nil, err
	}
	if result.Error != "" {
		return nil, errors.New(result.Error)
	}
	offered := make(map[string]*v1.Node, len(nodes))
	for _, n := range nodes {
		offered[n.Name] = n
	}
	for _, name := range x.namesIn(&result) {
		n, ok := offered[name]
		if !ok {
			return nil, fmt.Errorf("extender %q claims a filtered node %q which is not found in the input node list", x.URLPrefix, name)
		}
		if n != nil { // A node that is named twice counts once.
			passed, offered[name] = append(passed, n), nil
		}
	}
	for name, reason := range result.FailedNodes {
		rejections[name] = engine.Rejection{Reason: reason}
	}
	for name, reason := range result.FailedAndUnresolvableNodes {
		rejections[name] = engine.Rejection{Reason: reason, Unresolvable: true}
	}
	return passed, nil
}

// namesIn returns the nodes that passed. Only an extender that is sent names may answer with names.
func (x *Client) namesIn(result *extenderv1.ExtenderFilterResult) (names []string) {
	if x.NodeCacheCapable && result.NodeNames != nil {
		return *result.NodeNames
	}
	if result.Nodes != nil {
		for i := range result.Nodes.Items {
			names = append(names, result.Nodes.Items[i].Name)
		}
	}
	return names
}

// prioritize calls the extenders side by side. One that fails gives no scores, even if it is not ignorable.
func (c Chain) prioritize(ctx context.Context, pod *v1.Pod, nodes []*v1.Node) map[string]int64 {
	lists := make([]extenderv1.HostPriorityList, len(c))
	var calls sync.WaitGroup
	for i, x := range c {
		if x.PrioritizeVerb == "" {
			continue
		}
		calls.Go(func() {
			if list, err := call[extenderv1.HostPriorityList](ctx, x, x.PrioritizeVerb, x.args(pod, nodes)); err == nil {
				lists[i] = list
			} else {
				x.logSkipped(pod, err)
			}
		})
	}
	calls.Wait()
	scores := map[string]int64{}
	for i, list := range lists {
		for _, host := range list {
			scores[host.Host] += host.Score * c[i].Weight * scoreScale
		}
	}
	return scores
}

func (x *Client) args(pod *v1.Pod, nodes []*v1.Node) *extenderv1.ExtenderArgs {
	if x.NodeCacheCapable {
		return &extenderv1.ExtenderArgs{Pod: pod, NodeNames: new(namesOf(nodes))}
	}
	list := &v1.NodeList{Items: make([]v1.Node, len(nodes))}
	for i, n := range nodes {
		list.Items[i] = *n
	}
	return &extenderv1.ExtenderArgs{Pod: pod, Nodes: list}
}

func namesOf(nodes []*v1.Node) []string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.Name
	}
	return names
}
