// Package scenario reads the experiments under testdata/scenarios, and checks a cluster against
// what they expect. Only tests use it.
package scenario

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// A Scenario is a folder with a cluster.yaml, and the steps to play on that cluster from there.
type Scenario struct {
	Name, Dir    string `json:"-"`
	About, Cause string
	Steps        []Step
}

// A Step is kubectl's arguments, and what holds once the cluster has settled.
type Step struct {
	Run     string
	Refused bool
	Expect  []Expectation
}

// An Expectation is about the pods that have some labels. testdata/scenarios/README.md has the fields.
type Expectation struct {
	Pods             string
	Running, Pending int
	On               []string
	Count            map[string][2]int
	Says             []string
	Failed           string
}

// ReadAll reads the scenarios in the folders under root. Each Dir is absolute.
func ReadAll(root string) ([]Scenario, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	files, err := filepath.Glob(filepath.Join(root, "*", "scenario.json"))
	if err != nil || len(files) == 0 {
		return nil, errors.Join(fmt.Errorf("no scenarios under %s", root), err)
	}
	scenarios := make([]Scenario, len(files))
	for i, file := range files {
		text, err := os.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(text, &scenarios[i])
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		scenarios[i].Dir, scenarios[i].Name = filepath.Dir(file), filepath.Base(filepath.Dir(file))
	}
	return scenarios, nil
}

// Check returns an error unless a cluster's pods are as the step expects.
func (s Step) Check(pods []v1.Pod) error {
	var errs []error
	for _, e := range s.Expect {
		errs = append(errs, e.check(pods))
	}
	return errors.Join(errs...)
}

func (e Expectation) check(pods []v1.Pod) error {
	selector, err := labels.Parse(e.Pods)
	if err != nil {
		return err
	}
	onNode := map[string]int{}
	var running int
	var pending, failed []string
	for i := range pods {
		switch pod := &pods[i]; {
		case !selector.Matches(labels.Set(pod.Labels)):
		case pod.Status.Phase == v1.PodFailed:
			failed = append(failed, pod.Status.Reason)
		case pod.Status.Phase == v1.PodRunning:
			onNode[pod.Spec.NodeName]++
			running++
		default:
			pending = append(pending, schedulingMessage(pod))
		}
	}
	holds := running == e.Running && len(pending) == e.Pending && strings.Join(slices.Compact(failed), ",") == e.Failed
	for node := range onNode {
		holds = holds && (e.On == nil || slices.Contains(e.On, node))
	}
	for node, bounds := range e.Count {
		holds = holds && bounds[0] <= onNode[node] && onNode[node] <= bounds[1]
	}
	for _, message := range pending {
		for _, piece := range e.Says {
			holds = holds && strings.Contains(message, piece)
		}
	}
	if !holds {
		return fmt.Errorf("%s: running %v, pending %q, failed %v; want %+v", e.Pods, onNode, pending, failed, e)
	}
	return nil
}

func schedulingMessage(pod *v1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == v1.PodScheduled {
			return condition.Message
		}
	}
	return ""
}
