package admission

import (
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/prune"
	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/kube/validation"
)

// Receive comes before Create or Update for what a client writes. It refuses a kind or a field that the release
// lacks or forbids, and drops and returns the fields whose feature gates are off. old is the stored object, or nil.
func (c *Chain) Receive(obj, old kinds.Object) (dropped []prune.Loss, err error) {
	kind := kinds.Of(obj)
	if kind.Recent && old == nil && !c.release.Serves(kind.Name) {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("Kubernetes %s serves no %s in %s, which came with %s",
			c.release, kind.Name, kind.APIVersion, release.FirstToServe(kind.Name)))
	}
	var unknown []string
	var errs field.ErrorList
	for _, l := range c.Pruner.Prune(obj, old) {
		since := ""
		if first := release.FirstToKeep(l.Field); !first.IsZero() {
			since = " (it works from " + first.String() + ")"
		}
		switch l.Treatment {
		case release.Unknown:
			unknown = append(unknown, fmt.Sprintf("unknown field %q%s", l.Path, since))
		case release.Forbidden:
			errs = append(errs, field.Forbidden(field.NewPath(l.Path), fmt.Sprintf("Kubernetes %s allows it only as Always, for an init container%s", c.release, since)))
		default:
			dropped = append(dropped, l)
		}
	}
	if len(unknown) > 0 {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%s %q cannot be handled by Kubernetes %s: strict decoding error: %s",
			kind.Name, obj.GetName(), c.release, strings.Join(unknown, ", ")))
	}
	// A stored object that fails these checks shows that its cluster does not make them.
	if found := validation.ValidateIn(c.release, obj); len(found) > 0 && (old == nil || len(validation.ValidateIn(c.release, old)) == 0) {
		errs = append(errs, found...)
	}
	return dropped, invalid(obj, errs)
}
