package sim

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/sim/attachment"
	"github.com/berth-sched/berth/internal/sim/daemonset"
	"github.com/berth-sched/berth/internal/sim/deployment"
	"github.com/berth-sched/berth/internal/sim/devicetaints"
	"github.com/berth-sched/berth/internal/sim/disruption"
	"github.com/berth-sched/berth/internal/sim/dump"
	"github.com/berth-sched/berth/internal/sim/garbage"
	"github.com/berth-sched/berth/internal/sim/hpa"
	"github.com/berth-sched/berth/internal/sim/job"
	"github.com/berth-sched/berth/internal/sim/kubelets"
	"github.com/berth-sched/berth/internal/sim/nodepools"
	"github.com/berth-sched/berth/internal/sim/nodes"
	"github.com/berth-sched/berth/internal/sim/observed"
	"github.com/berth-sched/berth/internal/sim/replicaset"
	"github.com/berth-sched/berth/internal/sim/resourceclaims"
	"github.com/berth-sched/berth/internal/sim/scheduling"
	"github.com/berth-sched/berth/internal/sim/statefulset"
	"github.com/berth-sched/berth/internal/sim/step"
	"github.com/berth-sched/berth/internal/sim/volumes"
	"github.com/berth-sched/berth/internal/sim/workload"
)

// actors are those that a step or a question calls on directly.
type actors struct {
	workloads      *workload.Controllers
	kubelets       *kubelets.Kubelets
	nodes          *nodes.Controller
	budgets        *disruption.Controller
	resourceClaims *resourceclaims.Controller
	scheduler      *scheduling.Scheduler
	pools          *nodepools.Controller
	dump           *dump.Dump
	observed       *observed.Observations
}

// startActors makes every actor, and returns their turns within one instant of the clock.
//
// The turns are in the order of the actors' speed in a real cluster: the controllers until they are quiet,
// then the scheduler, and last the kubelets that stop deleted pods. So a replacement is placed while
// the pod that it replaces still holds its room, and is tried again once that is free.
func (c *Cluster) startActors(opts Options) (turns []func()) {
	s := c.store
	c.workloads = workload.New(s,
		deployment.New,
		replicaset.New,
		statefulset.New,
		daemonset.New,
		job.New,
	)
	c.kubelets = kubelets.New(s)
	c.nodes = nodes.New(s, c.workloads, c.kubelets)
	c.budgets = disruption.New(s, c.workloads)
	c.dump = dump.New(s, c.workloads)
	claims := volumes.New(s)
	attachments := attachment.New(s, c.kubelets, claims)
	c.resourceClaims = resourceclaims.New(s, c.kubelets)
	deviceTaints := devicetaints.New(s)
	replicas := hpa.New(s)
	garbage.Start(s)
	c.scheduler = scheduling.New(s, scheduling.Options{
		Profiles: opts.Engine.Profiles, BeforeBind: opts.BeforeBind, Kubelets: c.kubelets, Volumes: claims, Budgets: c.budgets,
	})
	c.observed = observed.New(s, observed.Actors{Workloads: c.workloads, Kubelets: c.kubelets, Scheduler: c.scheduler, Budgets: c.budgets})
	c.dump.Observer = c.observed
	c.pools = nodepools.New(s, nodepools.Options{
		Types: opts.NodeTypes, Groups: opts.Groups, Off: opts.FixedNodes, MaxNodes: manifest.MaxNodes, Scheduler: c.scheduler, Workloads: c.workloads,
		Launch: func(node *v1.Node, model string) error { return step.Launch(apiServer{c}, node, model) },
	})

	return []func(){
		c.untilQuiet(
			c.nodes.Sync,
			claims.Sync,
			attachments.Sync,
			deviceTaints.Sync,
			replicas.Sync,
			c.workloads.Sync,
			c.resourceClaims.Sync,
		),
		c.budgets.Sync,
		c.kubelets.StartPods,
		c.pools.BindDaemons,
		c.scheduler.Sync,
		c.kubelets.StopPods,
	}
}

// withAutoscalers gives them a turn whenever the others are quiet, since a node takes longer to come than anything else.
func (c *Cluster) withAutoscalers(others func()) func() {
	return func() {
		for others(); c.pools.Sync(); {
			others()
		}
	}
}

// untilQuiet returns a turn that repeats some turns until a round of them has changed nothing.
func (c *Cluster) untilQuiet(turns ...func()) func() {
	return func() {
		for before := -1; (before != c.store.Events() || c.workloads.Busy()) && c.store.Err() == nil; {
			before = c.store.Events()
			for _, turn := range turns {
				turn()
			}
		}
	}
}
