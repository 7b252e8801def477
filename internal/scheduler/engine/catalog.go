package engine

// A catalog holds one copy of each shape, label set and selector. It only grows: once much of it is
// garbage, sweep starts a new one from the pods that remain, so nothing needs a reference count.
type catalog struct {
	shapes    map[string]*shape
	labelSets map[string]*labelSet
	selectors map[string]*selector
	noCaches  bool // the engine's
	catalogState

	// byLabel finds the label sets that have a label, and the selectors that require it.
	byLabel map[label]*indexEntry
	// everything lists all label sets, and the selectors that require no particular label.
	everything indexEntry

	// These fire for one node by its name, and for one label of any node.
	nodeTriggers, labelTriggers keyedTriggers[string]

	// The catalog is stale if some selector reads the labels of namespaces, and those have changed.
	readsNamespaceLabels, stale bool

	changes        int // that may have left garbage
	sizeAfterSweep int
}

func newCatalog(noCaches bool) *catalog {
	return &catalog{
		shapes:    map[string]*shape{},
		labelSets: map[string]*labelSet{},
		selectors: map[string]*selector{},
		noCaches:  noCaches,
		byLabel:   map[label]*indexEntry{},

		nodeTriggers:  keyedTriggers[string]{},
		labelTriggers: keyedTriggers[string]{},
		catalogState:  newCatalogState(),
	}
}

func (c *catalog) size() int {
	return len(c.shapes) + len(c.labelSets) + len(c.selectors) + len(c.nodeTriggers) + c.catalogState.size()
}

// sweepSlack is the garbage that is not worth a sweep.
const sweepSlack = 4096

// sweep rebuilds the catalog if it is stale, or has doubled in size and enough has changed to be worth the work.
func (e *Engine) sweep() {
	old := e.catalog
	if !old.stale && (old.size() < 2*old.sizeAfterSweep+sweepSlack || old.changes < max(old.size(), len(e.pods))/4) {
		return
	}
	e.dropLayout()
	e.catalog = newCatalog(e.noCaches)
	e.budgets.selectorsVersion++
	for name, ns := range e.namespaces {
		if ns.inUse = false; !ns.declared {
			delete(e.namespaces, name)
		}
	}
	for _, p := range e.pods {
		p.podInfo = e.read(p.obj, nil)
		if p.node != nil {
			p.labelSet.join(p, byLabelSet)
			p.shape.join(p, byShape)
		}
	}
	e.catalog.sizeAfterSweep = e.catalog.size()
	// The triggers of the old catalog will never fire, so every pod is tried again.
	e.outdateAttempts(&e.triggers.cluster)
}
