package step

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

type runOptions struct {
	image, pullPolicy, restart  string
	labels                      string
	annotations, env            []string
	port                        int32
	command, privileged, expose bool
	overrides, overrideType     string
}

// imageReference is [REGISTRY[:PORT]/]PATH[:TAG][@DIGEST]. Only kubectl run checks it; the server takes any text.
var imageReference = regexp.MustCompile(`^(([a-zA-Z0-9.-]+|\[[a-fA-F0-9:]+\])(:\d+)?/)?[a-z0-9]+((\.|__?|-+|/)[a-z0-9]+)*(:\w[\w.-]{0,127})?(@[A-Za-z][\w+.-]*:[[:xdigit:]]{32,})?$`)

func runVerb(c *command) func([]string) (action, error) {
	var r runOptions
	c.flags.StringVar(&r.image, "image", "", "")
	c.flags.StringVar(&r.pullPolicy, "image-pull-policy", "", "")
	c.flags.StringVar(&r.restart, "restart", string(v1.RestartPolicyAlways), "")
	c.flags.StringVarP(&r.labels, "labels", "l", "", "")
	c.flags.StringArrayVar(&r.annotations, "annotations", nil, "")
	c.flags.StringArrayVar(&r.env, "env", nil, "")
	c.flags.Int32Var(&r.port, "port", 0, "")
	c.flags.BoolVar(&r.command, "command", false, "")
	c.flags.BoolVar(&r.privileged, "privileged", false, "")
	c.flags.BoolVar(&r.expose, "expose", false, "")
	c.flags.StringVar(&r.overrides, "overrides", "", "")
	c.flags.StringVar(&r.overrideType, "override-type", "merge", "")
	c.flags.BoolP("quiet", "q", false, "")
	var attaches bool
	c.flags.BoolVarP(&attaches, "stdin", "i", false, "")
	c.flags.BoolVarP(&attaches, "tty", "t", false, "")
	c.flags.BoolVar(&attaches, "attach", false, "")
	c.flags.BoolVar(&attaches, "rm", false, "")
	return func(args []string) (action, error) {
		switch {
		case len(args) == 0 || c.flags.ArgsLenAtDash() == 0:
			return nil, errors.New("NAME is required for run")
		case r.image == "":
			return nil, errNoImage
		case !imageReference.MatchString(r.image):
			return nil, fmt.Errorf("invalid image name %q: invalid reference format", r.image)
		case attaches:
			return nil, errors.New("no container runs in a plan, so there is nothing to attach to: leave out -i, -t, --attach and --rm")
		case r.expose && r.port == 0:
			return nil, errors.New("--port must be set when exposing a service")
		}
		pod := newObject[*v1.Pod](c, args[0])
		if err := r.fill(pod, args[1:]); err != nil {
			return nil, err
		}
		overridden, err := r.override(pod)
		if err != nil {
			return nil, fmt.Errorf("--overrides: %w", err)
		}
		if !r.expose {
			return c.generate(overridden)
		}
		service := newObject[*v1.Service](c, pod.Name)
		service.Spec = v1.ServiceSpec{Selector: pod.Labels, Ports: []v1.ServicePort{{Port: r.port, TargetPort: intstr.FromInt32(r.port)}}}
		return c.generate(overridden, service)
	}
}

func (r *runOptions) fill(pod *v1.Pod, args []string) (err error) {
	pod.Labels = labels.Set{"run": pod.Name}
	if r.labels != "" {
		if pod.Labels, err = parsePairs("labels", strings.Split(r.labels, ",")); err != nil {
			return err
		}
	}
	if pod.Annotations, err = parsePairs("annotations", r.annotations); err != nil {
		return err
	}
	container := v1.Container{Name: pod.Name, Image: r.image, ImagePullPolicy: v1.PullPolicy(r.pullPolicy)}
	*choose(r.command, &container.Command, &container.Args) = args
	for _, variable := range r.env {
		name, value, ok := strings.Cut(variable, "=")
		if !ok || name == "" {
			return fmt.Errorf("--env takes NAME=VALUE, not %q", variable)
		}
		container.Env = append(container.Env, v1.EnvVar{Name: name, Value: value})
	}
	if r.port != 0 {
		container.Ports = []v1.ContainerPort{{ContainerPort: r.port}}
	}
	if r.privileged {
		container.SecurityContext = &v1.SecurityContext{Privileged: new(true)}
	}
	pod.Spec = v1.PodSpec{Containers: []v1.Container{container}, RestartPolicy: v1.RestartPolicy(r.restart), DNSPolicy: v1.DNSClusterFirst}
	return nil
}

func parsePairs(flag string, pairs []string) (map[string]string, error) {
	parsed := map[string]string{}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("--%s takes KEY=VALUE, not %q", flag, pair)
		}
		parsed[key] = value
	}
	return parsed, nil
}

func (r *runOptions) override(pod *v1.Pod) (kinds.Object, error) {
	if r.overrides == "" {
		return pod, nil
	}
	body, err := patchBody(r.overrides, "")
	if err != nil {
		return nil, err
	}
	patch, err := newPatcher("--override-type", r.overrideType, body, []*kinds.Kind{kinds.Pod})
	if err != nil {
		return nil, err
	}
	return transform(pod, func(current []byte) ([]byte, error) { return patch(kinds.Pod, current) })
}
