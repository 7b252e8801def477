package lookup

import (
	"strings"
	"unicode"
)

// Short returns a node's name for a sentence: without the DNS suffix that all the nodes with a suffix share.
func (n *Nodes) Short(name string) string {
	if n == nil {
		return name
	}
	if n.suffix == nil {
		n.suffix = new(n.sharedSuffix())
	}
	// A node that is gone keeps its whole name, as does one that would be taken for another.
	if short := strings.TrimSuffix(name, *n.suffix); n.Get(name) != nil && n.Get(short) == nil {
		return short
	}
	return name
}

// Shortened is Short for several names.
func (n *Nodes) Shortened(names []string) []string {
	short := make([]string, len(names))
	for i, name := range names {
		short[i] = n.Short(name)
	}
	return short
}

// sharedSuffix starts with a dot, or is "".
func (n *Nodes) sharedSuffix() string {
	shared, seen := "", false
	for _, node := range n.All {
		_, domain, dotted := strings.Cut(node.Name, ".")
		if !dotted {
			continue
		}
		if !seen {
			shared, seen = domain, true
		}
		for shared != "" && !strings.HasSuffix(node.Name, "."+shared) {
			_, shared, _ = strings.Cut(shared, ".")
		}
	}
	// A name may be an IP address, or end in a serial number.
	if !strings.ContainsFunc(shared, unicode.IsLetter) {
		return ""
	}
	return "." + shared
}
