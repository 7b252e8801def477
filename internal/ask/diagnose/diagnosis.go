package diagnose

import (
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim"
)

// An Outcome is the state of a pod, or the way in which a workload is stuck without one.
type Outcome string

// The outcomes. Those that a plan has too mean the same here.
const (
	Scheduled   = Outcome(sim.Scheduled)
	Pending     = Outcome(sim.Pending)
	Gated       = Outcome(sim.Gated)
	Unsupported = Outcome(sim.Unsupported)
	Rejected    = Outcome(sim.Rejected)
	Evicted     = Outcome(sim.Evicted)
	NotCreated  = Outcome(sim.NotCreated)
	Stalled     = Outcome(sim.Stalled)
	Loop        = Outcome(sim.Loop)
	Stranded    = Outcome(sim.Stranded)
	JobFailed   = Outcome(sim.JobFailed)
	StepRefused = Outcome(sim.StepRefused)
	// NotEvicted is a pod that holds up a drain.
	NotEvicted Outcome = "NotEvicted"
	// Finished is a pod that has succeeded or failed.
	Finished Outcome = "Finished"
	// Idle is a workload that has no pod and wants none.
	Idle Outcome = "Idle"
)

// A Diagnosis is all that berth can say about one pod, or about a workload or step that is stuck without one.
type Diagnosis struct {
	Pod       string  `json:"pod,omitempty"`      // namespace/name
	Workload  string  `json:"workload,omitempty"` // Kind/name; empty for a bare pod
	Namespace string  `json:"namespace,omitempty"`
	Step      string  `json:"step,omitempty"` // the one that was refused
	Outcome   Outcome `json:"outcome"`
	Node      string  `json:"node,omitempty"`
	// Count is how many of the workload's pods are stuck or missing.
	Count int `json:"count,omitempty"`
	// Cause is one sentence. Message is what Kubernetes itself says.
	Cause   string `json:"cause"`
	Message string `json:"message,omitempty"`
	// Origins says where the pod got rules that its manifest does not show.
	Origins []string `json:"origins,omitempty"`
	// Nodes is in order of name. Groups has those that do not fit, the nearest misses first.
	Nodes  []Node  `json:"nodes"`
	Groups []Group `json:"-"`
	// Choice is set for a pod that the scheduler placed.
	Choice *Choice `json:"choice,omitempty"`
	// Fixes has the least invasive first. Tried is set if there is none that cures all.
	Fixes []Fix    `json:"fixes"`
	Tried []string `json:"tried,omitempty"`

	// Ref is the workload, of kind Pod for a bare pod, and zero for a step that concerns none.
	Ref kube.Ref `json:"-"`
}

// A Node is what the rules say about the pod on one node.
type Node struct {
	Name     string    `json:"name"`
	Fits     bool      `json:"fits"`
	Blockers []Blocker `json:"blockers,omitempty"`
	// Scores are weighted, by plugin. They and Total are set if the node fits.
	Scores map[string]int64 `json:"scores,omitempty"`
	Total  *int64           `json:"total,omitempty"`
}

// A Blocker is one thing that keeps the pod off a node.
type Blocker struct {
	Rule   string `json:"rule"` // kube-scheduler's plugin
	Detail string `json:"detail"`
}

// A Group is the nodes that have the same blockers, the nearest miss first.
type Group struct {
	Nodes []string
	// Blockers are those of the first node. Varies means that the others' differ in names or numbers.
	Blockers []Blocker
	Varies   bool
}

// A Choice says why a pod is on its node and not on another.
type Choice struct {
	// Today means that the scores are those of the cluster as it is now, not of when the pod was placed.
	Today bool `json:"today"`
	// Ties is how many nodes have the top total.
	Ties int `json:"ties"`
	// RunnerUp is the best of the other nodes. DecidedBy is the plugin that sets the two furthest apart.
	RunnerUp  string   `json:"runnerUp,omitempty"`
	DecidedBy string   `json:"decidedBy,omitempty"`
	Victims   []string `json:"victims,omitempty"`
	// Ranking has the nodes that fit: the pod's own, and then the others from best to worst.
	Ranking []Node `json:"-"`
}

// A Fix is a change that has been played in the simulation, and seen to work.
type Fix struct {
	Summary string `json:"summary"`
	GivesUp string `json:"givesUp"`
	// Steps are command lines. A fix that needs a manifest edited or added has Diff instead.
	Steps []string `json:"steps,omitempty"`
	Diff  string   `json:"diff,omitempty"`
	// StillStuck is how many of the workload's pods the fix does not help.
	StillStuck int `json:"stillStuck,omitempty"`
}

// A Mistake is something in a workload that is valid, but probably not what its author meant.
type Mistake struct {
	Workload  string `json:"workload"` // Kind/name
	Namespace string `json:"namespace"`
	Message   string `json:"message"`
}
