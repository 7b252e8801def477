// Package step reads the kubectl command lines that a plan plays, and carries them out as kubectl would.
//
// What is wrong with a step whatever the cluster holds is an error of [Parse]. What kubectl or the
// API server would refuse because of the cluster's state is a refusal in the [Result] of [Step.Run].
package step

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/mattn/go-shellwords"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/input/manifest/advice"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/text/suggest"
)

// Options are what a step takes from the command that it is part of.
type Options struct {
	// Namespace is for steps that have no -n. It is "default" if empty.
	Namespace string
	// Exists, if set, reports the objects that the cluster starts with. A manifest that is applied to
	// one of those may be partial.
	Exists func(kind *kinds.Kind, namespace, name string) bool
	// CronJob, if set, finds one that the cluster starts with, or returns nil. A plan holds none, but a Job can be made from one.
	CronJob func(namespace, name string) (*manifest.CronJob, error)
}

// A Step is a command line that has been understood. It can be run any number of times, on any cluster.
type Step struct {
	line      string
	action    action
	warnings  []string
	applies   []reference
	skipped   []manifest.Skipped
	manifests []*manifest.Object
	cronJobs  []*manifest.CronJob

	lostDomain labels.Selector
}

type action func(*session)

// A command is a line that is being parsed.
type command struct {
	ctx       context.Context
	flags     *pflag.FlagSet
	namespace string
	exists    func(kind *kinds.Kind, namespace, name string) bool
	cronJob   func(namespace, name string) (*manifest.CronJob, error)
	warnings  []string
	applies   []reference
	skipped   []manifest.Skipped
	manifests []*manifest.Object
	cronJobs  []*manifest.CronJob

	lostDomain labels.Selector
}

// Parse understands a step, and reads the files that it names.
func Parse(ctx context.Context, line string, options Options) (*Step, error) {
	c := newCommand(ctx, options)
	action, err := c.parse(line)
	if err != nil {
		return nil, fmt.Errorf("step %q: %w", line, err)
	}
	return &Step{
		line: strings.TrimSpace(line), action: action, warnings: c.warnings,
		applies: c.applies, skipped: c.skipped, manifests: c.manifests, cronJobs: c.cronJobs, lostDomain: c.lostDomain,
	}, nil
}

// ParseAll understands steps that will run one after another, and reports the mistakes in all of them.
func ParseAll(ctx context.Context, lines []string, options Options) ([]*Step, error) {
	applied, existed := map[reference]bool{}, options.Exists
	options.Exists = func(kind *kinds.Kind, namespace, name string) bool {
		return applied[reference{kind, namespace, name}] || existed != nil && existed(kind, namespace, name)
	}
	var cronJobs []*manifest.CronJob
	initialCronJob := options.CronJob
	options.CronJob = func(namespace, name string) (*manifest.CronJob, error) {
		if found := manifest.FindCronJob(cronJobs, namespace, name); found != nil || initialCronJob == nil {
			return found, nil
		}
		return initialCronJob(namespace, name)
	}
	var steps []*Step
	var mistakes []error
	for _, line := range lines {
		step, err := Parse(ctx, line, options)
		if err != nil {
			mistakes = append(mistakes, err)
			continue
		}
		steps, cronJobs = append(steps, step), append(cronJobs, step.cronJobs...)
		for _, r := range step.applies {
			applied[r] = true
		}
	}
	return steps, errors.Join(mistakes...)
}

// String returns the step as it was written.
func (s *Step) String() string { return s.line }

// LostDomain returns the selector of a step that loses nodes by their labels, or nil for any other step.
func (s *Step) LostDomain() labels.Selector { return s.lostDomain }

// Manifests returns the objects in a step's files.
func (s *Step) Manifests() []*manifest.Object { return s.manifests }

// Skipped returns what a step's files hold of kinds that berth does not read.
func (s *Step) Skipped() []manifest.Skipped { return s.skipped }

// Run carries the step out. It does not wait for the cluster to settle afterwards.
func (s *Step) Run(cluster Cluster) Result {
	run := session{Cluster: cluster, Result: Result{Warnings: slices.Clone(s.warnings)}}
	s.action(&run)
	return run.Result
}

