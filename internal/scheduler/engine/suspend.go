package engine

// SuspendPreemption has every profile decide as if it lacked that plugin, until resume is called.
func (e *Engine) SuspendPreemption() (resume func()) {
	var suspended []*profile
	for _, p := range e.profiles {
		if p.Preemption {
			suspended = append(suspended, p)
		}
	}
	set := func(on bool) {
		for _, p := range suspended {
			p.Preemption = on
		}
		e.outdateAttempts(&e.triggers.cluster)
	}
	set(false)
	return func() { set(true) }
}
