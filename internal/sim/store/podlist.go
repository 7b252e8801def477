package store

import "slices"

// A PodList holds pods in no order. Each pod knows its slot in the list, so it comes and goes without a look-up.
type PodList []*Pod

// Sorted returns a copy, in order.
func (l PodList) Sorted(compare func(a, b *Pod) int) []*Pod {
	pods := slices.Clone(l)
	slices.SortFunc(pods, compare)
	return pods
}

// A slotField returns the field in which a pod keeps its slot in one sort of list.
type slotField func(*Pod) *int32

var (
	ofOwner     slotField = func(p *Pod) *int32 { return &p.ownerSlot }
	onNode      slotField = func(p *Pod) *int32 { return &p.nodeSlot }
	ofUnstarted slotField = func(p *Pod) *int32 { return &p.unstartedSlot }
)

func (slot slotField) add(list []*Pod, p *Pod) []*Pod {
	*slot(p) = int32(len(list))
	return append(list, p)
}

func (slot slotField) remove(list []*Pod, p *Pod) []*Pod {
	end := len(list) - 1
	last := list[end]
	list[*slot(p)], *slot(last) = last, *slot(p)
	list[end] = nil
	return list[:end]
}
