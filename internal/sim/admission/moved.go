package admission

import (
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/defaults"
	"github.com/berth-sched/berth/internal/kube/validation"
)

// FromLimit is the text of SourceLimit in Origin.Source.
const FromLimit = "limit"

// Other names for functions of the packages under kube.
var (
	Default        = defaults.Set
	ValidateUpdate = validation.ValidateUpdate
	IsExtended     = kube.IsExtended
)
