package workload

import (
	"cmp"
	"strconv"

	"github.com/berth-sched/berth/internal/sim/store"
)

// RevisionAnnotation numbers the ReplicaSets of a Deployment.
const RevisionAnnotation = "deployment.kubernetes.io/revision"

// RevisionNumber returns the value of that annotation, or 0.
func RevisionNumber(set *store.Owner) int {
	revision, _ := NumberAnnotation(set, RevisionAnnotation)
	return revision
}

// ReplicaSetsByAge orders the ReplicaSets of one parent, oldest first. It falls back on revisions,
// because steps can follow each other in no virtual time.
func ReplicaSetsByAge(a, b *store.Owner) int {
	return cmp.Or(
		a.Object.GetCreationTimestamp().Compare(b.Object.GetCreationTimestamp().Time),
		cmp.Compare(RevisionNumber(a), RevisionNumber(b)),
		cmp.Compare(a.Ref.Name, b.Ref.Name),
	)
}

// NumberAnnotation reads an annotation that holds an integer.
func NumberAnnotation(o *store.Owner, name string) (int, bool) {
	text, ok := o.Object.GetAnnotations()[name]
	if !ok {
		return 0, false
	}
	n, err := strconv.Atoi(text)
	return n, err == nil
}
