package engine

// SetSeed has later ties fall as in an engine that was made with this seed.
func (e *Engine) SetSeed(seed uint64) { e.seed = seed }
