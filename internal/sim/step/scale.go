package step

import (
	"errors"
	"fmt"

	"github.com/berth-sched/berth/internal/kube/autoscale"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/validation"
)

func scaleVerb(c *command) func([]string) (action, error) {
	chosen := c.targetFlags().withSelector().withAll().withFiles()
	replicas := c.flags.Int64("replicas", -1, "")
	expected := c.flags.Int32("current-replicas", -1, "")
	c.ignoreValues("timeout")
	scale := func(obj kinds.Object) (string, error) {
		count := kinds.SpecOf(obj).Replicas
		if *expected >= 0 && *count != nil && **count != *expected {
			return "", fmt.Errorf("%s/%s: Expected replicas to be %d, was %d", qualified(kinds.Of(obj)), obj.GetName(), *expected, **count)
		}
		*count = new(int32(*replicas))
		return "scaled", nil
	}
	return func(args []string) (action, error) {
		if *replicas < 0 {
			return nil, errors.New("the --replicas=COUNT flag is required, and COUNT must be greater than or equal to 0")
		}
		if *replicas > validation.MaxReplicas {
			return nil, fmt.Errorf("--replicas=%d is past berth's limit of %d pods for one workload", *replicas, validation.MaxReplicas)
		}
		t, err := chosen.parse(args, autoscale.Scalable...)
		return func(s *session) {
			if s.each(t, func(live kinds.Object) { edit(s, live, scale) }) == 0 && len(s.Refusals) == 0 {
				s.refuse(errors.New("no objects passed to scale"))
			}
		}, err
	}
}
