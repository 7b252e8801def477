package engine

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A Profile is the settings for the pods of one scheduler name. Rules go by the names
// of kube-scheduler's plugins; a name that has nothing to do in a list is passed over.
type Profile struct {
	SchedulerName string

	// PreFilters can refuse a pod outright or name its only nodes. Filters run in order,
	// and a node's first rejection is the one that the message counts.
	PreFilters, Filters []string
	Scores              []Weight

	Gates      bool
	Preemption bool
	// PreemptionAfterRefusal says whether preemption adds its remark when a pre-filter has refused
	// the pod. Upstream it does only if DynamicResources, which gives up there, does not run first.
	PreemptionAfterRefusal bool

	Fit               FitSettings
	BalancedResources []corev1.ResourceName
	AddedAffinity     *corev1.NodeAffinity
	// NoAffinityPreScore matters only for a preference that cannot be parsed, which then fails later or not at all.
	NoAffinityPreScore bool

	// DefaultSpread applies to pods without constraints of their own. With SystemSpread,
	// a node that lacks one of the topology keys is still scored on the others.
	DefaultSpread []corev1.TopologySpreadConstraint
	SystemSpread  bool

	HardPodAffinityWeight              int64
	IgnorePreferredTermsOfExistingPods bool

	VolumeCurve Curve
	BindTimeout time.Duration
}

// A Weight is how much one rule's score, or one resource, counts.
type Weight struct {
	Name   string
	Weight int64
}

// A Strategy is how NodeResourcesFit scores a node's use.
type Strategy string

// The strategies, by their names in a KubeSchedulerConfiguration.
const (
	LeastAllocated           Strategy = "LeastAllocated"
	MostAllocated            Strategy = "MostAllocated"
	RequestedToCapacityRatio Strategy = "RequestedToCapacityRatio"
)

// FitSettings are the arguments of NodeResourcesFit.
type FitSettings struct {
	Strategy  Strategy
	Resources []Weight
	Curve     Curve // for RequestedToCapacityRatio

	IgnoredResources, IgnoredResourceGroups []string
}

// A Curve maps use to a score along straight lines between points of rising use.
type Curve []Point

// A Point gives the score, from 0 to 100, for a use in percent.
type Point struct{ Use, Score int64 }

func (c Curve) score(requested, capacity int64) int64 {
	use := int64(100)
	if capacity > 0 && requested <= capacity {
		use = requested * 100 / capacity
	}
	if use <= c[0].Use {
		return c[0].Score
	}
	for i, to := range c[1:] {
		if from := c[i]; use <= to.Use {
			return from.Score + (to.Score-from.Score)*(use-from.Use)/(to.Use-from.Use)
		}
	}
	return c[len(c)-1].Score
}

// DefaultProfile returns kube-scheduler's default profile under the given name.
func DefaultProfile(schedulerName string) Profile {
	p := Profile{
		SchedulerName: schedulerName,
		Gates:         true,
		Preemption:    true,
		Fit: FitSettings{
			Strategy:  LeastAllocated,
			Resources: []Weight{{string(corev1.ResourceCPU), 1}, {string(corev1.ResourceMemory), 1}},
		},
		BalancedResources: []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory},
		DefaultSpread: []corev1.TopologySpreadConstraint{
			{TopologyKey: corev1.LabelHostname, MaxSkew: 3, WhenUnsatisfiable: corev1.ScheduleAnyway},
			{TopologyKey: corev1.LabelTopologyZone, MaxSkew: 5, WhenUnsatisfiable: corev1.ScheduleAnyway},
		},
		SystemSpread:          true,
		HardPodAffinityWeight: 1,
		VolumeCurve:           Curve{{0, maxScore}, {100, 0}},
		BindTimeout:           10 * time.Minute,
	}
	for _, r := range rules {
		if r.filter != nil {
			p.PreFilters = append(p.PreFilters, r.name)
			p.Filters = append(p.Filters, r.name)
		}
		if r.weight > 0 {
			p.Scores = append(p.Scores, Weight{r.name, r.weight})
		}
	}
	return p
}

// profile is a Profile with its names resolved.
type profile struct {
	Profile
	preFilters, filters []*rule
	scores, usageScores []weighted[*rule]
	addedRequired       *nodeSelector
	addedPreferred      []preference
}

type weighted[T any] struct {
	of     T
	name   string
	weight int64
}

func newProfile(settings Profile) *profile {
	p := &profile{Profile: settings}
	for _, name := range settings.PreFilters {
		if r := ruleNamed(name); r.preFilter != nil {
			p.preFilters = append(p.preFilters, r)
		}
	}
	for _, name := range settings.Filters {
		if r := ruleNamed(name); r.filter != nil {
			p.filters = append(p.filters, r)
		}
	}
	for _, w := range settings.Scores {
		switch r := ruleNamed(w.Name); {
		case r.score != nil:
			p.scores = append(p.scores, weighted[*rule]{r, r.name, w.Weight})
		case r.usageScore != nil:
			p.usageScores = append(p.usageScores, weighted[*rule]{r, r.name, w.Weight})
		}
	}
	if added := settings.AddedAffinity; added != nil {
		p.addedRequired = compileNodeSelector(added.RequiredDuringSchedulingIgnoredDuringExecution)
		p.addedPreferred = compilePreferences(added.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return p
}
