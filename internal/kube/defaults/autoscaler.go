package defaults

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	v1 "k8s.io/api/core/v1"
)

// defaultAutoscaler fills in more than berth reads, so that a manifest compares equal to the object that was made from it.
func defaultAutoscaler(spec *autoscalingv2.HorizontalPodAutoscalerSpec) {
	fillPointer(&spec.MinReplicas, 1)
	if len(spec.Metrics) == 0 {
		target := autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(80))}
		spec.Metrics = []autoscalingv2.MetricSpec{{
			Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{Name: v1.ResourceCPU, Target: target},
		}}
	}
	if behavior := spec.Behavior; behavior != nil {
		fourPods := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: 4, PeriodSeconds: 15}
		allPods := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 100, PeriodSeconds: 15}
		defaultScalingRules(&behavior.ScaleUp, fourPods, allPods)
		defaultScalingRules(&behavior.ScaleDown, allPods)
		fillPointer(&behavior.ScaleUp.StabilizationWindowSeconds, 0)
	}
}

func defaultScalingRules(field **autoscalingv2.HPAScalingRules, policies ...autoscalingv2.HPAScalingPolicy) {
	fillPointer(field, autoscalingv2.HPAScalingRules{})
	rules := *field
	fillPointer(&rules.SelectPolicy, autoscalingv2.MaxChangePolicySelect)
	if rules.Policies == nil {
		rules.Policies = policies
	}
}
