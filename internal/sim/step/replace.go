package step

import (
	"cmp"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

const replaced = "replaced"

type replaceOptions struct {
	objects    []*manifest.Object
	saveConfig bool
	deletion   deleteOptions
}

func replaceVerb(c *command) func([]string) (action, error) {
	var r replaceOptions
	var files fileFlags
	files.declare(c)
	force := c.flags.Bool("force", false, "")
	grace := c.flags.Int64("grace-period", -1, "")
	cascade := c.cascadeFlag()
	timeout := c.flags.Duration("timeout", 0, "")
	// With --force, kubectl waits for the deletion whatever this says.
	c.ignoreSwitches("wait")
	return func(args []string) (_ action, err error) {
		switch {
		case *grace >= 0 && !*force:
			return nil, errors.New("--grace-period must have --force specified")
		case *timeout != 0 && !*force:
			return nil, errors.New("--timeout must have --force specified")
		case *grace == 0:
			// Unlike that of delete, this --force never skips the wait for a pod's kubelet.
			*grace = 1
		}
		if r.deletion.options.PropagationPolicy, err = parseCascade(*cascade); err != nil {
			return nil, err
		}
		r.deletion.options.GracePeriodSeconds = gracePeriod(*grace)
		r.deletion.timer.limit = cmp.Or(*timeout, 5*time.Minute)
		r.saveConfig = c.savesConfig()
		r.objects, err = files.readWhole(c, "replace", args, labels.Everything())
		return choose(*force, r.recreate, r.overwrite), err
	}
}

// recreate deletes all the objects, and creates them once the last has gone.
func (r replaceOptions) recreate(s *session) {
	var found []kinds.Object
	for _, o := range r.objects {
		if live, exists := find(s, o); exists {
			found = append(found, live)
		}
	}
	deleted := r.deletion.removeAll(s, found)
	if len(s.Refusals) == 0 {
		r.deletion.await(s, deleted)
	}
	if len(s.Refusals) > 0 {
		return
	}
	for _, o := range r.objects {
		s.createFrom(o, replaced, r.saveConfig)
	}
}

// overwrite sends each manifest as the whole of its object, so that what it lacks is removed or set to its default.
func (r replaceOptions) overwrite(s *session) {
	for _, o := range r.objects {
		_, err := r.put(s, o)
		s.report(o.Object, replaced, err)
	}
}

func (r replaceOptions) put(cluster Cluster, o *manifest.Object) (done string, err error) {
	live, exists := find(cluster, o)
	if !exists {
		return "", apierrors.NewNotFound(o.Kind.GroupVersionResource().GroupResource(), o.Object.GetName())
	}
	obj, err := toSend(o, r.saveConfig)
	if err != nil {
		return "", err
	}
	// A controller puts its finalizer back at once.
	obj.SetFinalizers(choose(len(obj.GetFinalizers()) > 0, obj.GetFinalizers(), live.GetFinalizers()))
	switch live.(type) {
	case *v1.Namespace, *v1.Service:
		keepAssignedFields(live, obj)
	}
	return outcome(update(cluster, live, obj))
}
