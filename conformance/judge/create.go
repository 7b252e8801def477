package judge

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	_ "k8s.io/kubernetes/pkg/apis/apps/install" // Each adds its kinds to legacyscheme.
	_ "k8s.io/kubernetes/pkg/apis/batch/install"
	"k8s.io/kubernetes/pkg/apis/core"
	_ "k8s.io/kubernetes/pkg/apis/core/install" // as above
	_ "k8s.io/kubernetes/pkg/apis/node/install"
	_ "k8s.io/kubernetes/pkg/apis/policy/install"
	_ "k8s.io/kubernetes/pkg/apis/resource/install"
	_ "k8s.io/kubernetes/pkg/apis/scheduling/install"
	_ "k8s.io/kubernetes/pkg/apis/storage/install"
	"k8s.io/kubernetes/pkg/registry/apps/daemonset"
	"k8s.io/kubernetes/pkg/registry/apps/deployment"
	"k8s.io/kubernetes/pkg/registry/apps/replicaset"
	"k8s.io/kubernetes/pkg/registry/apps/statefulset"
	"k8s.io/kubernetes/pkg/registry/batch/job"
	"k8s.io/kubernetes/pkg/registry/core/node"
	"k8s.io/kubernetes/pkg/registry/core/persistentvolume"
	"k8s.io/kubernetes/pkg/registry/core/persistentvolumeclaim"
	"k8s.io/kubernetes/pkg/registry/core/pod"
	"k8s.io/kubernetes/pkg/registry/core/replicationcontroller"
	"k8s.io/kubernetes/pkg/registry/policy/poddisruptionbudget"
	"k8s.io/kubernetes/pkg/registry/resource/deviceclass"
	"k8s.io/kubernetes/pkg/registry/resource/resourceslice"
	"k8s.io/kubernetes/pkg/registry/storage/csidriver"
)

// Created is what the API server makes of a new object, without its admission plugins.
type Created struct {
	// Unknown has an error for each field that the release lacks. kubectl has the server refuse such an object.
	Unknown []string `json:",omitempty"`
	Object  json.RawMessage
	// Invalid says what validation objects to. It is run only for a pod that has a name.
	Invalid string `json:",omitempty"`
}

// strategies are those that drop or complete a field in some release.
var strategies = map[string]func(context.Context, runtime.Object){
	"CSIDriver":             csidriver.Strategy.PrepareForCreate,
	"DaemonSet":             daemonset.Strategy.PrepareForCreate,
	"Deployment":            deployment.Strategy.PrepareForCreate,
	"DeviceClass":           deviceclass.Strategy.PrepareForCreate,
	"Job":                   job.Strategy.PrepareForCreate,
	"Node":                  node.Strategy.PrepareForCreate,
	"PersistentVolume":      persistentvolume.Strategy.PrepareForCreate,
	"PersistentVolumeClaim": persistentvolumeclaim.Strategy.PrepareForCreate,
	"Pod":                   pod.Strategy.PrepareForCreate,
	"PodDisruptionBudget":   poddisruptionbudget.Strategy.PrepareForCreate,
	"ReplicaSet":            replicaset.Strategy.PrepareForCreate,
	"ReplicationController": replicationcontroller.Strategy.PrepareForCreate,
	"ResourceSlice":         resourceslice.Strategy.PrepareForCreate,
	"StatefulSet":           statefulset.Strategy.PrepareForCreate,
}

func create(ctx context.Context, written []byte) (*Created, error) {
	created, codecs := &Created{}, serializer.NewCodecFactory(legacyscheme.Scheme, serializer.EnableStrict)
	obj, kind, err := codecs.UniversalDecoder().Decode(written, nil, nil)
	if strict, ok := runtime.AsStrictDecodingError(err); ok {
		for _, unknown := range strict.Errors() {
			created.Unknown = append(created.Unknown, unknown.Error())
		}
	} else if err != nil {
		return nil, err
	}
	if prepare := strategies[kind.Kind]; prepare != nil {
		prepare(ctx, obj)
	}
	if named, isPod := obj.(*core.Pod); isPod && named.Name != "" {
		if errs := pod.Strategy.Validate(ctx, obj); len(errs) > 0 {
			created.Invalid = errs.ToAggregate().Error()
		}
	}
	created.Object, err = runtime.Encode(codecs.LegacyCodec(kind.GroupVersion()), obj)
	return created, err
}
