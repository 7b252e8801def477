package step

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/nodetype"
)

func loseVerb(c *command) func([]string) (action, error) {
	chosen := c.targetFlags().withSelector().withAll()
	return func(args []string) (action, error) {
		if len(args) == 0 || kinds.Lookup(args[0]) == nil && !strings.Contains(args[0], "/") {
			return nil, errors.New("the step is: lose nodes NAME... or lose nodes -l SELECTOR")
		}
		t, err := chosen.parse(args, kinds.Node)
		if err == nil && chosen.selector != "" {
			c.lostDomain, err = labels.Parse(chosen.selector)
		}
		return func(s *session) {
			var names []string
			s.each(t, func(node kinds.Object) {
				names = append(names, node.GetName())
				s.report(node, "lost", nil)
			})
			if len(names) > 0 {
				s.LoseNodes(names)
			} else if len(s.Refusals) == 0 {
				// Otherwise a misspelt zone would look like one whose loss does no harm.
				s.refuse(fmt.Errorf("no node matches %q", chosen.selector))
			}
		}, err
	}
}

func addNodesVerb(c *command) func([]string) (action, error) {
	like := c.flags.String("like", "", "")
	relabelled := c.flags.StringToString("labels", nil, "")
	worker := c.flags.Bool("worker", false, "")
	cordoned := c.flags.Bool("cordoned", false, "")
	resized := c.flags.StringToString("allocatable", nil, "")
	taints := c.flags.StringSlice("taints", nil, "")
	return func(args []string) (action, error) {
		if len(args) != 1 || *like == "" {
			return nil, errors.New("the step is: add nodes N --like NODE|TYPE [--worker] [--cordoned] [--labels KEY=VALUE,...] " +
				"[--taints KEY=VALUE:EFFECT,...] [--allocatable RESOURCE=AMOUNT,...]")
		}
		count, err := strconv.Atoi(args[0])
		if err != nil || count < 1 || count > manifest.MaxNodes {
			return nil, fmt.Errorf("the number of nodes must be from 1 to berth's limit of %d, not %s", manifest.MaxNodes, args[0])
		}
		differences := nodeDifferences{worker: *worker, cordoned: *cordoned, labels: *relabelled, allocatable: v1.ResourceList{}}
		for _, name := range slices.Sorted(maps.Keys(*resized)) {
			amount, err := resource.ParseQuantity((*resized)[name])
			if err != nil || amount.Sign() < 0 {
				return nil, fmt.Errorf("--allocatable: %q is not an amount of %s, such as 8 or 64Gi", (*resized)[name], name)
			}
			known := v1.ResourceName(name)
			if known != v1.ResourcePods && !slices.Contains(kube.ComputeResources, known) && !kube.IsHugePages(known) && !kube.IsExtended(known) {
				return nil, fmt.Errorf("--allocatable: %q is not a resource, such as cpu, memory, pods or nvidia.com/gpu", name)
			}
			differences.allocatable[known] = amount
		}
		if err := differences.taints.parse(*taints); err != nil {
			return nil, fmt.Errorf("--taints: %w", err)
		}
		t, err := c.targetFlags().parseNodes([]string{*like})
		if err == nil && len(t.named) == 0 {
			return nil, fmt.Errorf("--like takes the name of a node or of a type, not %s", *like)
		}
		return func(s *session) {
			if model, err := s.findModel(t.named[0].name); err != nil {
				s.refuse(err)
			} else {
				s.addNodes(model, count, differences)
			}
		}, err
	}
}

// nodeDifferences are what new nodes have in place of their model's.
type nodeDifferences struct {
	worker      bool // not kept for the control plane or for add-ons
	cordoned    bool // so that only DaemonSets' pods go there until an uncordon
	labels      map[string]string
	taints      taintOptions
	allocatable v1.ResourceList
}

func (d nodeDifferences) apply(node *v1.Node) {
	if d.worker {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint v1.Taint) bool { return kube.IsSystemTaint(&taint) })
		maps.DeleteFunc(node.Labels, func(key, _ string) bool { return slices.Contains(kube.ControlPlaneRoles, key) })
	}
	node.Labels, node.Spec.Unschedulable = labels.Merge(node.Labels, d.labels), d.cordoned
	for _, taint := range slices.Concat(d.taints.add, d.taints.remove) {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, matching(taint))
	}
	node.Spec.Taints = append(node.Spec.Taints, d.taints.add...)
	if len(d.allocatable) > 0 {
		delete(node.Annotations, nodetype.PriceAnnotation) // It was that of another size.
	}
	for _, list := range []*v1.ResourceList{&node.Status.Allocatable, &node.Status.Capacity} {
		if *list == nil && len(d.allocatable) > 0 {
			*list = v1.ResourceList{}
		}
		maps.Copy(*list, d.allocatable)
	}
}

// addNodes names the new nodes after their model: node01-1, node01-2.
func (s *session) addNodes(model nodeModel, count int, differences nodeDifferences) {
	if zone, moves := differences.labels[v1.LabelTopologyZone]; moves {
		model.node = model.node.DeepCopy()
		moveToZone(model.node, zone, firstInZone(s.nodes(), zone))
	}
	serial := 0
	for range count {
		node := nodetype.Like(model.node, s.freeNodeName(model.node.Name, &serial))
		differences.apply(node)
		err := s.register(node, model)
		if s.report(node, Created, err); err != nil {
			return
		}
	}
}
