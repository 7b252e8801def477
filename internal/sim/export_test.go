package sim

import "github.com/berth-sched/berth/internal/sim/store"

// Store lets the tests set limits and recount the indexes.
func (c *Cluster) Store() *store.Store { return c.store }

// NodeRecords counts those of the mirror's store.
func (m *Mirror) NodeRecords() (records int) {
	for range m.store.Nodes() {
		records++
	}
	return records
}
