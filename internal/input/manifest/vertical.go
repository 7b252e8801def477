package manifest

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

var verticalAutoscaler = schema.GroupKind{Group: "autoscaling.k8s.io", Kind: "VerticalPodAutoscaler"}

// skipVerticalAutoscaler leaves one unjudged unless it only recommends.
func skipVerticalAutoscaler(s Skipped, text []byte) Skipped {
	var written struct {
		Spec struct {
			UpdatePolicy struct {
				UpdateMode string `json:"updateMode"`
			} `json:"updatePolicy"`
		} `json:"spec"`
	}
	if json.Unmarshal(text, &written) == nil && written.Spec.UpdatePolicy.UpdateMode == "Off" {
		return Skipped{Kind: s.Kind, Count: s.Count}
	}
	s.Unjudged = "it sets the requests of new pods, to amounts that berth cannot know"
	return s
}
