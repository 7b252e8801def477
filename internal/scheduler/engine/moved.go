package engine

// Reserve is ReserveNode followed by VolumeBindings.
func (e *Engine) Reserve(p *Pod, nodeName string) []Binding {
	e.ReserveNode(p, nodeName)
	return p.VolumeBindings()
}
