package step

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/text/printable"
)

var errNoImage = errors.New(`required flag(s) "image" not set`)

func createDeploymentVerb(c *command) func([]string) (action, error) {
	images := c.flags.StringSlice("image", nil, "")
	replicas := c.flags.Int32P("replicas", "r", 1, "")
	port := c.flags.Int32("port", -1, "")
	return func(args []string) (action, error) {
		name, command, err := c.nameAndCommand(args)
		switch {
		case err != nil:
			return nil, err
		case len(*images) == 0:
			return nil, errNoImage
		case len(*images) > 1 && len(command) > 0:
			return nil, errors.New("cannot specify multiple --image options and command")
		}
		d := newObject[*appsv1.Deployment](c, name)
		d.Labels, d.Spec.Template.Labels = labels.Set{"app": name}, labels.Set{"app": name}
		d.Spec.Replicas, d.Spec.Selector = replicas, &metav1.LabelSelector{MatchLabels: labels.Set{"app": name}}
		spec := &d.Spec.Template.Spec
		for _, image := range *images {
			spec.Containers = append(spec.Containers, v1.Container{Name: containerNameFor(image), Image: image, Command: command})
		}
		if *port >= 0 {
			spec.Containers[0].Ports = []v1.ContainerPort{{ContainerPort: *port}}
		}
		return c.generate(d)
	}
}

// containerNameFor is an image's name without its registry, tag and digest. Where that has a dot or an underscore,
// kubectl also appends random letters, which no later step could know.
func containerNameFor(image string) string {
	name := path.Base(image)
	if end := strings.IndexAny(name, ":@"); end >= 0 {
		name = name[:end]
	}
	return strings.NewReplacer("_", "-", ".", "-").Replace(name)
}

func createJobVerb(c *command) func([]string) (action, error) {
	image, from := c.flags.String("image", "", ""), c.flags.String("from", "", "")
	return func(args []string) (action, error) {
		name, command, err := c.nameAndCommand(args)
		switch {
		case err != nil:
			return nil, err
		case (*image == "") == (*from == ""):
			return nil, errors.New("either --image or --from must be specified")
		case *from != "" && len(command) > 0:
			return nil, errors.New("cannot specify --from and command")
		}
		job := newObject[*batchv1.Job](c, name)
		if *image != "" {
			job.Spec.Template.Spec = v1.PodSpec{
				Containers: []v1.Container{{Name: name, Image: *image, Command: command}}, RestartPolicy: v1.RestartPolicyNever,
			}
			return c.generate(job)
		}
		template, err := c.jobTemplate(*from)
		if err != nil {
			return nil, err
		}
		// kubectl also makes the CronJob its owner, but a plan holds no CronJob.
		job.Annotations = labels.Merge(labels.Set{"cronjob.kubernetes.io/instantiate": "manual"}, template.Annotations)
		job.Labels, job.Spec = template.Labels, template.Spec
		return c.generate(job)
	}
}

// jobTemplate finds the template of cronjob/NAME. A missing one is no refusal, since a dump may lack what its cluster has.
func (c *command) jobTemplate(from string) (*batchv1.JobTemplateSpec, error) {
	kind, name, _ := strings.Cut(from, "/")
	word, _, _ := strings.Cut(strings.ToLower(kind), ".")
	if !slices.Contains([]string{"cronjob", "cronjobs", "cj"}, word) || name == "" || strings.Contains(name, "/") {
		return nil, fmt.Errorf("--from takes cronjob/NAME, not %q", from)
	}
	var cronJob *manifest.CronJob
	if c.cronJob != nil {
		var err error
		if cronJob, err = c.cronJob(c.namespace, name); err != nil {
			return nil, err
		}
	}
	if cronJob == nil {
		return nil, fmt.Errorf("cronjobs.batch %q not found in the input; add its manifest with -f, or what this prints: %s",
			name, printable.Command("kubectl", "get", "cronjob", name, "-n", c.namespace, "-o", "yaml"))
	}
	return cronJob.JobTemplate()
}
