package sim

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/scheduler/queue"
	"github.com/berth-sched/berth/internal/sim/admission"
)

// The limits of a simulation.
const (
	// MaxPods is the most pods that a cluster may hold, and that its workloads may ask for together.
	MaxPods = 2_000_000
	// MaxEvents is the most changes to objects that the inputs, or one step, may cause.
	MaxEvents = 50_000_000
)

// A LimitError ends a simulation that has passed one of its limits.
type LimitError struct {
	What  string
	Limit int
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("more than %d %s, which is berth's limit", e.Limit, e.What)
}

// Options configure a Cluster.
type Options struct {
	Engine engine.Options
	// Progress, if set, is called now and then with the number of decisions made so far.
	Progress func(decisions int)
	// BeforeBind, if set, is called when the scheduler has chosen a node, while the engine is still
	// in the state in which it chose. The workload is zero for a pod that has no controller.
	BeforeBind func(p *engine.Pod, workload kube.Ref, d engine.Decision)
}

// A Cluster is a simulated cluster. It is not safe for concurrent use.
type Cluster struct {
	engine    *engine.Engine
	queue     *queue.Queue
	admission *admission.Chain
	opts      Options
	// recheckFit is set if the scheduler may skip a check that a kubelet makes.
	recheckFit bool

	objects map[*kinds.Kind]table[kinds.Object] // all but pods
	pods    table[*pod]
	indexes
	work
	journal journal
	clock   clock
	history history
	ids     identities
	span    *span
	shared  *sharedConditions

	// What the controllers remember beside their objects. It changes through the journal.
	refused     map[*owner]error // admission refused the owner's last pod or claim
	halted      map[*owner]*pod  // the owner would replace this rejected pod for ever
	refusedPods map[key]error    // bare pods that admission refused
	bounces     set[bounce]
	reprieved   set[*pod] // not evicted, because its replacement would come back and be evicted too

	ctx       context.Context // of the step that is running
	err       error           // why that step must stop
	events    int
	maxEvents int
}

// indexes are derived from the stored objects alone.
type indexes struct {
	nodes           map[string]*node // also those that only a pod names
	zones           map[string]*zone
	owners          map[types.UID]*owner
	absent          absentOwners
	daemonSets      set[*owner]
	dependents      map[types.UID]set[kube.Ref] // all but the pods of a controller, which its owner lists
	adopters        selectorIndex[*owner]
	budgets         map[key]*budget
	guards          selectorIndex[*budget]
	labelled        labelIndex
	orphanPods      map[string]int         // by namespace
	orphanSets      map[string]set[*owner] // ReplicaSets with no controller, by namespace
	orphanRevisions map[string]set[key]    // likewise
	waiting         set[*pod]              // not started
	stranded        set[*pod]              // on a node that does not answer
	rejected        set[*pod]              // by a kubelet, during the simulation
	storage         storageIndex
	total           tally
	asked           int // replicas that the workloads ask for
}

// New returns an empty cluster.
func New(opts Options) *Cluster {
	c := &Cluster{
		engine:     engine.New(opts.Engine),
		opts:       opts,
		recheckFit: slices.ContainsFunc(opts.Engine.Profiles, skipsKubeletCheck),
		objects:    map[*kinds.Kind]table[kinds.Object]{},
		pods:       table[*pod]{},
		indexes: indexes{
			nodes:           map[string]*node{},
			zones:           map[string]*zone{},
			owners:          map[types.UID]*owner{},
			daemonSets:      set[*owner]{},
			dependents:      map[types.UID]set[kube.Ref]{},
			adopters:        selectorIndex[*owner]{},
			budgets:         map[key]*budget{},
			guards:          selectorIndex[*budget]{},
			labelled:        labelIndex{},
			orphanPods:      map[string]int{},
			orphanSets:      map[string]set[*owner]{},
			orphanRevisions: map[string]set[key]{},
			waiting:         set[*pod]{},
			stranded:        set[*pod]{},
			rejected:        set[*pod]{},
			storage:         newStorageIndex(),
		},
		clock:       clock{epoch: defaultEpoch},
		ids:         identities{position: notLoading},
		refused:     map[*owner]error{},
		halted:      map[*owner]*pod{},
		refusedPods: map[key]error{},
		bounces:     set[bounce]{},
		reprieved:   set[*pod]{},
		maxEvents:   MaxEvents,
		ctx:         context.Background(),
	}
	c.queue = queue.New(c.engine)
	c.queue.SkipRepeats()
	c.admission = admission.New(c.chargeable)
	for _, kind := range kinds.All {
		c.objects[kind] = table[kinds.Object]{}
	}
	return c
}

// Engine returns the scheduling engine, which mirrors the cluster. Callers may ask it questions,
// and must leave it as they found it.
func (c *Cluster) Engine() *engine.Engine { return c.engine }

// Admission returns the cluster's admission chain, on the same terms as Engine.
func (c *Cluster) Admission() *admission.Chain { return c.admission }

// countEvent is called for each change, and is where a step notices that it must stop.
func (c *Cluster) countEvent() {
	const checkEvery = 1024
	c.events++
	switch {
	case c.events > c.maxEvents:
		c.stop(&LimitError{"simulated events in one step", c.maxEvents})
	case c.events%checkEvery == 0:
		c.stop(c.ctx.Err())
		if c.opts.Progress != nil {
			c.opts.Progress(len(c.history.decisions))
		}
	}
}

func (c *Cluster) stop(err error) {
	if c.err == nil {
		c.err = err
	}
}
