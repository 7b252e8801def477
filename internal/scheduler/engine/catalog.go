package engine

// A catalog holds one copy of each shape, kin and selector. It only grows: once much of it is
// garbage, sweep starts a new one from the pods that remain, so nothing needs a reference count.
type catalog struct {
	shapes    map[string]*shape
	labelSets map[string]*labelSet
	selectors map[string]*selector
	ports     map[portNumber][]*portUse

	// byLabel finds the kins that carry a label, and the selectors that are filed under it.
	byLabel map[label]*indexEntry
	// everything lists all kins, and the selectors that insist on no particular label.
	everything indexEntry

	readsNamespaceLabels bool // some selector does
	stale                bool // and a namespace's labels have changed under it
	changes              int  // changes that may have left garbage
	sizeAfterSweep       int  // the size after the last sweep
}

func newCatalog() *catalog {
	return &catalog{
		shapes:    map[string]*shape{},
		labelSets: map[string]*labelSet{},
		selectors: map[string]*selector{},
		ports:     map[portNumber][]*portUse{},
		byLabel:   map[label]*indexEntry{},
	}
}

func (c *catalog) size() int { return len(c.shapes) + len(c.labelSets) + len(c.selectors) }

// sweepSlack is the garbage that is not worth a sweep.
const sweepSlack = 4096

// sweep rebuilds the catalog if it is stale, or has doubled while enough changed to pay for the work.
func (e *Engine) sweep() {
	old := e.catalog
	if !old.stale && (old.size() < 2*old.sizeAfterSweep+sweepSlack || old.changes < max(old.size(), len(e.pods))/4) {
		return
	}
	e.dropLayout()
	e.catalog = newCatalog()
	for name, ns := range e.namespaces {
		if ns.inUse = false; !ns.declared {
			delete(e.namespaces, name)
		}
	}
	for _, p := range e.pods {
		p.podInfo = e.read(p.obj)
		if p.node != nil {
			p.labelSet.join(p, byLabelSet)
			p.shape.join(p, byShape)
		}
	}
	e.catalog.sizeAfterSweep = e.catalog.size()
	// Whoever awaits a census of the old catalog must look again.
	e.outdateAttempts(&e.triggers.cluster)
}
