package engine

// Points is a set of the extension points of kube-scheduler's framework.
type Points uint16

// The extension points.
const (
	PreEnqueue Points = 1 << iota
	QueueSort
	PreFilter
	Filter
	PostFilter
	PreScore
	Score
	Reserve
	Permit
	PreBind
	Bind
	PostBind
	PlacementGenerate
	PlacementScore
	PodGroupPostFilter
)

// A Plugin is a rule as a KubeSchedulerConfiguration sees it.
type Plugin struct {
	Name string
	// Points are those at which upstream lets it be enabled, whether or not the engine does anything there.
	Points Points
	// Upstream fails every pod unless the plugin is also enabled at these points when it filters, or scores.
	FilterNeeds, ScoreNeeds Points
}

// Plugins returns the plugins of kube-scheduler's default profile, in its order.
func Plugins() []Plugin {
	plugins := make([]Plugin, len(rules))
	for i, r := range rules {
		plugins[i] = Plugin{r.name, r.points, r.filterNeeds, r.scoreNeeds}
	}
	return plugins
}
