package profile

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

func (r *resolver) checkExtenders(path *field.Path, extenders []configv1.Extender) {
	managed := map[string]bool{}
	for i, x := range extenders {
		path := path.Index(i)
		if x.PrioritizeVerb != "" && x.Weight <= 0 {
			r.fail(field.Invalid(path.Child("weight"), x.Weight, "must be 1 or more with a prioritizeVerb"))
		}
		if x.BindVerb != "" && slices.ContainsFunc(extenders[:i], func(other configv1.Extender) bool { return other.BindVerb != "" }) {
			r.fail(field.Forbidden(path.Child("bindVerb"), "only one extender may bind"))
		}
		for j, resource := range x.ManagedResources {
			path := path.Child("managedResources").Index(j).Child("name")
			switch malformed := metav1validation.ValidateLabelName(resource.Name, path); {
			case len(malformed) > 0:
				r.fail(malformed...)
			case !kube.IsExtended(corev1.ResourceName(resource.Name)):
				r.fail(field.Invalid(path, resource.Name, "is not an extended resource, such as example.com/gpu"))
			case managed[resource.Name]:
				r.fail(field.Duplicate(path, resource.Name))
			}
			managed[resource.Name] = true
		}
	}
}

// resolveExtenders gives a profile the extenders that have a verb, with the ignorable ones last as in kube-scheduler.
func (r *resolver) resolveExtenders(path *field.Path, extenders []configv1.Extender, written *configv1.KubeSchedulerProfile, p *engine.Profile) {
	var ignorable []engine.Extender
	var ignored []string
	for _, x := range extenders {
		switch {
		case x.FilterVerb+x.PrioritizeVerb+x.PreemptVerb+x.BindVerb == "":
		case x.Ignorable:
			ignorable = append(ignorable, engine.Extender(x))
		default:
			p.Extenders = append(p.Extenders, engine.Extender(x))
		}
		for _, resource := range x.ManagedResources {
			if resource.IgnoredByScheduler {
				ignored = append(ignored, resource.Name)
			}
		}
	}
	p.Extenders = append(p.Extenders, ignorable...)
	if len(ignored) == 0 {
		return
	}
	at := slices.IndexFunc(written.PluginConfig, func(c configv1.PluginConfig) bool { return c.Name == engine.NodeResourcesFit })
	if at < 0 && !enablesAnywhere(ptr.Deref(written.Plugins, configv1.Plugins{}), engine.NodeResourcesFit) {
		r.fail(field.Required(path.Child("plugins"), "an extender's ignoredByScheduler needs "+engine.NodeResourcesFit))
	}
	if slices.ContainsFunc(p.Fit.IgnoredResources, func(name string) bool { return !slices.Contains(ignored, name) }) {
		path := path.Child("pluginConfig").Index(at).Child("args", "ignoredResources")
		r.warnings = append(r.warnings, warning{path, "has no effect: as in kube-scheduler, the extenders' ignoredByScheduler replaces it"})
	}
	p.Fit.IgnoredResources = ignored
}

func enablesAnywhere(written configv1.Plugins, name string) bool {
	return slices.Contains(multiPoint(written.MultiPoint), name) ||
		slices.ContainsFunc(extensionPoints(&written), func(e extensionPoint) bool { return lists(e.set.Enabled, name) })
}
