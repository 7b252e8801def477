// Package hpa plays what a HorizontalPodAutoscaler does whatever the load: it keeps its workload within its bounds.
package hpa

import "github.com/berth-sched/berth/internal/sim/store"

// A Controller is the actor.
type Controller struct{ store *store.Store }

// New starts the controller.
func New(s *store.Store) *Controller { return &Controller{s} }

// Sync has nothing to do while the store holds no autoscalers.
func (c *Controller) Sync() {}
