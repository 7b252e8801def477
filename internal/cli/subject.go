package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

// parseSubject reads NAME, KIND/NAME, KIND NAME, NAMESPACE/POD as a plan prints it, or NAMESPACE/KIND/NAME. What is not given stays empty.
func parseSubject(args []string) (kube.Ref, error) {
	text := strings.Join(args, "/")
	first, name, qualified := strings.Cut(text, "/")
	if first != "" && len(args) == 1 && strings.Count(name, "/") == 1 {
		if ref, err := parseSubject([]string{name}); err == nil && ref.Namespace == "" {
			ref.Namespace = first
			return ref, nil
		}
	}
	kind := kinds.Lookup(first)
	switch {
	case len(args) == 0:
		return kube.Ref{}, nil
	case first == "" || qualified && (name == "" || strings.Contains(name, "/")):
		return kube.Ref{}, fmt.Errorf("%q is not one POD or KIND/NAME", strings.Join(args, " "))
	case !qualified:
		return kube.Ref{Name: first}, nil
	case kind == kinds.Pod || kind != nil && kind.IsWorkload():
		return kube.Ref{Kind: kind.Name, Name: name}, nil
	case kind != nil:
		return kube.Ref{}, fmt.Errorf("%q is not a pod or a kind of workload, such as deployment, statefulset, daemonset or job", first)
	case len(args) > 1 || first != strings.ToLower(first) || strings.Contains(first, "."):
		return kube.Ref{Kind: first, Name: name}, nil // An operator's kind, which only owner references name.
	}
	return kube.Ref{Kind: kinds.Pod.Name, Namespace: first, Name: name}, nil
}

// readingsOf returns what a subject may mean. The first word of rollout/web is a namespace, or else an operator's kind.
func readingsOf(subject kube.Ref, namespace string) []kube.Ref {
	if subject.Namespace != "" && subject.Kind != kinds.Pod.Name {
		return []kube.Ref{subject}
	}
	own := kube.Ref{Kind: cmp.Or(subject.Namespace, subject.Kind), Namespace: namespace, Name: subject.Name}
	if subject.Namespace != "" {
		return []kube.Ref{subject, own}
	}
	return []kube.Ref{own}
}

// resolve returns what a subject names in the cluster that has been played, or else its likeliest reading.
func (s *simulation) resolve(subject kube.Ref) kube.Ref {
	readings := readingsOf(subject, s.namespace)
	for _, ref := range readings {
		if _, found := s.cluster.Workload(ref); found || ref.Kind == "" {
			return ref
		}
		if kinds.Named(ref.Kind) != nil {
			continue
		}
		// An operator's object may own several workloads, and the one that is stuck says most.
		named := slices.DeleteFunc(s.cluster.Workloads(), func(w sim.Workload) bool { return !ref.Names(w.Ref, w.Object) })
		for _, telling := range []func(sim.Workload) bool{s.isStuck, func(w sim.Workload) bool { return w.Running > 0 }} {
			if i := slices.IndexFunc(named, telling); i >= 0 {
				return named[i].Ref
			}
		}
		if len(named) > 0 {
			return named[len(named)-1].Ref
		}
	}
	if s.cluster.Get(kinds.Namespace, "", subject.Namespace) == nil {
		return readings[len(readings)-1]
	}
	return readings[0]
}

func (s *simulation) isStuck(w sim.Workload) bool {
	return w.Waiting > 0 || len(s.cluster.FindingsOf(w)) > 0
}
