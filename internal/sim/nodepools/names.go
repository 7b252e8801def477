package nodepools

import (
	"maps"
	"strconv"
	"strings"

	"github.com/berth-sched/berth/internal/sim/store"
)

// A namer names new nodes after their pool: general-1, general-2. It gives no name twice, even if the node has gone.
type namer struct {
	store *store.Store
	last  map[string]int // by stem
}

func (c *Controller) newNamer() namer { return namer{c.store, maps.Clone(c.lastSerials)} }

// stemOf leaves room for a number, since the name is also a label's value.
func stemOf(p *pool) string {
	stem, _, _ := strings.Cut(p.stem, ".")
	return stem[:min(len(stem), 54)]
}

// next returns the name that a pool's next node would have.
func (n namer) next(p *pool) string {
	for stem := stemOf(p); ; n.last[stem]++ {
		name := stem + "-" + strconv.Itoa(n.last[stem]+1)
		if node := n.store.Node(name); !node.Exists() && (node == nil || len(node.Pods) == 0) {
			return name
		}
	}
}

// take uses up the name that next has returned.
func (n namer) take(p *pool) { n.last[stemOf(p)]++ }

// noteName keeps later batches from giving a node's name again.
func (c *Controller) noteName(p *pool, name string) {
	stem := stemOf(p)
	if serial, _ := strconv.Atoi(strings.TrimPrefix(name, stem+"-")); serial > c.lastSerials[stem] {
		store.AssignKey(c.store, c.lastSerials, stem, serial)
	}
}
