// Package lint finds what is valid in a workload, but is probably not what its author meant.
package lint

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/ask/internal/labelindex"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

// A Mistake is one such thing.
type Mistake struct {
	Workload  string   `json:"workload"` // Kind/name
	Namespace string   `json:"namespace"`
	Kind      Kind     `json:"-"`
	Message   string   `json:"message"`
	Ref       kube.Ref `json:"-"`
}

// A Kind is a sort of mistake.
type Kind string

// The kinds of mistake.
const (
	WrongUnit          Kind = "WrongUnit"
	NodeLabelTypo      Kind = "NodeLabelTypo"
	TolerationTypo     Kind = "TolerationTypo"
	PodLabelTypo       Kind = "PodLabelTypo"
	UnknownTopologyKey Kind = "UnknownTopologyKey"
	NoLabelSelector    Kind = "NoLabelSelector"
	WrongNamespace     Kind = "WrongNamespace"
	ServiceAccountTypo Kind = "ServiceAccountTypo"
	NotReplaceable     Kind = "NotReplaceable"
)

// Mistakes returns the likely mistakes in some of the cluster's workloads.
func Mistakes(c *sim.Cluster, workloads []sim.Workload) []Mistake {
	nodes := lookup.NodesOf(c)
	l := &linter{cluster: c, labels: nodes.Labels(), taints: labelindex.Values{}, corrected: map[string]string{}}
	for _, node := range nodes.All {
		l.largestCPU = max(l.largestCPU, node.Status.Allocatable.Cpu().Value())
		for _, taint := range node.Spec.Taints {
			l.taints.Add(taint.Key, taint.Value)
		}
	}
	for _, w := range workloads {
		if spec := podspec.Of(w.Object); spec != nil {
			l.workload, l.own = w, w.Object.GetLabels()
			if template := kinds.PodTemplate(w.Object); template != nil {
				l.own = template.Labels
			}
			l.checkAmounts(spec)
			l.checkNodeRules(spec)
			l.checkPodRules(spec)
			l.checkServiceAccount(spec.ServiceAccountName)
			l.checkReplacement()
		}
	}
	return l.mistakes
}

// A linter checks pod specs against what the cluster really has.
type linter struct {
	cluster        *sim.Cluster
	labels, taints labelindex.Values // of the nodes
	largestCPU     int64
	pods           *labelindex.Pods  // once it has been needed
	corrected      map[string]string // what each node requirement was probably meant to be, or ""
	unusedAccounts map[string]string // a namespace for each name; once it has been needed

	workload sim.Workload // that is being checked
	own      labels.Set   // of its pods
	mistakes []Mistake
}

func (l *linter) note(kind Kind, format string, args ...any) {
	m := Mistake{Ref: l.workload.Ref, Workload: l.workload.String(), Namespace: l.workload.Namespace, Kind: kind, Message: fmt.Sprintf(format, args...)}
	if last := len(l.mistakes) - 1; last < 0 || l.mistakes[last] != m {
		l.mistakes = append(l.mistakes, m)
	}
}

func (l *linter) checkAmounts(spec *v1.PodSpec) {
	// No program runs in less than leastMemory bytes, and hardly any pod asks for manyCores on purpose.
	const leastMemory, manyCores = 64 << 10, 100
	for c := range kube.Containers(spec) {
		for _, list := range []v1.ResourceList{c.Resources.Requests, c.Resources.Limits} {
			for _, name := range []v1.ResourceName{v1.ResourceMemory, v1.ResourceEphemeralStorage} {
				switch amount := list[name]; {
				case amount.Sign() <= 0 || amount.CmpInt64(leastMemory) >= 0:
				case amount.MilliValue()%1000 != 0:
					l.note(WrongUnit, "container %s has %s %s, where m means thousandths of a byte; did you mean %dMi?", c.Name, name, &amount, amount.MilliValue())
				default:
					l.note(WrongUnit, "container %s has %s %s, which is %s; is a unit such as Mi missing?", c.Name, name, &amount, phrase.Count(int(amount.Value()), "byte"))
				}
			}
		}
		if cores := c.Resources.Requests.Cpu(); cores.CmpInt64(max(manyCores-1, l.largestCPU)) > 0 {
			l.note(WrongUnit, "container %s requests cpu %s, which is %d cores; is the m of millicores missing?", c.Name, cores, cores.Value())
		}
	}
}
