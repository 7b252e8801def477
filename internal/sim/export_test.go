package sim

import "github.com/berth-sched/berth/internal/sim/store"

// Store lets the tests set limits and recount the indexes.
func (c *Cluster) Store() *store.Store { return c.store }
