package sim

import (
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
)

// prune does to what a client writes what the release's API server would: it refuses
// a kind or a field that it lacks or forbids, and drops a field whose feature gate is off. old may be nil.
//
// The pods of a controller do not come this way. A stored template that has such a field shows that the cluster keeps it.
func (a apiServer) prune(obj, old kinds.Object) error {
	kind, kubernetes := kinds.Of(obj), a.Kubernetes()
	if kind == kinds.DeviceClass && old == nil && !kubernetes.Has(release.DynamicResources) {
		return apierrors.NewBadRequest(fmt.Sprintf("Kubernetes %s serves no %s in %s", kubernetes, kind.Name, kind.APIVersion))
	}
	losses := a.pruner.Prune(obj, old)
	var unknown []string
	var forbidden field.ErrorList
	for _, l := range losses {
		switch l.Treatment {
		case release.Unknown:
			unknown = append(unknown, fmt.Sprintf("unknown field %q", l.Path))
		case release.Forbidden:
			forbidden = append(forbidden, field.Forbidden(field.NewPath(l.Path), "may not be set like this in Kubernetes "+kubernetes.String()))
		case release.Kept, release.Dropped:
		}
	}
	if len(unknown) > 0 {
		return apierrors.NewBadRequest(fmt.Sprintf("%s %q cannot be handled by Kubernetes %s: strict decoding error: %s",
			kind.Name, obj.GetName(), kubernetes, strings.Join(unknown, ", ")))
	}
	if len(forbidden) > 0 {
		return apierrors.NewInvalid(kind.GroupVersionKind().GroupKind(), obj.GetName(), forbidden)
	}
	for _, l := range losses {
		why := "its feature gate is off by default"
		if first := release.FirstToKeep(l.Field); first != (release.Release{}) {
			why += " before " + first.String()
		}
		subject := kube.Ref{Kind: kind.Name, Name: obj.GetName()}.String()
		if kind.Namespaced {
			subject += " in " + obj.GetNamespace()
		}
		a.store.Warn("dropped "+string(l.Field), subject, "Kubernetes %s drops %s, since %s: %s", kubernetes, l.Path, why, subject)
	}
	return nil
}