// connectionFlags choose a cluster, and a step has only one.
var connectionFlags = []string{"context", "kubeconfig", "cluster", "user"}

func newCommand(ctx context.Context, options Options) *command {
	c := &command{ctx: ctx, exists: options.Exists, cronJob: options.CronJob, flags: pflag.NewFlagSet("", pflag.ContinueOnError)}
	c.flags.SetOutput(io.Discard)
	if options.Namespace == "" {
		options.Namespace = metav1.NamespaceDefault
	}
	c.flags.StringVarP(&c.namespace, "namespace", "n", options.Namespace, "")
	c.flags.StringP("output", "o", "", "")
	c.flags.StringP("v", "v", "", "")
	c.ignoreValues("request-timeout", "field-manager")
	c.ignoreValues(connectionFlags...)
	c.ignoreSwitches("dry-run", "validate", "record")
	c.flags.Bool("save-config", false, "")
	return c
}

func (c *command) savesConfig() bool { return c.flags.Lookup("save-config").Value.String() == "true" }

// ignoreValues accepts flags that take a value and have no bearing on the outcome.
func (c *command) ignoreValues(names ...string) {
	for _, name := range names {
		c.flags.String(name, "", "")
	}
}

// ignoreSwitches is ignoreValues for flags that may stand alone.
func (c *command) ignoreSwitches(names ...string) {
	c.ignoreValues(names...)
	for _, name := range names {
		c.flags.Lookup(name).NoOptDefVal = "true"
	}
}

func (c *command) warn(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

func (c *command) parse(line string) (action, error) {
	words, err := split(line)
	if err != nil {
		return nil, err
	}
	declare, words, err := c.findVerb(words)
	if err != nil {
		return nil, err
	}
	build := declare(c)
	c.flags.SetInterspersed(true)
	if err := c.flags.Parse(words); err != nil {
		return nil, c.flagError(err)
	}
	if dryRun := c.flags.Lookup("dry-run"); dryRun.Changed && dryRun.Value.String() != "none" {
		return nil, errors.New("a plan is a dry run already: leave out --dry-run")
	}
	if c.namespace == "" {
		c.namespace = metav1.NamespaceDefault
	}
	if problems := validation.IsDNS1123Label(c.namespace); len(problems) > 0 {
		return nil, fmt.Errorf("invalid namespace %q: %s", c.namespace, problems[0])
	}
	for _, name := range connectionFlags {
		if c.flags.Changed(name) {
			c.warn("--%s is ignored: a step acts on the planned cluster", name)
		}
	}
	return build(c.flags.Args())
}

// split reads a line as a shell would, with nothing expanded, and drops a prompt and the word kubectl.
func split(line string) ([]string, error) {
	line = strings.NewReplacer("\\\r\n", "", "\\\n", "").Replace(line)
	parser := &shellwords.Parser{}
	words, err := parser.Parse(strings.TrimPrefix(strings.TrimSpace(line), "$ "))
	if err != nil {
		return nil, errors.New("a quote is not closed, or a bracket is not quoted")
	}
	if parser.Position >= 0 {
		return nil, errors.New("a step is one command, with no pipe or redirection: quote any ; & | < or > that is part of a word")
	}
	if len(words) > 0 && (words[0] == "kubectl" || words[0] == "k") {
		words = words[1:]
	}
	for _, word := range words {
		if word == "--" { // The rest is a container's command.
			break
		}
		if advice.IsElision([]byte(word)) {
			return nil, fmt.Errorf("the %q stands for words that were left out; put them back, or remove it", word)
		}
	}
	return words, nil
}

func (c *command) flagError(err error) error {
	if errors.Is(err, pflag.ErrHelp) {
		return errors.New("a step has no --help: see berth plan --help")
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		if unknown.GetSpecifiedShortnames() != "" {
			return fmt.Errorf("berth does not play the flag -%s", unknown.GetSpecifiedName())
		}
		var names []string
		c.flags.VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
		name := "--" + unknown.GetSpecifiedName()
		return fmt.Errorf("berth does not play the flag %s%s", name, suggest.InParentheses(name, names))
	}
	return err
}
