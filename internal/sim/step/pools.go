package step

import (
	"io"
	"slices"

	"github.com/mattn/go-shellwords"
	"github.com/spf13/pflag"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// Launch creates a node that an autoscaler has bought, with storage drivers and devices like those of the node named model.
func Launch(cluster Cluster, node *v1.Node, model string) error {
	s := session{Cluster: cluster}
	drivers, hasDrivers := s.Get(kinds.CSINode.Name, "", model)
	if _, left := s.Get(kinds.CSINode.Name, "", node.Name); hasDrivers && !left {
		if err := s.Create(&storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name}, Spec: *drivers.(*storagev1.CSINode).Spec.DeepCopy()}); err != nil {
			return err
		}
	}
	if err := s.Create(node); err != nil {
		return err
	}
	s.addDevices(node, s.slicesOf(model))
	return nil
}

// LostDomain returns the selector of a step that loses nodes by their labels, or nil for any other step.
func (s *Step) LostDomain() labels.Selector {
	words, err := shellwords.Parse(s.line)
	if err != nil || !slices.Contains(words, "lose") {
		return nil
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	selector := flags.StringP("selector", "l", "", "")
	if flags.Parse(words) != nil || *selector == "" || flags.Arg(0) != "lose" && (flags.Arg(0) != "kubectl" || flags.Arg(1) != "lose") {
		return nil
	}
	domain, err := labels.Parse(*selector)
	if err != nil {
		return nil
	}
	return domain
}
