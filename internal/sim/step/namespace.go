package step

import (
	"fmt"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/validation"
)

func createNamespaceVerb(*command) func([]string) (action, error) {
	return func(args []string) (action, error) {
		if len(args) != 1 {
			return nil, fmt.Errorf("exactly one NAME is required, got %d", len(args))
		}
		namespace := kinds.Namespace.New()
		namespace.SetName(args[0])
		return func(s *session) {
			s.report(namespace, Created, s.Create(namespace.DeepCopyObject()))
		}, validation.Validate(namespace).ToAggregate()
	}
}
