package queue

import "container/heap"

// An entryHeap is a heap whose entries know their place, so that any can leave it.
type entryHeap struct {
	entries []*entry
	less    func(a, b *entry) bool
}

func (e *entry) leaveHeap() {
	if e.heap != nil {
		heap.Remove(e.heap, e.index)
	}
}

func (h *entryHeap) first() *entry {
	if len(h.entries) == 0 {
		return nil
	}
	return h.entries[0]
}

func (h *entryHeap) Len() int           { return len(h.entries) }
func (h *entryHeap) Less(i, j int) bool { return h.less(h.entries[i], h.entries[j]) }

func (h *entryHeap) Swap(i, j int) {
	h.entries[i], h.entries[j] = h.entries[j], h.entries[i]
	h.entries[i].index, h.entries[j].index = i, j
}

func (h *entryHeap) Push(x any) {
	e := x.(*entry)
	e.heap, e.index = h, len(h.entries)
	h.entries = append(h.entries, e)
}

func (h *entryHeap) Pop() any {
	last := len(h.entries) - 1
	e := h.entries[last]
	h.entries[last], h.entries = nil, h.entries[:last]
	e.heap = nil
	return e
}
