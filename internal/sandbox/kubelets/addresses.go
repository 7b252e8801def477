package kubelets

import (
	"net/netip"
	"sync"

	"k8s.io/client-go/tools/cache"
)

// An addressPool hands out a range of addresses in order, and then starts again. The order keeps it from repeating an
// address that the cache has yet to see, and the cache's index tells which older ones are in use.
type addressPool struct {
	first, last netip.Addr
	holders     cache.Indexer

	mu   sync.Mutex
	next netip.Addr
}

func newAddressPool(first, last string, holders cache.Indexer) *addressPool {
	start := netip.MustParseAddr(first)
	return &addressPool{first: start, last: netip.MustParseAddr(last), next: start, holders: holders}
}

// take returns a free address, or a used one if the range is full: nothing is ever sent to it.
func (p *addressPool) take() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	for start := p.next; ; {
		address := p.next
		if p.next = address.Next(); address == p.last {
			p.next = p.first
		}
		held, _ := p.holders.IndexKeys(byAddress, address.String())
		if host := address.As4()[3]; len(held) == 0 && host != 0 && host != 255 || p.next == start {
			return address.String()
		}
	}
}
