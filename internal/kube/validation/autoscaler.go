package validation

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/validate/content"
)

// autoscaler leaves out the metrics and the behaviour, which only load brings into play.
func (c *checker) autoscaler(spec *autoscalingv2.HorizontalPodAutoscalerSpec) {
	c.requiredFormat(spec.ScaleTargetRef.Kind, content.IsPathSegmentName, specPath.Child("scaleTargetRef", "kind"))
	c.requiredFormat(spec.ScaleTargetRef.Name, content.IsPathSegmentName, specPath.Child("scaleTargetRef", "name"))
	c.nonNegative(spec.MinReplicas, specPath.Child("minReplicas"))
	switch most := specPath.Child("maxReplicas"); {
	case !c.require(spec.MaxReplicas != 0, most, "must be set and greater than 0"):
	case spec.MaxReplicas < 0:
		c.invalid(most, spec.MaxReplicas, "must be greater than or equal to 1")
	case spec.MinReplicas != nil && spec.MaxReplicas < *spec.MinReplicas:
		c.invalid(most, spec.MaxReplicas, "must be greater than or equal to `minReplicas`")
	}
}
