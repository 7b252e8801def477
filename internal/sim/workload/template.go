package workload

import (
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/berth-sched/berth/internal/sim/store"
)

// The labels by which a pod names its template: that of a Deployment's, and that of a StatefulSet's or a DaemonSet's.
const (
	TemplateHashLabel = appsv1.DefaultDeploymentUniqueLabelKey
	RevisionLabel     = appsv1.ControllerRevisionHashLabelKey
)

// SameTemplate compares templates, apart from the label that a Deployment adds.
func SameTemplate(a, b *v1.PodTemplateSpec) bool {
	a, b = store.Copy(a), store.Copy(b)
	a.Labels, b.Labels = store.Without(a.Labels, TemplateHashLabel), store.Without(b.Labels, TemplateHashLabel)
	return equality.Semantic.DeepEqual(a, b)
}
