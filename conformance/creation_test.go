package conformance

func (c *comparison) compareCreation(x exchange) {}
