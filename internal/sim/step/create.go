package step

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// createFrom creates a manifest's object, and reports that with the word done.
func (s *session) createFrom(o *manifest.Object, done string, saveConfig bool) {
	obj, err := toSend(o, saveConfig)
	if err != nil {
		s.refuse(err)
		return
	}
	_, err = withinBounds(func(cluster Cluster, _ *manifest.Object) (string, error) { return done, cluster.Create(obj) })(s, o)
	s.report(obj, done, err)
}

// toSend returns a manifest's object as create and replace send it. They record it for a later apply only
// with --save-config, or if it has such a record already.
func toSend(o *manifest.Object, saveConfig bool) (kinds.Object, error) {
	obj := o.Object.DeepCopyObject().(kinds.Object)
	obj.SetUID("")
	obj.SetResourceVersion("")
	if !saveConfig && obj.GetAnnotations()[v1.LastAppliedConfigAnnotation] == "" {
		return obj, nil
	}
	written, err := asWritten(o)
	recordApplied(obj, string(written))
	return obj, err
}
