package engine

// rules lists kube-scheduler's default plugins, in the order of its default profile.
var rules = []*rule{
	&gatesRule,
	{name: "PrioritySort", points: QueueSort}, // package queue does its work
	&nodeNameRule,
	&unschedulableRule,
	&taintRule,
	&nodeAffinityRule,
	&portsRule,
	&resourcesRule,
	&volumeRestrictionsRule,
	&volumeLimitsRule,
	&volumeBindingRule,
	&volumeZoneRule,
	&spreadRule,
	&podAffinityRule,
	&dynamicResourcesRule,
	&preemptionRule,
	&balanceRule,
	&imageRule,
	{name: "DefaultBinder", points: Bind}, // the caller does its work
	&featuresRule,
}
