package engine

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/release"
)

// A Profile is the settings for the pods of one scheduler name. Rules go by the names
// of kube-scheduler's plugins; a rule is ignored in a list where it does nothing.
type Profile struct {
	SchedulerName string

	// PreEnqueues can keep a pod from being tried. SchedulingGates is not read from here, but is Gates.
	PreEnqueues []string
	// PreFilters can refuse a pod outright or name its only nodes. Filters run in order,
	// and a node's first rejection is the one that the message counts.
	PreFilters, Filters []string
	// PreScores matter only for a pod that cannot be scored: they decide whether it fails, and with what message.
	PreScores []string
	Scores    []Weight

	Gates      bool
	Preemption bool
	// PostFilters run for a pod that fits nowhere. Their order is that of their remarks in the message.
	PostFilters []string

	// Extenders are in the order in which they are called. The pods that one manages are Unsupported,
	// unless CallsExtenders says that the caller takes them through Offer and ScheduleWith.
	Extenders      []Extender
	CallsExtenders bool

	// The rest are the arguments of single plugins.

	Fit               FitSettings
	BalancedResources []corev1.ResourceName
	AddedAffinity     *corev1.NodeAffinity

	// DefaultSpread applies to pods without constraints of their own. With SystemSpread,
	// a node that lacks one of the topology keys is still scored on the others.
	DefaultSpread []corev1.TopologySpreadConstraint
	SystemSpread  bool

	HardPodAffinityWeight              int64
	IgnorePreferredTermsOfExistingPods bool

	VolumeCurve Curve
	BindTimeout time.Duration

	// DeviceBindingTimeout is how long a pod waits for the binding conditions of its devices.
	DeviceBindingTimeout time.Duration
}

// A Weight is how much one rule's score, or one resource, counts.
type Weight struct {
	Name   string
	Weight int64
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
	p := Profile{SchedulerName: schedulerName}
	for _, r := range rules {
		if r.points&PreEnqueue != 0 {
			p.PreEnqueues = append(p.PreEnqueues, r.name)
		}
		if r.filter != nil && r.points&PreFilter != 0 {
			p.PreFilters = append(p.PreFilters, r.name)
		}
		if r.filter != nil {
			p.Filters = append(p.Filters, r.name)
		}
		if r.points&PostFilter != 0 {
			p.PostFilters = append(p.PostFilters, r.name)
		}
		if r.points&PreScore != 0 {
			p.PreScores = append(p.PreScores, r.name)
		}
		if r.weight > 0 {
			p.Scores = append(p.Scores, Weight{r.name, r.weight})
		}
		if r.defaults != nil {
			r.defaults(&p)
		}
	}
	return p
}

// profile is a Profile with its names resolved. Each list has only the rules that do something there.
type profile struct {
	Profile
	preEnqueues, preFilters, filters, scores, usageScores, reserves []enabledRule
	// perPodFields is the union of those of the rules.
	perPodFields fieldSet
	// postFilters are those that the release has.
	postFilters []string
	profileState
}

// An enabledRule is a rule in a profile.
type enabledRule struct {
	*rule
	weight int64
	// perPodFields are the fields for which a pod needs a filter and a scorer of its own.
	perPodFields fieldSet
}

func newProfile(settings Profile, rules *ruleSet, kubernetes release.Release) *profile {
	p := &profile{Profile: settings}
	lacks := func(name string) bool { return !rules.named(name).isIn(kubernetes) }
	p.postFilters = slices.DeleteFunc(slices.Clone(settings.PostFilters), lacks)
	enable := func(list *[]enabledRule, r *rule, weight int64) {
		if lacks(r.name) {
			return
		}
		*list = append(*list, enabledRule{r, weight, rules.perPodFields(r)})
		p.perPodFields |= rules.perPodFields(r)
	}
	for _, name := range settings.PreEnqueues {
		if r := rules.named(name); r.preEnqueue != nil {
			enable(&p.preEnqueues, r, 0)
		}
	}
	for _, name := range settings.PreFilters {
		if r := rules.named(name); r.preFilter != nil {
			enable(&p.preFilters, r, 0)
		}
	}
	for _, name := range settings.Filters {
		r := rules.named(name)
		if r.filter != nil {
			enable(&p.filters, r, 0)
		}
		if r.reserve != nil {
			enable(&p.reserves, r, 0)
		}
	}
	for _, w := range settings.Scores {
		switch r := rules.named(w.Name); {
		case r.score != nil:
			enable(&p.scores, r, w.Weight)
		case r.usageScore != nil:
			enable(&p.usageScores, r, w.Weight)
		}
	}
	return p
}
