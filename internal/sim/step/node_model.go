package step

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/nodetype"
	"github.com/berth-sched/berth/internal/text/suggest"
)

// A nodeModel is what new nodes are made from: a node or a type, and what agents would register for such a node.
type nodeModel struct {
	node    *v1.Node
	isType  bool
	drivers *storagev1.CSINode // nil if they are not known
	devices []*resourcev1.ResourceSlice
}

func (s *session) modelOfNode(node *v1.Node) nodeModel {
	drivers, _ := typedObjects{s}.Get(kinds.CSINode, "", node.Name).(*storagev1.CSINode)
	return nodeModel{node: node, drivers: drivers, devices: s.slicesOf(node.Name)}
}

// modelOfType takes what a file of Nodes cannot say from a node that is the same machine, in whichever zone.
func (s *session) modelOfType(t nodetype.Type) nodeModel {
	nodes, model := s.nodes(), nodeModel{}
	if twin := t.Twin(nodes); twin != nil {
		model = s.modelOfNode(twin)
	} else {
		model.drivers = s.usualDrivers()
	}
	model.node, model.isType = t.Among(nodes), true
	return model
}

func (s *session) usualDrivers() *storagev1.CSINode {
	return nodetype.UsualDrivers(typedObjects{s}.All(kinds.CSINode, ""))
}

// findModel returns the type or the node that --like names.
func (s *session) findModel(name string) (nodeModel, error) {
	catalog := s.NodeTypes()
	if t, isType := catalog.Named(name); isType {
		return s.modelOfType(t), nil
	}
	if node, isNode := (typedObjects{s}).Get(kinds.Node, "", name).(*v1.Node); isNode {
		return s.modelOfNode(node), nil
	}
	notFound := apierrors.NewNotFound(kinds.Node.GroupVersionResource().GroupResource(), name)
	candidates := s.nodes()
	for _, t := range slices.Backward(catalog) {
		candidates = slices.Insert(candidates, 0, t.Node)
	}
	var names []string
	for _, node := range candidates {
		names = append(names, node.Name)
	}
	meant := suggest.InParentheses(name, names)
	if i := slices.IndexFunc(candidates, func(node *v1.Node) bool { return node.Labels[v1.LabelInstanceTypeStable] == name }); i >= 0 {
		meant = fmt.Sprintf(" (did you mean %q, which has that instance type?)", names[i])
	}
	if len(catalog) == 0 {
		return nodeModel{}, fmt.Errorf("%w%s; to name a type of node, give berth --node-types FILE", notFound, meant)
	}
	return nodeModel{}, fmt.Errorf("%w, and --node-types has no type of that name%s", notFound, meant)
}

// nodes returns them by name.
func (s *session) nodes() []*v1.Node {
	var nodes []*v1.Node
	for node := range (typedObjects{s}).All(kinds.Node, "") {
		nodes = append(nodes, node.(*v1.Node))
	}
	return nodes
}

// freeNodeName returns the first name that no node has, of node01-1, node01-2 and so on, after the given serial number.
func (s *session) freeNodeName(model string, serial *int) string {
	// The name is also a label value, with room for 63 characters.
	stem, _, _ := strings.Cut(model, ".")
	for {
		*serial++
		name := fmt.Sprintf("%s-%d", stem[:min(len(stem), 54)], *serial)
		if _, taken := s.Get(kinds.Node.Name, "", name); !taken {
			return name
		}
	}
}

// register creates a node, with its model's storage drivers and devices.
func (s *session) register(node *v1.Node, model nodeModel) error {
	if err := s.Create(node); err != nil {
		return err
	}
	if _, left := s.Get(kinds.CSINode.Name, "", node.Name); model.drivers != nil && !left {
		if err := s.Create(&storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name}, Spec: *model.drivers.Spec.DeepCopy()}); err != nil {
			return err
		}
	}
	s.addDevices(node, model.devices)
	return nil
}

// Launch creates a node that an autoscaler has bought, with storage drivers and devices like those of the node named model, if any.
func Launch(cluster Cluster, node *v1.Node, model string) error {
	s := session{Cluster: cluster}
	if model == "" {
		return s.register(node, nodeModel{drivers: s.usualDrivers()})
	}
	return s.register(node, s.modelOfNode(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: model}}))
}
