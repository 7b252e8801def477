package step

import (
	"cmp"
	"errors"
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube/autoscale"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/validation"
)

func autoscaleVerb(c *command) func([]string) (action, error) {
	chosen := c.targetFlags().withFiles()
	least, most := c.flags.Int32("min", -1, ""), c.flags.Int32("max", -1, "")
	name := c.flags.String("name", "", "")
	c.ignoreValues("cpu-percent", "cpu", "memory")
	return func(args []string) (action, error) {
		switch {
		case *most < 1:
			return nil, errors.New("--max=MAXPODS is required and must be at least 1")
		case *most < *least:
			return nil, fmt.Errorf("--max=MAXPODS must be larger or equal to --min=MINPODS, max: %d, min: %d", *most, *least)
		case *least > validation.MaxReplicas:
			return nil, fmt.Errorf("--min=%d is past berth's limit of %d pods for one workload", *least, validation.MaxReplicas)
		}
		t, err := chosen.parse(args, autoscale.Scalable...)
		return func(s *session) {
			s.each(t, func(workload kinds.Object) {
				kind, a := kinds.Of(workload), kinds.HorizontalPodAutoscaler.New().(*autoscale.Autoscaler)
				a.Namespace, a.Name = workload.GetNamespace(), cmp.Or(*name, workload.GetName())
				a.Spec = autoscalingv2.HorizontalPodAutoscalerSpec{
					ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: kind.APIVersion, Kind: kind.Name, Name: workload.GetName()},
					MinReplicas:    new(max(*least, 1)), MaxReplicas: *most,
				}
				s.report(a, "autoscaled", s.Create(a))
			})
		}, err
	}
}

// noteLoad tells of the autoscalers that manifests bring, lest a plan be taken to cover the pods that load would add.
func noteLoad(cluster Cluster, manifests []*manifest.Object) {
	for _, o := range manifests {
		if a, ok := o.Object.(*autoscale.Autoscaler); ok {
			if bounds, _ := autoscale.BoundsOf([]*autoscale.Autoscaler{a}); bounds.Min < bounds.Max {
				cluster.Warn("scaling by load", o.String(), fmt.Sprintf("only the step peak plays scaling by load, up to the maxReplicas of %s", o))
			}
		}
	}
}
