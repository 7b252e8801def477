// Package profile turns a KubeSchedulerConfiguration into the engine's settings.
// What berth cannot honour is refused by name, never ignored.
package profile

import (
	"errors"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

const kind = "KubeSchedulerConfiguration"

// A Config is a KubeSchedulerConfiguration, checked and resolved.
type Config struct {
	Profiles []engine.Profile
	// Source is the file as it was written, without defaults.
	Source *configv1.KubeSchedulerConfiguration
	// Warnings name the settings that make no difference to berth.
	Warnings []string
}

// Defaults returns the default profile under each of the names.
func Defaults(schedulerNames ...string) []engine.Profile {
	profiles := make([]engine.Profile, len(schedulerNames))
	for i, name := range schedulerNames {
		profiles[i] = engine.DefaultProfile(name)
	}
	return profiles
}

// Load reads a configuration file, in YAML or JSON.
func Load(path string) (*Config, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse reads a configuration. Its error has a line for each mistake, which starts with name.
func Parse(name string, data []byte) (*Config, error) {
	doc, err := newDocument(name, data)
	if err != nil {
		return nil, err
	}
	config := &Config{Source: &configv1.KubeSchedulerConfiguration{}}
	r := &resolver{}
	if r.decode(nil, doc.json, config.Source) {
		r.resolve(config)
	}
	var errs []error
	for _, err := range r.errs {
		errs = append(errs, errors.New(doc.locate(err.Field, err.ErrorBody())))
	}
	if errs != nil {
		return nil, errors.Join(errs...)
	}
	for _, w := range r.warnings {
		config.Warnings = append(config.Warnings, doc.locate(w.path.String(), w.text))
	}
	return config, nil
}

// A resolver gathers every mistake, so that one run reports them all.
type resolver struct {
	errs     field.ErrorList
	warnings []warning
}

type warning struct {
	path *field.Path
	text string
}

func (r *resolver) fail(errs ...*field.Error) { r.errs = append(r.errs, errs...) }

func (r *resolver) within(path *field.Path, value, least, most int64) {
	if value < least || value > most {
		r.fail(field.Invalid(path, value, fmt.Sprintf("must be from %d to %d", least, most)))
	}
}

func (r *resolver) resolve(config *Config) {
	source := config.Source
	if want := configv1.SchemeGroupVersion.String(); source.APIVersion != want {
		r.fail(field.NotSupported(field.NewPath("apiVersion"), source.APIVersion, []string{want}))
	}
	if source.Kind != kind {
		r.fail(field.NotSupported(field.NewPath("kind"), source.Kind, []string{kind}))
	}
	r.checkExtenders(field.NewPath("extenders"), source.Extenders)
	r.checkSampling(field.NewPath("percentageOfNodesToScore"), source.PercentageOfNodesToScore)
	const day = 24 * 60 * 60
	firstBackOff := ptr.Deref(source.PodInitialBackoffSeconds, 1)
	r.within(field.NewPath("podInitialBackoffSeconds"), firstBackOff, 1, day)
	r.within(field.NewPath("podMaxBackoffSeconds"), ptr.Deref(source.PodMaxBackoffSeconds, 10), firstBackOff, day)

	profiles := source.Profiles
	if len(profiles) == 0 {
		profiles = []configv1.KubeSchedulerProfile{{}}
	}
	named := map[string]bool{}
	for i, written := range profiles {
		path, name := field.NewPath("profiles").Index(i), ptr.Deref(written.SchedulerName, "")
		if written.SchedulerName == nil && len(profiles) == 1 {
			name = corev1.DefaultSchedulerName
		}
		if name == "" {
			r.fail(field.Required(path.Child("schedulerName"), "each of several profiles needs a name"))
		} else if named[name] {
			r.fail(field.Duplicate(path.Child("schedulerName"), name))
		}
		named[name] = true
		r.checkSampling(path.Child("percentageOfNodesToScore"), written.PercentageOfNodesToScore)
		p := engine.DefaultProfile(name)
		r.resolvePlugins(path.Child("plugins"), ptr.Deref(written.Plugins, configv1.Plugins{}), &p)
		r.resolveArgs(path.Child("pluginConfig"), written.PluginConfig, &p)
		r.resolveExtenders(path, source.Extenders, &written, &p)
		config.Profiles = append(config.Profiles, p)
	}
}

func (r *resolver) checkSampling(path *field.Path, percentage *int32) {
	if percentage == nil {
		return
	}
	r.within(path, int64(*percentage), 0, 100)
	if *percentage > 0 && *percentage < 100 {
		r.warnings = append(r.warnings, warning{path, "has no effect: berth scores every node"})
	}
}
