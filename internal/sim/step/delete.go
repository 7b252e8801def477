package step

import (
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

var propagations = map[string]metav1.DeletionPropagation{
	"background": metav1.DeletePropagationBackground, "true": metav1.DeletePropagationBackground,
	"foreground": metav1.DeletePropagationForeground,
	"orphan":     metav1.DeletePropagationOrphan, "false": metav1.DeletePropagationOrphan,
}

type deleteOptions struct {
	targets              *targets
	options              metav1.DeleteOptions
	ignoreNotFound, wait bool
	timer                timer
}

func deleteVerb(c *command) func([]string) (action, error) {
	var d deleteOptions
	chosen := c.targetFlags().withSelector().withAll().withFiles().withQueries()
	grace := c.flags.Int64("grace-period", -1, "")
	force := c.flags.Bool("force", false, "")
	now := c.flags.Bool("now", false, "")
	cascade := c.cascadeFlag()
	c.flags.BoolVar(&d.ignoreNotFound, "ignore-not-found", false, "")
	c.flags.BoolVar(&d.wait, "wait", true, "")
	c.flags.DurationVar(&d.timer.limit, "timeout", 0, "")
	return func(args []string) (_ action, err error) {
		if d.options.PropagationPolicy, err = parseCascade(*cascade); err != nil {
			return nil, err
		}
		switch {
		case *now && *grace != -1:
			return nil, errors.New("--now and --grace-period cannot be specified together")
		case *force && (*grace > 0 || *now):
			return nil, errors.New("--force and --grace-period greater than 0 cannot be specified together")
		case *force:
			*grace = 0
		case *now || *grace == 0:
			// Only --force deletes a pod without waiting for its kubelet.
			*grace = 1
		}
		d.options.GracePeriodSeconds = gracePeriod(*grace)
		d.targets, err = chosen.parse(args)
		return d.run, err
	}
}

func (c *command) cascadeFlag() *string {
	cascade := c.flags.String("cascade", "background", "")
	c.flags.Lookup("cascade").NoOptDefVal = "background"
	return cascade
}

func parseCascade(cascade string) (*metav1.DeletionPropagation, error) {
	propagation, known := propagations[cascade]
	if !known {
		return nil, fmt.Errorf(`invalid cascade value (%s). Must be "background", "foreground", or "orphan"`, cascade)
	}
	return &propagation, nil
}

// gracePeriod turns kubectl's negative number into "the pod's own".
func gracePeriod(seconds int64) *int64 {
	if seconds < 0 {
		return nil
	}
	// Far beyond any plan, and within what a time.Duration holds.
	const century = 100 * 365 * 24 * 3600
	return new(min(seconds, century))
}

func (d deleteOptions) run(s *session) {
	// kubectl is quicker than the garbage collector, so it finds an object even if its owner is deleted first.
	found, missing := d.targets.find(s)
	if !d.ignoreNotFound {
		s.Refusals = append(s.Refusals, missing...)
	}
	if len(d.targets.kinds) > 0 && len(found) == 0 {
		s.print("No resources found")
	}
	if deleted := d.removeAll(s, found); d.wait && !d.forced() {
		d.await(s, deleted)
	}
}

func (d deleteOptions) forced() bool {
	return d.options.GracePeriodSeconds != nil && *d.options.GracePeriodSeconds == 0
}

func (d deleteOptions) removeAll(s *session, objects []kinds.Object) (deleted []kinds.Object) {
	for _, obj := range objects {
		if err := d.remove(s, obj); err != nil {
			s.refuse(err)
			continue
		}
		deleted = append(deleted, obj)
		s.print("%s %q %s%s", qualified(kinds.Of(obj)), obj.GetName(), choose(d.forced(), "force deleted", "deleted"),
			choose(obj.GetNamespace() == "", "", " from "+obj.GetNamespace()+" namespace"))
	}
	return deleted
}

func (d deleteOptions) await(s *session, deleted []kinds.Object) {
	for _, obj := range s.awaitDeletion(deleted, &d.timer) {
		s.refuse(stillThere(obj, &d.timer))
	}
}

func (d deleteOptions) remove(s *session, obj kinds.Object) error {
	name := obj.GetName()
	_, isSystemClass := kube.SystemPriority(name)
	switch {
	case kinds.Of(obj) == kinds.Namespace && (name == metav1.NamespaceDefault || name == metav1.NamespaceSystem || name == metav1.NamespacePublic):
		return fmt.Errorf("namespaces %q is forbidden: this namespace may not be deleted", name)
	case kinds.Of(obj) == kinds.PriorityClass && isSystemClass:
		return fmt.Errorf("priorityclasses.scheduling.k8s.io %q is forbidden: this is a system priority class and cannot be deleted", name)
	}
	if now, exists := s.current(obj); exists {
		return s.Delete(now, d.options)
	}
	return nil
}

func stillThere(obj kinds.Object, t *timer) error {
	return fmt.Errorf("%s %q stays Terminating: %s", qualified(kinds.Of(obj)), obj.GetName(), t.outcome())
}
