package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-sched/berth/internal/input/manifest/decode"
	"github.com/berth-sched/berth/internal/kube/defaults"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/validation"
)

// object identifies, decodes and validates one object.
func (p *parser) object(head header, text []byte, source Source) entry {
	if head.Kind == "Kustomization" && (head.APIVersion == "" || head.Group() == "kustomize.config.k8s.io") {
		p.warnings = append(p.warnings, warning{Error: Error{Source: source, Err: errors.New("-f does not build a kustomization; pass its folder to -k")}})
		return entry{skipped: Skipped{Kind: head.Kind, Count: 1}}
	}
	if kind := kinds.Named(head.Kind); isEarlierDeviceVersion(head, kind) {
		return p.earlierDeviceVersion(head, kind, text, source)
	}
	if isOtherAutoscalerVersion(head) {
		return p.otherAutoscalerVersion(head, text, source)
	}
	kind, mistake := identify(head)
	switch {
	case mistake != nil:
		return entry{errs: Errors{{
			Source: source.at(text, offsetOf(text, mistake.Field, "")), Field: mistake.Field, Err: mistake.Err,
			Object: describe(cmp.Or(head.Kind, "object"), head.namespace, head.name),
		}}}
	case kind == nil:
		return p.unread(head, text, source)
	}

	o := &Object{Kind: kind, Source: source, Fact: head.isFact(kind), JSON: text}
	var problems []decode.Problem
	o.Object, problems = p.decoder.Decode(text, kind, o.Fact)
	p.normalise(o, head)
	e := entry{object: o}
	for _, problem := range problems {
		err := Error{source.at(text, problem.Offset), o.String(), problem.Field, problem.Err}
		if problem.Warning {
			p.warnings = append(p.warnings, warning{err, problem.Topic})
		} else {
			e.errs = append(e.errs, &err)
		}
	}
	if o.Fact {
		defaults.Set(o.Object)
		e.errs = append(e.errs, o.locate(checkFact(o))...)
		o.JSON = nil
	} else {
		o.JSON = bytes.Clone(text)
		e.validate()
	}
	return e
}

func (p *parser) normalise(o *Object, head header) {
	*o.Object.GetObjectKind().(*metav1.TypeMeta) = metav1.TypeMeta{APIVersion: o.Kind.APIVersion, Kind: o.Kind.Name}
	if !o.Kind.Namespaced {
		o.Object.SetNamespace("")
	} else if o.Object.GetNamespace() == "" {
		o.Object.SetNamespace(p.namespace)
	}
	// An empty selector selects no pod in policy/v1beta1, and every pod in policy/v1.
	if budget, ok := o.Object.(*policyv1.PodDisruptionBudget); ok && head.APIVersion == "policy/v1beta1" && budget.Spec.Selector.Size() == 0 {
		budget.Spec.Selector = nil
	}
}

// checkFact checks an object from a cluster, which has validated it, only for a name and for berth's limits.
func checkFact(o *Object) field.ErrorList {
	list := validation.CheckLimits(o.Object)
	if o.Object.GetName() == "" {
		list = append(list, field.Required(field.NewPath("metadata", "name"), ""))
	}
	return list
}

// validate adds what an API server would say of an applied object. It leaves out what merely follows from
// a field that could not be decoded.
func (e *entry) validate() {
	defaulted := defaults.Copy(e.object.Object)
	defaults.Set(defaulted)
	list := slices.DeleteFunc(validation.Validate(defaulted), func(err *field.Error) bool {
		return slices.ContainsFunc(e.errs, func(cause *Error) bool {
			parent := cause.Field[:max(strings.LastIndexByte(cause.Field, '.'), 0)]
			return strings.HasPrefix(err.Field, cause.Field) || err.Type == field.ErrorTypeRequired && strings.HasPrefix(err.Field, parent)
		})
	})
	if slices.ContainsFunc(list, func(err *field.Error) bool { return err.Type == field.ErrorTypeRequired }) {
		e.incomplete = e.object.locate(list)
	} else {
		e.errs = append(e.errs, e.object.locate(list)...)
	}
}
