package diagnose

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim"
)

// Mistakes returns the likely mistakes in some of the cluster's workloads.
func Mistakes(c *sim.Cluster, workloads []sim.Workload) []Mistake {
	nodes := list[*v1.Node](c, "")
	r := &reviewer{cluster: c, labels: vocabularyOf(nodes), taints: vocabulary{}, corrected: map[string]string{}}
	for _, node := range nodes {
		r.largestCPU = max(r.largestCPU, node.Status.Allocatable.Cpu().Value())
		for _, taint := range node.Spec.Taints {
			r.taints.learn(taint.Key, taint.Value)
		}
	}
	for _, w := range workloads {
		if spec := specOf(w.Object); spec != nil {
			r.review(w, spec)
		}
	}
	return r.mistakes
}

// A reviewer reads pod specs against the labels that the cluster really has.
type reviewer struct {
	cluster        *sim.Cluster
	labels, taints vocabulary
	largestCPU     int64
	pods           *podIndex         // once it has been needed
	corrected      map[string]string // what each node requirement was probably meant to be, or ""

	workload sim.Workload
	own      labels.Set
	mistakes []Mistake
}

func (r *reviewer) note(format string, args ...any) {
	m := Mistake{Workload: r.workload.String(), Namespace: r.workload.Namespace, Message: fmt.Sprintf(format, args...)}
	if last := len(r.mistakes) - 1; last < 0 || r.mistakes[last] != m {
		r.mistakes = append(r.mistakes, m)
	}
}

func (r *reviewer) review(w sim.Workload, spec *v1.PodSpec) {
	r.workload, r.own = w, w.Object.GetLabels()
	if template := kinds.PodTemplate(w.Object); template != nil {
		r.own = template.Labels
	}
	r.amounts(spec)
	r.nodeRules(spec)
	for _, c := range spec.TopologySpreadConstraints {
		r.topologyKey("spread", c.TopologyKey, c.WhenUnsatisfiable == v1.DoNotSchedule)
		if s := c.LabelSelector; s == nil || len(s.MatchLabels)+len(s.MatchExpressions)+len(c.MatchLabelKeys) == 0 {
			r.note("the spread by %s has no labelSelector, or an empty one, so it counts no pods and spreads nothing", c.TopologyKey)
		} else {
			r.podSelector("spread", v1.PodAffinityTerm{LabelSelector: s})
		}
	}
	for anti, rule := range []string{"affinity", "anti-affinity"} {
		required, preferred := termsOf(spec, anti == 1)
		if required == nil {
			continue
		}
		for _, term := range *required {
			r.podTerm(rule, term, true)
		}
		for _, term := range *preferred {
			r.podTerm(rule, term.PodAffinityTerm, false)
		}
	}
}

func (r *reviewer) amounts(spec *v1.PodSpec) {
	// No program runs in less, and no pod asks for more cores than this on purpose.
	const leastMemory, manyCores = 64 << 10, 100
	for _, c := range containersOf(spec) {
		for _, list := range []v1.ResourceList{c.Resources.Requests, c.Resources.Limits} {
			for _, name := range []v1.ResourceName{v1.ResourceMemory, v1.ResourceEphemeralStorage} {
				switch amount := list[name]; {
				case amount.Sign() <= 0 || amount.CmpInt64(leastMemory) >= 0:
				case amount.MilliValue()%1000 != 0:
					r.note("container %s has %s %s, where m means thousandths of a byte; did you mean %dMi?", c.Name, name, &amount, amount.MilliValue())
				default:
					r.note("container %s has %s %s, which is %s; is a unit such as Mi missing?", c.Name, name, &amount, count(int(amount.Value()), "byte"))
				}
			}
		}
		if cores := c.Resources.Requests.Cpu(); cores.CmpInt64(max(manyCores-1, r.largestCPU)) > 0 {
			r.note("container %s requests cpu %s, which is %d cores; is the m of millicores missing?", c.Name, cores, cores.Value())
		}
	}
}

func (r *reviewer) nodeRules(spec *v1.PodSpec) {
	for _, key := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
		r.requirement("nodeSelector", v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: []string{spec.NodeSelector[key]}})
	}
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		var terms []v1.NodeSelectorTerm
		if required := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
			terms = slices.Clone(required.NodeSelectorTerms)
		}
		for _, preferred := range spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			terms = append(terms, preferred.Preference)
		}
		for _, term := range terms {
			for _, requirement := range term.MatchExpressions {
				r.requirement("node affinity", requirement)
			}
		}
	}
	for _, t := range spec.Tolerations {
		if key, ok := slipOf(t.Key, r.taints); ok {
			r.note("no node has the tolerated taint %s; did you mean %s?", t.Key, key)
		} else if value, ok := slipOf(t.Value, r.taints[t.Key]); ok && t.Value != "" {
			r.note("no node has the tolerated taint %s=%s; did you mean %s=%s?", t.Key, t.Value, t.Key, value)
		}
	}
}

func (r *reviewer) requirement(rule string, requirement v1.NodeSelectorRequirement) {
	written := engine.DescribeRequirement(&requirement)
	meant, known := r.corrected[written]
	if !known {
		if corrected, ok := r.labels.correct(&requirement); ok {
			meant = engine.DescribeRequirement(&corrected)
		}
		r.corrected[written] = meant
	}
	if meant != "" {
		r.note("the %s has %s, which no node spells that way; did you mean %s?", rule, written, meant)
	}
}

// topologyKey keeps quiet about a mere preference for zones, since such manifests are meant to work on clusters without any too.
func (r *reviewer) topologyKey(rule, key string, required bool) {
	if r.labels[key] != nil || len(r.labels) == 0 {
		return
	}
	meant, found := r.labels.correctKey(key)
	switch {
	case !required && domainNoun(key) != key:
	case found:
		r.note("no node has the topologyKey %s of the %s; did you mean %s?", key, rule, meant)
	default:
		r.note("no node has the topologyKey %s of the %s", key, rule)
	}
}

func (r *reviewer) podTerm(rule string, term v1.PodAffinityTerm, required bool) {
	r.topologyKey(rule, term.TopologyKey, required)
	if term.LabelSelector == nil {
		r.note("the %s term has no labelSelector, so it matches no pod", rule)
		return
	}
	r.podSelector(rule, term)
}

func (r *reviewer) podSelector(rule string, term v1.PodAffinityTerm) {
	selector, namespace := selectorOf(term.LabelSelector), r.workload.Namespace
	if selector.Matches(r.own) && inScope(r.cluster, term, namespace, namespace) {
		return
	}
	if r.pods == nil {
		r.pods = indexPods(r.cluster)
	}
	pods := r.pods.matching(selector)
	if len(pods) == 0 {
		if meant, ok := r.pods.correctSelector(term.LabelSelector); ok && len(r.pods.matching(selectorOf(meant))) > 0 {
			r.note("the %s selects %s, which no pod has; did you mean %s?", rule, selector, selectorOf(meant))
		}
	} else if rule == "affinity" && !slices.ContainsFunc(pods, func(p *v1.Pod) bool { return inScope(r.cluster, term, namespace, p.Namespace) }) {
		r.note("%s", describeScope(term, namespace, pods[0]))
	}
}
