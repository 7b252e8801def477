package engine

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// A nodeSelector matches the nodes that match any of its terms.
type nodeSelector struct {
	terms []nodeTerm
}

// A nodeTerm matches the nodes that meet all of its requirements.
type nodeTerm struct {
	labels, fields []corev1.NodeSelectorRequirement
	// matchesNothing marks a term that was written empty or does not parse.
	matchesNothing bool
}

func compileNodeSelector(s *corev1.NodeSelector) *nodeSelector {
	if s == nil {
		return nil
	}
	compiled := &nodeSelector{}
	for _, term := range s.NodeSelectorTerms {
		compiled.terms = append(compiled.terms, compileNodeTerm(term))
	}
	return compiled
}

func compileNodeTerm(term corev1.NodeSelectorTerm) nodeTerm {
	_, err := nodeaffinity.NewNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}})
	return nodeTerm{
		labels:         term.MatchExpressions,
		fields:         term.MatchFields,
		matchesNothing: err != nil || len(term.MatchExpressions)+len(term.MatchFields) == 0,
	}
}

// ignoreFields makes each term take its matchFields as met.
func (s *nodeSelector) ignoreFields() {
	for i := range s.terms {
		s.terms[i].fields = nil
	}
}

// allows reports whether the node's object matches. A nil selector allows every node.
func (s *nodeSelector) allows(n *node) bool {
	if s == nil {
		return true
	}
	for i := range s.terms {
		if s.terms[i].matches(n) {
			return true
		}
	}
	return false
}

func (term *nodeTerm) matches(n *node) bool {
	if term.matchesNothing {
		return false
	}
	for i := range term.labels {
		if !labelsMeet(n.obj.Labels, &term.labels[i]) {
			return false
		}
	}
	return !slices.ContainsFunc(term.fields, func(r corev1.NodeSelectorRequirement) bool { return !nameMeets(n.obj.Name, &r) })
}

// labelsMeet is keepLabelled for one node.
func labelsMeet(labels map[string]string, r *corev1.NodeSelectorRequirement) bool {
	value, labelled := labels[r.Key]
	switch r.Operator {
	case corev1.NodeSelectorOpExists:
		return labelled
	case corev1.NodeSelectorOpDoesNotExist:
		return !labelled
	case corev1.NodeSelectorOpIn:
		return labelled && slices.Contains(r.Values, value)
	case corev1.NodeSelectorOpNotIn:
		return !labelled || !slices.Contains(r.Values, value)
	}
	number, err := strconv.ParseInt(value, 10, 64)
	bound, _ := strconv.ParseInt(r.Values[0], 10, 64)
	return err == nil && (r.Operator == corev1.NodeSelectorOpGt && number > bound || r.Operator == corev1.NodeSelectorOpLt && number < bound)
}

// nameMeets is keepNamed for one node.
func nameMeets(name string, r *corev1.NodeSelectorRequirement) bool {
	named := r.Key == metav1.ObjectNameField && r.Values[0] == name
	return named == (r.Operator == corev1.NodeSelectorOpIn)
}

func (l *layout) matching(s *nodeSelector) nodeset.Set {
	nodes := l.none()
	for i := range s.terms {
		nodes.Or(l.matchingTerm(&s.terms[i]))
	}
	return nodes
}

func (l *layout) matchingTerm(term *nodeTerm) nodeset.Set {
	if l.noCaches {
		return l.where(term.matches)
	}
	if term.matchesNothing {
		return l.none()
	}
	nodes := l.all.Clone()
	for i := range term.labels {
		l.keepLabelled(nodes, &term.labels[i])
	}
	for i := range term.fields {
		l.keepNamed(nodes, &term.fields[i])
	}
	return nodes
}

// keepLabelled narrows the set to the nodes whose labels meet a valid requirement.
func (l *layout) keepLabelled(nodes nodeset.Set, r *corev1.NodeSelectorRequirement) {
	t, found := l.topology(r.Key), l.scratch
	clear(found)
	switch r.Operator {
	case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
		found = t.labelled
	case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
		for _, value := range r.Values {
			if d, ok := t.byValue[value]; ok {
				t.domains[d].addTo(found)
			}
		}
	case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
		bound, _ := strconv.ParseInt(r.Values[0], 10, 64)
		for d := range t.domains {
			value, err := strconv.ParseInt(t.domains[d].value, 10, 64)
			if err == nil && value != bound && (value > bound) == (r.Operator == corev1.NodeSelectorOpGt) {
				t.domains[d].addTo(found)
			}
		}
	}
	keepOrDrop(nodes, found, r.Operator)
}

// keepNamed narrows the set to the nodes whose name meets a valid requirement.
func (l *layout) keepNamed(nodes nodeset.Set, r *corev1.NodeSelectorRequirement) {
	clear(l.scratch)
	if n := l.find(r.Values[0]); n != nil && r.Key == metav1.ObjectNameField {
		l.scratch.Add(n.index)
	}
	keepOrDrop(nodes, l.scratch, r.Operator)
}

func keepOrDrop(nodes, found nodeset.Set, op corev1.NodeSelectorOperator) {
	if op == corev1.NodeSelectorOpNotIn || op == corev1.NodeSelectorOpDoesNotExist {
		nodes.AndNot(found)
	} else {
		nodes.And(found)
	}
}

func isIn(key string, values ...string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
}

// labelSelectorTerm returns the term that matches the same nodes as the label selector.
func labelSelectorTerm(s *metav1.LabelSelector) nodeTerm {
	if _, err := metav1.LabelSelectorAsSelector(s); s == nil || err != nil {
		return nodeTerm{matchesNothing: true}
	}
	var term nodeTerm
	for key, value := range s.MatchLabels {
		term.labels = append(term.labels, isIn(key, value))
	}
	for _, r := range s.MatchExpressions {
		term.labels = append(term.labels, corev1.NodeSelectorRequirement{Key: r.Key, Operator: corev1.NodeSelectorOperator(r.Operator), Values: r.Values})
	}
	return term
}

// DescribeRequirement words what a node selector asks for.
func DescribeRequirement(r *corev1.NodeSelectorRequirement) string {
	one, values := len(r.Values) == 1, strings.Join(r.Values, ", ")
	switch op := r.Operator; {
	case op == corev1.NodeSelectorOpExists:
		return "the label " + r.Key
	case op == corev1.NodeSelectorOpDoesNotExist:
		return "no label " + r.Key
	case op == corev1.NodeSelectorOpGt:
		return r.Key + " > " + values
	case op == corev1.NodeSelectorOpLt:
		return r.Key + " < " + values
	case op == corev1.NodeSelectorOpIn && one:
		return r.Key + "=" + values
	case op == corev1.NodeSelectorOpIn:
		return r.Key + " in (" + values + ")"
	case one:
		return r.Key + "!=" + values
	default:
		return r.Key + " not in (" + values + ")"
	}
}
